"""Means of cells with their intervals, and an order that missing cells cannot bend.

Scores come as ``(row, within, unit)`` arrays with NaN where there is none. A unit is what the
error is measured over: a replicate of a simulation, or one split of a cohort.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Estimate(NamedTuple):
    """One entry for each row of scores; ``p`` is two-sided, against a mean of zero."""

    mean: Floats
    se: Floats
    low: Floats
    high: Floats
    p: Floats
    cells: NDArray[np.int64]


def estimate(scores: Floats, overlap: float, level: float) -> Estimate:
    """The mean of each row, with a t interval over its J units.

    The variance is ``(1 / J + overlap) * s**2``. ``overlap`` is 0 for independent units, and
    ``n_test / n_train`` for splits of one cohort (Nadeau and Bengio, 2003). Units weigh by their
    number of cells, so the mean is the plain mean of the cells.

    >>> found = estimate(np.array([[[1.0, 2.0, 3.0, np.nan]]]), overlap=0.0, level=0.95)
    >>> float(found.mean[0]), round(float(found.se[0]), 4), int(found.cells[0])
    (2.0, 0.5774, 3)
    """
    from scipy.special import stdtr, stdtrit

    present = ~np.isnan(scores)
    counts, sums = present.sum(axis=1), np.where(present, scores, 0.0).sum(axis=1)
    cells, units = counts.sum(axis=1), np.count_nonzero(counts, axis=1)
    freedom = np.where(units > 1, units - 1.0, np.nan)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        mean = sums.sum(axis=1) / cells
        residuals = sums - counts * mean[:, None]
        squares = np.einsum("ru,ru->r", residuals, residuals)
        se = np.sqrt(squares * units / freedom * (1 + overlap * units)) / cells
        t = np.where((mean == 0) & (se == 0), 0.0, np.abs(mean) / se)
    margin = stdtrit(freedom, (1 + level) / 2) * se
    return Estimate(mean, se, mean - margin, mean + margin, 2 * stdtr(freedom, -t), cells)


def as_gain(scores: Floats, better: str) -> Floats:
    """Turn each row so that a higher mean is better; ``better`` is "higher", "lower" or "one"."""
    if better == "one":
        side = np.where(np.nansum(scores - 1, axis=(1, 2), keepdims=True) < 0, -1.0, 1.0)
        return -side * (scores - 1)
    return scores if better == "higher" else -scores


def best_first(gains: Floats) -> NDArray[np.intp]:
    """Order the rows by how many others each beats on the cells that the two share.

    With no cell missing this is the order of the means. A row that is missing on the hard splits
    gains nothing by it, and one with under half the cells of the fullest row goes after the rest.
    Ties keep their order.
    """
    flat = gains.reshape(len(gains), -1)
    present = ~np.isnan(flat)
    filled, cells = np.where(present, flat, 0.0), present.sum(axis=1)
    thin = 2 * cells < cells.max()
    means = np.where(cells > 0, filled.sum(axis=1) / np.maximum(cells, 1), -np.inf)
    if (present == present[0]).all():
        return np.argsort(-means, kind="stable")
    shared_sums = filled @ present.T.astype(float)
    wins = (shared_sums > shared_sums.T)[:, ~thin].sum(axis=1)
    return np.lexsort((-means, -wins, thin))
