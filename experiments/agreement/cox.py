"""Every gene of real cohorts, and of a cohort of awkward genes, against R's ``coxph``.

Run ``python -m experiments.agreement.cox [--quick]``. Differences are in R's standard errors.
Where R warns or fails, R's likelihood at our estimate must be at least as high as at its own.
R is not given the samples of a level without events: that is the limit which its fit only nears.
"""

import sys

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

import daskdr
from daskdr.kernels.models import Model
from daskdr.kernels.status import Status, status_names
from experiments.agreement.harness import fit_in_r, read_cohort
from experiments.benchmarks.harness import options, simulate

# coxph.fit is what coxph calls, without the cost of parsing a formula for every gene.
R_FIT = """
library(survival)
ours <- c({ours})
x <- NULL
fit_gene <- function(data, j) {{
  if (is.null(x)) x <<- model.matrix(~ {terms}, data)[, -1, drop = FALSE]
  here <- !is.na(data$gene)
  fit <- function(design, offset) coxph.fit(
    design, Surv(data$time, data$event)[here], {strata}, offset, NULL,
    coxph.control(eps = 1e-14, toler.chol = 1e-15, iter.max = 50), NULL, "{ties}", NULL, FALSE
  )
  others <- x[here, , drop = FALSE]
  warned <- FALSE
  free <- tryCatch(withCallingHandlers(
    fit(cbind(data$gene[here], others), NULL),
    warning = function(w) {{
      text <- conditionMessage(w)  # a covariate's infinite coefficient is no fault of the gene
      warned <<- warned || !grepl("before variable", text) || grepl("variable +1[ ,]", text)
      invokeRestart("muffleWarning")
    }}
  ), error = function(e) NULL)
  if (is.null(free)) return(c(NA, NA, TRUE, NA))
  gain <- NA
  if (warned && !is.na(ours[j])) {{
    offset <- ours[j] * (data$gene[here] - median(data$gene[here]))
    fixed <- suppressWarnings(fit(others, pmin(pmax(offset, -200), 200)))
    gain <- tail(fixed$loglik, 1) - free$loglik[2]
  }}
  c(free$coefficients[1], sqrt(free$var[1, 1]), warned, gain)
}}
"""
# Cohort, covariates, strata, ties.
CASES = [
    ("dlbcl_rosenwald2002", [], None, "efron"),
    ("dlbcl_rosenwald2002", [], None, "breslow"),
    ("lung_beer2002", ["age", "sex", "stage"], None, "efron"),
    ("aml_bullinger2004", [], None, "efron"),
    ("aml_bullinger2004", ["age", "cytogenetic_group"], "sex", "efron"),
    ("ovarian_gse51088", ["age", "histology"], "stage", "efron"),
    ("awkward", [], None, "efron"),
    ("awkward", [], "site", "breslow"),
    ("awkward", ["age", "stage"], "site", "efron"),
]


def awkward_cohort(each: int) -> tuple[xr.Dataset, pd.DataFrame]:
    """Strong, skewed, binary and rare genes, counts and outliers; and a stage without events."""
    rng = np.random.default_rng(0)
    base, time, event = simulate(200, each, prognostic=0.5, distinct_times=80, dtype=float)
    base = base.T
    outlier = np.arange(200) == rng.integers(200, size=(each, 1))
    kinds: list[NDArray[np.number]] = [
        base * rng.uniform(0.05, 1, (each, 1)) - np.log(time),
        np.exp(2 * base),
        np.minimum(np.exp(3 * base + 5).round(), 1e7),
        base > 0.5,
        base > 2.5,
        rng.standard_cauchy(base.shape),
        np.where(outlier, 10 ** rng.uniform(2, 7, (each, 1)), base),
        base + 1e6,
        np.where(rng.random(base.shape) < 0.3, np.nan, base),
    ]
    covariates = pd.DataFrame({"age": rng.normal(60, 10, 200) - 3 * np.log(time)})
    covariates["site"] = rng.choice(list("abc"), 200)
    covariates["stage"] = np.where(~event & (base[0] > 0.8), "I", rng.choice(["II", "III"], 200))
    cohort = daskdr.make_cohort(np.vstack(kinds).T, time, event, covariates=covariates)
    return cohort, covariates.assign(time=time, event=event.astype(int))


def compare(
    cohort: xr.Dataset, table: pd.DataFrame, adjust: list[str], strata: str | None, ties: str
) -> tuple[float, str]:
    """The largest difference from R, infinite if a status or likelihood is wrong; and a summary."""
    ours = daskdr.screen(cohort, Model(ties=ties), adjust=adjust, strata=strata).compute()
    coef, se, status = (ours[name].values for name in ("coef", "se", "status"))
    used = table[[*adjust, *([strata] if strata else [])]].notna().all(axis=1).to_numpy()
    for level in table[adjust].select_dtypes(exclude="number"):
        used = used & (table["event"].groupby(table[level]).transform("sum") > 0).to_numpy()
    script = R_FIT.format(
        ours=",\n".join(map(repr, coef.tolist())).replace("nan", "NA"),
        terms=" + ".join(["1", *adjust]),
        strata=f"as.integer(factor(data${strata}))[here]" if strata else "NULL",
        ties=ties,
    )
    genes = cohort["expression"].values[:, used]
    r_coef, r_se, warned, gain = fit_in_r(script, genes, table[used]).T
    clean = (warned == 0) & np.isfinite(r_coef)
    both = clean & (status == Status.OK)
    worst = [np.max(abs(a[both] - b[both]) / r_se[both]) for a, b in ((coef, r_coef), (se, r_se))]
    wrong = np.sum(clean & ~both) + np.sum(gain < -1e-6)
    others = pd.Series(status_names(status[~both])).value_counts().to_dict()
    summary = f"{both.sum()} | {worst[0]:.1e} | {worst[1]:.1e} | {others or ''} | {wrong}"
    return np.inf if wrong else max(worst), summary


def main() -> None:
    """Print a row for each case, and fail if one is outside its tolerance."""
    chosen, failed = options(), False
    print("| Cohort | Model | Genes | coef | se | Ours where R warns or fails | Wrong |")
    print("|---" * 7 + "|")
    for name, adjust, strata, ties in CASES:
        if name == "awkward":
            cohort, table = awkward_cohort(20 if chosen.quick else 300)
        else:
            cohort, table = read_cohort(chosen.data, name, 100 if chosen.quick else None)
        worst, summary = compare(cohort, table, adjust, strata, ties)
        model = ", ".join([ties, *adjust, *([f"strata: {strata}"] if strata else [])])
        print(f"| {name} | {model} | {summary} |", flush=True)
        failed |= not worst < 1e-5
    sys.exit(int(failed))


if __name__ == "__main__":
    main()
