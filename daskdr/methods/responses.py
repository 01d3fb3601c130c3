"""Stand-ins for a censored time, for PLS to regress on."""

import numpy as np

from daskdr.kernels.kaplan_meier import censoring_curve, survival_curve
from daskdr.kernels.survival import Floats, Outcome


def imputed_times(outcome: Outcome) -> Floats:
    """Each censored time replaced by the Kaplan–Meier mean of the times beyond it.

    The largest time counts as an event. Samples censored between the same two deaths take one
    entry of one table, so that rounding cannot break their tie.
    """
    time = outcome.time
    event = outcome.event | (time == time.max())
    deaths = np.unique(time[event])
    curve = survival_curve(time, event)
    alive = curve.before(deaths)
    means = np.cumsum((deaths * (alive - curve.at(deaths)))[::-1])[::-1] / alive
    means[-1] = deaths[-1]
    following = np.searchsorted(deaths[:-1], time, side="right")
    return np.where(event, time, means[following])


def reweighted_times(outcome: Outcome) -> Floats:
    """δY / G(Y−)."""
    time, event = outcome.time, outcome.event
    return event * time / censoring_curve(time, event).before(time)


def deviance_residuals(outcome: Outcome, ties: str) -> Floats:
    """Of the Cox model without predictors, as R's ``coxph`` gives them."""
    event = outcome.event
    _, group, leaving = np.unique(outcome.time, return_inverse=True, return_counts=True)
    at_risk = np.cumsum(leaving[::-1])[::-1]
    deaths = np.bincount(group[event], minlength=len(leaving))
    when = np.repeat(np.arange(len(deaths)), deaths)
    # Efron's rule takes the tied deaths out of the risk set one by one.
    gone = (np.arange(len(when)) - (np.cumsum(deaths) - deaths)[when]) * (ties == "efron")
    step = 1 / (at_risk[when] - gone)
    hazard = np.cumsum(np.bincount(when, step, len(deaths)))[group]
    hazard -= event * np.bincount(when, step * gone / deaths[when], len(deaths))[group]
    martingale = event - hazard
    deviance = -2 * (martingale + np.log(np.where(event, hazard, 1)))
    return np.sign(martingale) * np.sqrt(np.maximum(deviance, 0))
