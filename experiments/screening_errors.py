"""Do screens keep their error rates, and find what they should?

python -m experiments.screening_errors [--quick]
"""

import logging

import numpy as np
import pandas as pd

import daskdr
from daskdr.designs import SparseAR1
from daskdr.screening import usual_list_size
from experiments.benchmarks.harness import options


def family_wise_error(
    method: str,
    rare: bool,
    confounded: bool,
    *,
    cohorts: int,
    p: int = 200,
    permutations: int = 39,
    level: float = 0.05,
    n: int = 100,
) -> dict[str, float]:
    """The share of null cohorts with a significant gene, by permutation and by Bonferroni.

    Rare genes are binary, with about 4 carriers. The confounder drives both genes and survival.
    """
    hits: dict[str, list[bool]] = {"permutation": [], "Bonferroni": []}
    for seed in range(cohorts):
        rng = np.random.default_rng(seed)
        age = rng.standard_normal(n) * confounded
        genes = 0.6 * age[:, None] + rng.normal(0, 0.8 if confounded else 1, (n, p))
        death, censoring = rng.exponential(np.exp(-age)), rng.exponential(1.5, n)
        cohort = daskdr.make_cohort(
            genes > 1.75 if rare else genes,
            np.minimum(death, censoring),
            death <= censoring,
            covariates=pd.DataFrame({"age": age}),
        )
        adjust = "age" if confounded else None
        found = daskdr.screen(cohort, method, adjust=adjust, permutations=permutations, seed=seed)
        hits["permutation"].append(bool((found.p_fwer <= level).any()))
        if "p" in found:
            hits["Bonferroni"].append(bool((found.p <= level / p).any()))
    return {name: float(np.mean(values)) for name, values in hits.items() if values}


def null_p_values(genes: int) -> pd.DataFrame:
    """The share of p-values below each level, where no gene matters and the model is right."""
    rows = {}
    laws = {"cox": "extreme", "cox-score": "extreme", "weibull": "extreme", "lognormal": "normal"}
    for method, errors in laws.items():
        cohort = SparseAR1(n=240, p=genes, rho=0, effect=0, errors=errors).simulate()
        found = daskdr.screen(cohort, method)
        shares = {level: float((found.p < level).mean()) for level in (0.5, 0.05, 0.01, 0.001)}
        rows[method] = {**shares, "inflation": found.inflation}
    return pd.DataFrame(rows).T


def model_sizes(replicates: int) -> pd.DataFrame:
    """The median list that holds every active gene, and how often n / log n genes hold them."""
    designs = {
        "normal genes": SparseAR1(errors="cauchy"),
        "heavy tails": SparseAR1(errors="cauchy", gene_df=1),
        "outliers": SparseAR1(errors="cauchy", outliers=0.05),
        "hidden gene": SparseAR1(hidden=True),
    }
    screens = {name: {"method": name} for name in ("cox-score", "ipcw", "ipcw-rank", "kendall")}
    screens["cox, iterate=8"] = {"iterate": 8}
    rows = []
    for name, design in designs.items():
        for replicate in range(replicates):
            cohort = design.simulate(replicate=replicate)
            for label, settings in screens.items():
                ranks = daskdr.screen(cohort, **settings)["rank"].values[cohort.beta.values != 0]
                covered = ranks.max() <= usual_list_size(design.n)
                rows.append((name, label, ranks.max(), covered, ranks[-1]))
    table = pd.DataFrame(rows, columns=["design", "screen", "size", "coverage", "last gene"])
    summaries = {"size": "median", "coverage": "mean", "last gene": "median"}
    return table.groupby(["design", "screen"], sort=False).agg(summaries)


def censoring_gene_ranks(replicates: int) -> pd.Series:
    """The median rank of an inactive gene that drives censoring."""
    cohorts = [SparseAR1(censoring_gene=0).simulate(replicate=r) for r in range(replicates)]
    return pd.Series(
        {
            name: np.median([daskdr.screen(c, "ipcw", bandwidth=h)["rank"][0] for c in cohorts])
            for name, h in (("local KM", None), ("global KM", np.inf))
        }
    )


def main() -> None:
    quick = options().quick
    logging.getLogger("daskdr").setLevel("ERROR")
    print(null_p_values(2_000 if quick else 200_000).round(4), end="\n\n")
    cohorts = 5 if quick else 1000
    print(f"Family-wise error at 5%, {cohorts} cohorts (se {np.sqrt(0.0475 / cohorts):.3f})")
    for method in ("cox", "cox-score", "weibull", "ipcw-rank"):
        for confounded in (False,) if method == "ipcw-rank" else (False, True):
            for rare in (False, True):
                rates = family_wise_error(method, rare, confounded, cohorts=cohorts)
                print(f"{method:10} {rare=!s:5} {confounded=!s:5} {rates}", flush=True)
    print(
        "", model_sizes(2 if quick else 30), "", censoring_gene_ranks(2 if quick else 30), sep="\n"
    )


if __name__ == "__main__":
    main()
