"""The interval of a contrast, on cohorts where the two methods are equally good by symmetry."""

import numpy as np
import pytest

import daskdr

COHORTS, SAMPLES, HALF = 200, 90, 20


def covariance_weights(genes, time, event, used):
    """Weigh one half of the genes by their covariance with early death."""
    early = event * (time.argsort().argsort() / len(time) - 1)
    return genes.T @ (early - early.mean()) * (np.arange(2 * HALF) // HALF == used)


def first_half(genes, time, event, k):
    return covariance_weights(genes, time, event, 0)


def second_half(genes, time, event, k):
    return covariance_weights(genes, time, event, 1)


def simulate(seed, effect):
    """Two independent factors, each behind one half of the genes, raise the hazard equally."""
    rng = np.random.default_rng(seed)
    factors = rng.standard_normal((SAMPLES, 2))
    genes = 0.5 * factors.repeat(HALF, axis=1) + rng.standard_normal((SAMPLES, 2 * HALF))
    death = rng.exponential(np.exp(-effect * factors.sum(axis=1)))
    censoring = rng.exponential(2, SAMPLES)
    return daskdr.make_cohort(genes, np.minimum(death, censoring), death <= censoring)


def covers_zero(seed, effect):
    options = {"k": 1, "replicates": 10, "metrics": "c_index", "seed": seed}
    cube = daskdr.compare(simulate(seed, effect), [first_half, second_half], **options)
    (row,) = cube.dr.contrast().itertuples()
    assert row.cells == 30 and row.low < row.high
    return row.low <= 0 <= row.high


@pytest.mark.system
def test_the_95_percent_interval_covers_zero_90_percent_of_the_time_over_three_signals():
    """A weak signal is the worst case of the Nadeau-Bengio correction: alone it gives about 88%."""
    coverage = {
        effect: np.mean([covers_zero(seed, effect) for seed in range(COHORTS)])
        for effect in (0.0, 0.4, 0.8)
    }
    assert np.mean(list(coverage.values())) >= 0.9, coverage
    assert min(coverage.values()) >= 0.85, coverage
