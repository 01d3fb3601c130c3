"""The metrics of a signature and of its clinical model, with percentile bootstrap intervals."""

from collections.abc import Sequence

import numpy as np

from daskdr.cluster import compute
from daskdr.errors import DaskdrError
from daskdr.kernels.metrics import METRICS, Curves, score
from daskdr.kernels.status import Status
from daskdr.kernels.survival import Floats, Outcome

_PAIRS_PER_TASK = 5e7  # the time of a resample grows with the pairs of samples


def default_resamples(n_samples: int) -> int:
    """1,000, falling to 200 between 1,000 and 5,000 samples."""
    return int(np.clip(1_000_000 // n_samples, 200, 1000))


def bootstrap_metrics(
    outcome: Outcome,
    risks: Floats,
    curves: Curves,
    horizon: float,
    metrics: Sequence[str],
    *,
    resamples: int,
    seed: int,
) -> dict[str, float]:
    """Each metric of ``risks[0]``, of ``risks[1]`` as ``_clinical``, and the gain between them.

    Both models are scored on the same resamples, so the gain's interval is a paired one.
    """
    from dask import delayed

    order = np.lexsort((risks[0], outcome.event, outcome.time))  # not the order of the samples
    outcome, risks = outcome.take(order), risks[:, order]
    values, status = score(outcome, risks, curves, horizon, metrics)
    if status[0] == Status.NO_COMPARABLE_PAIRS:
        raise DaskdrError(
            "No sample of this cohort is known to outlive another, so nothing can be validated. "
            "Use a cohort with more events or a longer follow-up."
        )
    step = max(1, int(_PAIRS_PER_TASK / len(outcome) ** 2))
    tasks = [
        delayed(_resample)(outcome, risks, curves, horizon, metrics, seed, first, last)
        for first in range(0, resamples, step)
        for last in [min(first + step, resamples)]
    ]
    draws = np.concatenate([np.empty((0, len(metrics), 2)), *compute(*tasks, label="Resampling")])

    found: dict[str, float] = {}
    for name, drawn in zip(metrics, draws.transpose(1, 2, 0), strict=True):
        own, clinical = values[name]
        found |= _with_interval(name, own, drawn[0]) | {f"{name}_clinical": clinical}
        if sign := {"higher": 1, "lower": -1, "one": 0}[METRICS[name].better]:
            gains = sign * (drawn[0] - drawn[1])
            found |= _with_interval(f"{name}_gain", sign * (own - clinical), gains)
    return found


def _resample(
    outcome: Outcome,
    risks: Floats,
    curves: Curves,
    horizon: float,
    metrics: Sequence[str],
    seed: int,
    first: int,
    last: int,
) -> Floats:
    """Resamples × metrics × models."""
    draws = []
    for number in range(first, last):
        samples = np.random.default_rng([seed, number]).integers(len(outcome), size=len(outcome))
        values, _ = score(outcome.take(samples), risks[:, samples], curves, horizon, metrics)
        draws.append([values[name] for name in metrics])
    return np.array(draws)


def _with_interval(name: str, value: float, draws: Floats) -> dict[str, float]:
    draws = draws[np.isfinite(draws)]
    low, high = np.quantile(draws, [0.025, 0.975]) if len(draws) else (np.nan, np.nan)
    return {name: value, f"{name}_low": low, f"{name}_high": high}
