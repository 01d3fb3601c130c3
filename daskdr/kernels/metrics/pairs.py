"""Metrics over pairs of samples: Harrell's and Uno's C, and Gönen and Heller's concordance."""

import numpy as np

from daskdr.kernels.elementary import exp
from daskdr.kernels.jit import kernel
from daskdr.kernels.simd import WIDTH, lane, load, splat, where
from daskdr.kernels.survival import Flags, Floats, Indices

_TIE = 1e-12  # of the spread of the scores
_ROUNDING = 4 * float(np.finfo(np.float64).eps)  # of their size


def tie_scores(risks: Floats) -> tuple[Floats, Indices]:
    """Finite risks (F, n) with values that differ only by rounding made equal, and dense ranks."""
    tied, ranks = np.array(risks, np.float64, order="C"), np.empty(risks.shape, np.int64)
    _tie(tied, np.argsort(tied, axis=1), ranks)
    return tied, ranks


@kernel
def _tie(risks: Floats, order: Indices, ranks: Indices) -> None:
    n = risks.shape[1]
    for f in range(risks.shape[0]):
        low, high = risks[f, order[f, 0]], risks[f, order[f, n - 1]]
        tolerance = _TIE * (high - low) + _ROUNDING * (abs(low) + abs(high))
        rank, level = 0, low
        for place in range(n):
            i = order[f, place]
            if risks[f, i] - level > tolerance:
                rank, level = rank + 1, risks[f, i]
            risks[f, i], ranks[f, i] = level, rank


class ComparablePairs:
    """The pairs in which one sample is known to fail first. At a tied time, events come first."""

    def __init__(self, time: Floats, event: Flags) -> None:
        self._order = np.lexsort((~event, time))
        time, event = time[self._order], event[self._order]
        self._events = np.flatnonzero(event)
        death_times = time[self._events]
        last_tied = self._events[np.searchsorted(death_times, death_times, side="right") - 1]
        self._outlived_from = last_tied + 1
        self.failures = self._order[self._events]  # the samples with an event, in time order
        self.counts = len(time) - self._outlived_from  # the pairs in which each fails first

    def concordant(self, ranks: Indices) -> Floats:
        """For each model and failure, the samples that outlive it with a lower risk; ties are ½."""
        won = np.empty((len(ranks), len(self._events)))
        scratch = np.empty((2, ranks.shape[1] + 1), np.int64)
        _count(ranks, self._order, self._events, self._outlived_from, scratch, won)
        return won


@kernel
def _count(
    ranks: Indices,
    order: Indices,
    events: Indices,
    outlived_from: Indices,
    scratch: Indices,
    won: Floats,
) -> None:
    """Walk back in time with the survivors' ranks in a Fenwick tree: O(n log n) a model."""
    n = ranks.shape[1]
    tree, equal = scratch[0], scratch[1]
    for f in range(ranks.shape[0]):
        for node in range(n + 1):
            tree[node] = equal[node] = 0
        entered = n
        for e in range(len(events) - 1, -1, -1):
            while entered > outlived_from[e]:
                entered -= 1
                node = ranks[f, order[entered]] + 1
                equal[node] += 1
                while node <= n:
                    tree[node] += 1
                    node += node & -node
            node = ranks[f, order[events[e]]]
            count = 0.5 * equal[node + 1]
            while node > 0:
                count += tree[node]
                node -= node & -node
            won[f, e] = count


def concordance_probability(log_hazards: Floats) -> Floats:
    """The mean over pairs of 1 / (1 + exp(−|difference|)), for each row of (F, n)."""
    models, n = log_hazards.shape
    padded = np.full((models, n + WIDTH), np.nan)
    padded[:, :n] = log_hazards
    sums = np.zeros(models)
    _sum_probabilities(padded, sums)
    return sums / (n * (n - 1) / 2)


@kernel
def _sum_probabilities(padded: Floats, sums: Floats) -> None:
    n = padded.shape[1] - WIDTH
    for f in range(padded.shape[0]):
        total = splat(0.0)
        for i in range(n):
            for j in range(i + 1, n, WIDTH):
                gap = abs(load(padded, (f, j)) - padded[f, i])
                total += where(gap == gap, 1.0 / (1.0 + exp(-gap)), 0.0)
        for k in range(WIDTH):
            sums[f] += lane(total, k)
