"""What a result shows, in a sentence."""

from collections import Counter

import numpy as np
import pandas as pd
import xarray as xr

from daskdr.errors import listing
from daskdr.kernels.metrics import METRICS
from daskdr.results.comparison import differences, ranks
from daskdr.results.panels import (
    AFTER_THE_FACT,
    FIXED,
    KChoice,
    Names,
    Panel,
    labels,
    metrics_of,
    overlap_of,
    panels,
    resolve_k,
)

LEVEL = 0.95
BASELINES = {"clinical": "the clinical model", "null": "the model with no predictors"}
SUPERLATIVES = {"higher": "highest", "lower": "lowest", "one": "best"}


def number(value: float) -> str:
    """Three significant digits, as sentences and reports show them.

    >>> number(0.6), number(1234.5), number(float("nan"))
    ('0.600', '1234', '–')
    """
    if not np.isfinite(value):
        return "–"
    return f"{value:.0f}" if 99.95 <= abs(value) < 1e6 or value == 0 else f"{value:#.3g}"


def interval(value: float, low: float, high: float) -> str:
    """An estimate with its interval, where it has one."""
    bounds = f" (95% CI {number(low)} to {number(high)})" if np.isfinite(low) else ""
    return number(value) + bounds


def headline_k(cube: xr.Dataset, metric: str, k: KChoice = None) -> str | int:
    """The choice of K that gives one score a method: ``k``, or the best K in place of each."""
    choice = resolve_k(cube, metric, k)
    return "best" if choice == "each" and len(labels(cube, "k")) > 1 else choice


def cube_finding(
    cube: xr.Dataset, metric: str | None = None, k: KChoice = None, by: Names = None
) -> str:
    """Which method is best, by how much, and whether that is more than noise."""
    metric = metrics_of(cube, metric)[0]
    found = panels(cube, metric, [headline_k(cube, metric, k)], by)
    return overall_finding([verdict(panel, overlap_of(cube)) for panel in found])


def overall_finding(verdicts: list[tuple[Panel, pd.DataFrame, str]]) -> str:
    """The sentence of a single setting, or the count of wins over several."""
    panel, _, sentence = verdicts[0]
    tables = [table for _, table, _ in verdicts if table["cells"].any()]
    if len(verdicts) == 1 or not tables:
        return sentence
    wins = Counter(table["method"][0] for table in tables).most_common()
    leader, count = wins[0]
    clear = sum(t["method"][0] == leader and t["tied_with_best"].sum() == 1 for t in tables)
    others = listing(f"{name} in {times}" for name, times in wins[1:])
    return (
        f"{leader} has the {_best_score(panel)} in {count} of {len(tables)} settings"
        + (", each method at its best K after the fact" * (panel.k_choice == AFTER_THE_FACT))
        + (f", at K = {panel.k[0]:g}" * (panel.k_choice == FIXED and bool(panel.k[0] > 0)))
        + f", and is ahead of every other method beyond noise in {clear}."
        + (f" Other leaders: {others}." if others else "")
    )


def verdict(panel: Panel, overlap: float) -> tuple[Panel, pd.DataFrame, str]:
    """A panel's ranking and its sentence."""
    table = pd.DataFrame(ranks(panel, overlap, LEVEL))
    return panel, table, _sentence(panel, table, overlap)


def _best_score(panel: Panel) -> str:
    metric = METRICS[panel.metric]
    return f"{SUPERLATIVES[metric.better]} {metric.title}"


def _sentence(panel: Panel, table: pd.DataFrame, overlap: float) -> str:
    scored = table[table["cells"] > 0]
    title = METRICS[panel.metric].title
    if scored.empty:
        return f"No cell has a value of {title}{' yet' * bool(panel.pending.any())}."
    best, rest = scored.iloc[0], scored.iloc[1:]
    at_k = {
        AFTER_THE_FACT: f" at its best K after the fact ({best['k']:g})",
        FIXED: f" at K = {best['k']:g}" if best["k"] > 0 else "",
    }.get(best["k_choice"], "")
    score = interval(best["mean"], best["low"], best["high"]) + at_k
    if rest.empty:
        return f"The {title} of {best['method']} is {score}."
    opening = f"{best['method']} has the {_best_score(panel)}, {score}"
    if (rest["mean"] > best["mean"]).any() and (rest["mean"] < best["mean"]).any():
        opening = f"{best['method']} ranks first by {title}, with {score}"
    if np.isnan(best["low"]):
        return f"{opening}, but there are too few splits to tell that from noise."
    tied = rest["method"][rest["tied_with_best"]]
    if tied.empty:
        margin = number(abs(rest["difference"].iloc[0]))
        rivals = f"and is ahead of every other method ({rest['method'].iloc[0]} by {margin})"
    else:
        rivals = f"but cannot be told from {listing(tied, 5)}"
    return f"{opening}, {rivals}.{_against_baseline(panel, best['method'], overlap)}"


def _against_baseline(panel: Panel, best: str, overlap: float) -> str:
    names = list(panel.methods)
    baseline = next((name for name in BASELINES if name in names), None)
    if baseline is None or baseline == best:
        return f" No method beats {BASELINES[best]}." if baseline else ""
    rows, references = np.array([[names.index(best)], [names.index(baseline)]])
    row = pd.DataFrame(differences(panel, overlap, LEVEL, rows, references)).iloc[0]
    if row["cells"] == 0:
        return ""
    verb = "beats" if row["verdict"] == "better" else "does not clearly beat"
    gap = interval(row["difference"], row["low"], row["high"])
    return f" It {verb} {BASELINES[baseline]}: the difference is {gap}."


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
