"""The chance G of being still uncensored at each death, for eight genes at once.

Samples are in time order with deaths first, so that G before a sample is a product over the
censored samples above it. ``present`` is 0 where a gene has no value, and that sample is left out.
"""

from daskdr.kernels.jit import helper
from daskdr.kernels.simd import Lanes, load, maximum, splat, store, where
from daskdr.kernels.survival import Flags, Floats, Indices

DEATHS_AT_ONCE = 64  # their running sums stay in the first-level cache
_FAR = 1e100  # the value of a missing sample, which no kernel reaches


@helper
def global_censoring(present: Floats, count: Lanes, event: Flags, chance: Floats) -> None:
    """Write the Kaplan–Meier estimate of G just before each death to its row of ``chance``."""
    at_risk, uncensored = count, splat(1.0)
    for i in range(len(event)):
        leaving = load(present, i)
        if event[i]:
            store(chance, i, uncensored)
        else:
            uncensored *= 1.0 - leaving / maximum(at_risk, 1.0)
        at_risk -= leaving


@helper
def local_censoring(
    z: Floats,
    present: Floats,
    bandwidth: Lanes,
    event: Flags,
    deaths: Indices,
    chance: Floats,
    work: Floats,
) -> None:
    """Like ``global_censoring``, with samples weighted by the nearness of ``z`` to the death's own.

    The weight is (1 − u²)² for a distance of u ≤ 1 bandwidths. ``work`` is (3, DEATHS_AT_ONCE, 8).
    """
    shrink = 1.0 / bandwidth
    for start in range(0, len(deaths), DEATHS_AT_ONCE):
        size = min(DEATHS_AT_ONCE, len(deaths) - start)
        for d in range(size):
            store(work, (0, d), load(z, deaths[start + d]) * shrink)
            store(work, (1, d), 0.0)  # the weight at risk
            store(work, (2, d), 1.0)  # the product so far
        later = size  # the deaths from this one on come after sample i
        for i in range(len(event) - 1, -1, -1):
            while later > 0 and deaths[start + later - 1] > i:
                later -= 1
            value = where(load(present, i) > 0.0, load(z, i) * shrink, _FAR)
            unaffected = size if event[i] else later
            for d in range(unaffected):
                u = value - load(work, (0, d))
                root = maximum(1.0 - u * u, 0.0)
                store(work, (1, d), load(work, (1, d)) + root * root)
            for d in range(unaffected, size):
                u = value - load(work, (0, d))
                root = maximum(1.0 - u * u, 0.0)
                staying = load(work, (1, d))
                at_risk = staying + root * root
                store(work, (1, d), at_risk)
                store(work, (2, d), load(work, (2, d)) * staying / at_risk)
        for d in range(size):
            store(chance, deaths[start + d], load(work, (2, d)))
