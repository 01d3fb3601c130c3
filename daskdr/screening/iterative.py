"""Forward screening: each round takes the best gene, given those that are already taken."""

from dataclasses import replace
from typing import Any

import numpy as np

from daskdr.cluster import compute
from daskdr.kernels.survival import Floats
from daskdr.notices import notice
from daskdr.screening.resume import Runner
from daskdr.screening.scan import Scan, Summary, rows, stack


def iterate_scan(scan: Scan, expression: Any, rounds: int, run: Runner) -> Summary:
    """Choose a gene in each round, then screen the others given all the chosen ones.

    A chosen gene keeps the fit of its own round, whose number is in the column ``round``.
    """
    chosen = []
    for number in range(1, rounds + 1):
        winner = run(replace(scan, keep=1), expression, f"Round {number} of {rounds}").genes
        if not np.isfinite(winner["statistic"]).any():
            notice(f"No usable gene was left for round {number}, so the rounds stop there.")
            break
        chosen.append(winner | {"round": np.array([number])})
        position = int(winner["position"][0])
        covariates = np.column_stack([scan.outcome.covariates, _values(scan, expression, position)])
        outcome = replace(scan.outcome, covariates=covariates)
        scan = replace(scan, outcome=outcome, skip=(*scan.skip, position))
    rest = run(scan, expression, "Screening")
    parts = [Summary(rest.genes | {"round": np.zeros_like(rest.genes["position"])}, rest.totals)]
    if chosen:
        genes = stack(chosen)
        parts.append(Summary(genes, scan.tally(genes)))
    genes, totals = replace(scan, keep=None).merge(parts)
    return Summary(rows(genes, np.argsort(genes["position"], kind="stable")), totals)


def _values(scan: Scan, expression: Any, position: int) -> Floats:
    """A gene as a covariate: standardised, with its mean for a missing value."""
    values = expression[position]
    if not isinstance(values, np.ndarray):
        (values,) = compute(values, label="Reading the chosen gene")
    values = values[scan.samples].astype(np.float64)
    return np.nan_to_num((values - np.nanmean(values)) / np.nanstd(values))
