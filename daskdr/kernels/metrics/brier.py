"""The Brier score under censoring (Graf et al. 1999), weighted and integrated as R's pec does."""

import numpy as np

from daskdr.kernels.kaplan_meier import StepCurve
from daskdr.kernels.metrics.curves import Curves
from daskdr.kernels.survival import Floats, Outcome

_BATCH = 2**16  # survival probabilities at a time, to stay in the cache


def brier_sum(
    outcome: Outcome,
    censoring: StepCurve,
    risks: Floats,
    curves: Curves,
    times: Floats,
    widths: Floats,
) -> Floats:
    """Σ width × the Brier score at each time, for each of the F models."""
    # G is 0 only after the last sample has left, where no weight is used.
    uncensored = censoring.at(times)
    survivor_weights = np.divide(widths, uncensored, np.zeros(len(times)), where=uncensored > 0)
    failure_weights = outcome.event / censoring.before(outcome.time)
    sums = np.zeros(len(risks))
    sample_step = max(1, _BATCH // len(times))
    for first in range(0, len(outcome), sample_step):
        samples = slice(first, first + sample_step)
        alive = outcome.time[samples, None] > times
        weights = np.where(alive, survivor_weights, np.outer(failure_weights[samples], widths))
        truth = alive.astype(np.float64)
        model_step = max(1, _BATCH // alive.size)
        for start in range(0, len(risks), model_step):
            models = slice(start, start + model_step)
            errors = curves.take(models).survival(risks[models, samples], times)
            errors -= truth
            errors *= errors
            sums[models] += errors.reshape(len(errors), -1) @ weights.ravel()
    return sums / len(outcome)


def integrated_brier(
    outcome: Outcome, censoring: StepCurve, risks: Floats, curves: Curves, horizon: float
) -> Floats:
    """The mean Brier score up to the horizon, as a step function on 0 and the observed times."""
    times = np.union1d(0.0, outcome.time[outcome.time < horizon])
    widths = np.diff(times, append=horizon) / horizon
    return brier_sum(outcome, censoring, risks, curves, times, widths)
