"""Who is at risk at each death.

Kernels take the samples stratum by stratum, from the latest time to the earliest, and the censored
before the dead. A risk set then only grows. Each distinct time of death is a *group* of rows: the
censored samples that join the risk set, and then the deaths.
"""

from typing import NamedTuple

import numpy as np

from daskdr.kernels.jit import inline
from daskdr.kernels.survival import Floats, Indices, Outcome
from daskdr.kernels.tiles import tile_rows


class RiskSets(NamedTuple):
    """The order of the rows and their groups."""

    rows: Indices  # (n,), the row of each sample
    groups: Indices  # (G, 4), read with ``group``
    efron: bool

    @property
    def trivial(self) -> bool:
        """Whether only the dying are ever at risk."""
        start, first, _, opens = self.groups.T
        return bool(opens.all() and (start == first).all())


def risk_sets(outcome: Outcome, ties: str = "efron") -> RiskSets:
    """Order and group the samples. Those censored before their stratum's first death join none."""
    order = np.lexsort((outcome.event, -outcome.time, outcome.strata))
    time, dead, strata = outcome.time[order], outcome.event[order], outcome.strata[order]
    edge = np.ones(len(order) + 1, bool)
    edge[1:-1] = (time[1:] != time[:-1]) | (dead[1:] != dead[:-1]) | (strata[1:] != strata[:-1])
    deaths = (dead & edge[:-1]).nonzero()[0]
    groups = np.zeros((len(deaths), 4), np.int64)
    groups[:, 1] = deaths
    groups[:, 2] = (dead & edge[1:]).nonzero()[0] + 1
    groups[1:, 0] = groups[:-1, 2]
    opening = strata.searchsorted(strata[deaths])
    groups[:, 3] = opening >= groups[:, 0]
    groups[:, 0] = np.maximum(opening, groups[:, 0])
    return RiskSets(tile_rows(order), groups, ties == "efron")


@inline
def group(groups: Indices, index: int) -> tuple[int, int, int, bool]:
    """A group's first row, first death and end, and whether it opens a stratum."""
    at = np.uint64(index)  # spares the test for a negative index
    return groups[at, 0], groups[at, 1], groups[at, 2], groups[at, 3] != 0


def breslow_hazard(outcome: Outcome, risks: Floats) -> tuple[Floats, Floats]:
    """Breslow's estimate of the cumulative hazard at risk 0, without strata.

    Parameters
    ----------
    outcome
        The n samples that the models were fitted on.
    risks
        (F, n): each model's linear predictor.

    Returns
    -------
    The T distinct times of death in increasing order, and the (T, F) hazard up to and at each.
    """
    times, deaths = np.unique(outcome.time[outcome.event], return_counts=True)
    order = np.argsort(-outcome.time)
    last = (-outcome.time[order]).searchsorted(-times, side="right") - 1
    with np.errstate(all="ignore"):
        at_risk = np.exp(risks.T[order]).cumsum(axis=0)[last]
        return times, (deaths[:, None] / at_risk).cumsum(axis=0)
