"""What a result shows, in a sentence."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from daskdr.errors import listing
from daskdr.kernels.metrics import METRICS
from daskdr.results.comparison import Columns, ranks
from daskdr.results.panels import (
    AFTER_THE_FACT,
    FIXED,
    TUNED,
    KChoice,
    Names,
    Panel,
    kind_of,
    labels,
    metrics_of,
    panels,
    resolve_k,
)

ERROR_RATE = 0.05
BASELINES = {"clinical": "the clinical model", "null": "the model with no predictors"}
_PROPER_NAMES = ("Harrell", "Uno", "Cox")


def number(value: float) -> str:
    """Three significant digits, as sentences and reports show them.

    >>> number(0.6), number(1234.5), number(float("nan"))
    ('0.600', '1234', '–')
    """
    if not np.isfinite(value):
        return "–"
    return f"{value:z.0f}" if 99.95 <= abs(value) < 1e6 or value == 0 else f"{value:#.3g}"


def p_value(value: float) -> str:
    """What follows "p" in a sentence.

    >>> p_value(0.0312), p_value(0.0)
    ('= 0.031', '< 1e-300')
    """
    if np.isnan(value):
        return "= –"
    return "< 1e-300" if value < 1e-300 else f"= {value:.2g}"


def joined(words: Sequence[str], last: str = "and") -> str:
    """Words as a list in a sentence.

    >>> joined(["a", "b", "c"])
    'a, b and c'
    """
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def interval(value: float, low: float, high: float) -> str:
    """An estimate with its interval, where it has one."""
    bounds = f" (95% CI {number(low)} to {number(high)})" if np.isfinite(low) else ""
    return number(value) + bounds


def headline_k(cube: xr.Dataset, metric: str, k: KChoice = None) -> str | int:
    """The choice of K that gives one score a method: ``k``, or the best K in place of each."""
    choice = resolve_k(cube, metric, k)
    return "best" if choice == "each" and len(labels(cube, "k")) > 1 else choice


def finding(result: xr.Dataset, metric: str | None = None) -> str:
    """The sentence for any kind of result."""
    kind = kind_of(result)
    if kind == "cube":
        leak = result.attrs.get("leak_warning")
        return cube_finding(result, metric) + (f" Warning, {leak}" if leak else "")
    return screen_finding(result) if kind == "screen" else validation_finding(result)


def cube_finding(
    cube: xr.Dataset, metric: str | None = None, k: KChoice = None, by: Names = None
) -> str:
    """Which method is best, by how much, and whether that is more than noise.

    Over several settings, it counts the settings in which each method leads.
    """
    metric = metrics_of(cube, metric)[0]
    leads, clear_leads = Counter[str](), Counter[str]()
    sentences = []
    for panel in panels(cube, metric, [headline_k(cube, metric, k)], by):
        ranked = ranks(panel)
        sentences.append(panel_finding(panel, ranked))
        if ranked["cells"].any():
            leads[ranked["method"][0]] += 1
            clear_leads[ranked["method"][0]] += ranked["tied_with_best"].sum() == 1
    if len(sentences) == 1 or not leads:
        return sentences[0]
    if len(panel.methods) == 1:
        return f"{panel.methods[0]} was scored in {leads.total()} settings."
    (leader, count), *others = leads.most_common()
    runners_up = listing(f"{name} in {times}" for name, times in others)
    at_k = "" if panel.k_choice == TUNED else f", with {panel.k_caption}"
    return (
        f"{leader} ranks first by {metric_phrase(metric)} in {count} of {leads.total()} settings"
        f"{at_k}, and is clearly ahead of every other method in {clear_leads[leader] or 'none'}."
        + (f" Also first: {runners_up}." if others else "")
    )


def metric_phrase(metric: str) -> str:
    """A metric's title as it stands inside a sentence.

    >>> metric_phrase("ibs"), metric_phrase("uno_c")
    ('integrated Brier score', "Uno's C")
    """
    title = METRICS[metric].title
    return title if title.startswith(_PROPER_NAMES) else title[0].lower() + title[1:]


def panel_finding(panel: Panel, ranked: Columns) -> str:
    """The sentence for one panel, given its ranking."""
    title, scored = metric_phrase(panel.metric), ranked["cells"] > 0
    if not scored.any():
        return f"No cell has a value of {title}{' yet' if panel.pending.any() else ''}."
    best = {name: values[0] for name, values in ranked.items()}
    score = interval(best["mean"], best["low"], best["high"])
    if best["k_choice"] == AFTER_THE_FACT:
        score += f" at its best K after the fact ({best['k']:g})"
    elif best["k_choice"] == FIXED:
        score += f" at {panel.k_caption}"
    unscored = (
        "" if scored.all() else f" There is no score for {listing(ranked['method'][~scored])}."
    )
    if scored.sum() == 1:
        return f"By {title}, {best['method']} scores {score}.{unscored}"
    opening = f"{best['method']} ranks first by {title}, with {score}"
    if np.isnan(best["low"]):
        return f"{opening}, but there are too few replicates to tell that from noise.{unscored}"
    if len(tied := ranked["method"][ranked["tied_with_best"]][1:]):
        names = joined(tied, "or") if len(tied) <= 5 else f"{len(tied)} other methods"
        rivals = f"but cannot be told from {names}"
    else:
        margin = number(abs(ranked["difference"][1]))
        rivals = f"clearly ahead of the rest ({ranked['method'][1]} is {margin} away)"
    return f"{opening}, {rivals}.{_against_baseline(ranked)}{unscored}"


def _against_baseline(ranked: Columns) -> str:
    scored = list(ranked["method"][ranked["cells"] > 0])
    baseline = next((name for name in BASELINES if name in scored), None)
    if baseline is None:
        return ""
    if (row := scored.index(baseline)) == 0:
        return f" No method beats {BASELINES[baseline]}."
    verb = "does not clearly beat" if ranked["tied_with_best"][row] else "beats"
    gap = (-ranked[f"difference{part}"][row] for part in ("", "_high", "_low"))
    return f" It {verb} {BASELINES[baseline]}: the difference is {interval(*gap)}."


def screen_finding(screen: xr.Dataset) -> str:
    """How many genes stand out, and which one most."""
    first = screen.isel(gene=int(screen["rank"].values.argmin())).compute()
    if not np.isfinite(first["statistic"]):
        return "None of the genes could be used."
    gene, held, total = first["gene_id"].item(), screen.sizes["gene"], genes_behind(screen)
    if "q" in screen:
        name, rate = "q", "false discovery rate"
        evidence = f"z = {number(float(first['z']))}, q {p_value(float(first['q']))}"
    elif "p_fwer" in screen:
        name, rate = "p_fwer", "family-wise error rate"
        evidence = f"family-wise p {p_value(float(first['p_fwer']))}"
    else:
        return f"{gene} ranks first of {total:,} genes by {screen.attrs['method']}."
    found = int((screen[name] <= ERROR_RATE).sum())
    count = f"At least {found:,}" if found == held < total else f"{found:,}" if found else "None"
    return (
        f"{count} of {total:,} genes {'are' if found > 1 else 'is'} associated with survival at a "
        f"{rate} of {ERROR_RATE:.0%}. The strongest is {gene} ({evidence})."
    )


def genes_behind(screen: xr.Dataset) -> int:
    """The genes that a screen speaks for: all that were screened if it kept the top ones."""
    return screen.attrs["n_genes"] if "position" in screen else screen.sizes["gene"]


def validation_finding(validation: xr.Dataset) -> str:
    """How well the signature ranks these patients, and whether it beats the baseline."""

    def estimate(name: str) -> list[float]:
        return [float(validation[f"{name}{part}"]) for part in ("", "_low", "_high")]

    attrs, gain = validation.attrs, estimate("c_index_gain")
    verb = "beats" if gain[1] > 0 else "is worse than" if gain[2] < 0 else "does not clearly beat"
    seen = f", {attrs['n_training_samples']:,} of whom trained it" * ("leak_warning" in attrs)
    return (
        f"On {attrs['n_samples']:,} patients{seen}, the signature has a {metric_phrase('c_index')} "
        f"of {interval(*estimate('c_index'))}. It {verb} {BASELINES[attrs['baseline']]}: "
        f"the gain is {interval(*gain)}."
    )


def cautions(cube: xr.Dataset, table: pd.DataFrame) -> list[str]:
    """What a reader of this table of the cube must know."""
    notes = [cube.attrs["leak_warning"]] if "leak_warning" in cube.attrs else []
    if AFTER_THE_FACT in set(table.get("k_choice", ())):
        notes.append("The best K after the fact is chosen on the test scores, so it flatters.")
    if "failed" not in table:
        return notes
    total = table[["cells", "failed", "pending"]].to_numpy().sum()
    if pending := table["pending"].sum():
        notes.append(f"The cube is still filling: {1 - pending / total:.0%} of its cells are done.")
    if (partial := (table["failed"] > 0) & (table["cells"] > 0)).any():
        notes.append(
            f"Some cells of {listing(table['method'][partial].unique())} have no score, so the "
            "means rest on different splits. Ranks and differences use the splits that two "
            "methods share."
        )
    return notes
