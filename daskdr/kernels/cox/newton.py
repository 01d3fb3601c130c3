"""Newton's method for eight Cox models at once, and the fit of the covariates alone.

A step is limited in size, and halved while the likelihood falls. A fit has converged when the
Newton decrement is under 1e-11, which is a step of 3e-6 standard errors, and no coefficient is
still *running*: moving by a share of itself. There is no finite estimate if one runs while the
model orders the deaths perfectly, the likelihood has gone flat or the information turns singular.
Covariates may run, as that of a level without events does; the others then take their limits.
Each lane stops by itself, so that its neighbours do not change its result.
"""

from typing import NamedTuple

import numpy as np

from daskdr.kernels.cox.likelihood import Models, empty_models, evaluate
from daskdr.kernels.cox.risk_sets import RiskSets
from daskdr.kernels.jit import helper, kernel
from daskdr.kernels.linalg import factor, solve
from daskdr.kernels.simd import Lanes, any_lane, load, maximum, minimum, splat, store, where
from daskdr.kernels.status import Status
from daskdr.kernels.survival import Flags, Floats

OK, PENDING, NO_FINITE_ESTIMATE, NOT_CONVERGED = (
    float(Status[name]) for name in ("OK", "PENDING", "NO_FINITE_ESTIMATE", "NOT_CONVERGED")
)
FLAT = 1e-8  # the decrement of a likelihood that has gone flat
_CONVERGED = 1e-11
_RUNNING = 1e-3
_LONGEST_STEP = 8.0  # as a multiple of 1 + |coefficient|
_MAX_ITERATIONS = 120
_STEP = 2  # the row of ``Models.vectors`` that holds the last step


class Covariates(NamedTuple):
    """The covariates, scaled and in the order of the rows, and their fit without any gene."""

    values: Floats  # (n, c)
    span: Floats  # (c,), what each was divided by
    coef: Floats  # (c,)
    held: Flags  # (c,); kept at ``coef``, being aliased or as good as infinite

    def models(self, columns: int) -> Models:
        """Models of the covariates and of this many more columns."""
        samples, count = self.values.shape
        models = empty_models(samples, count + columns)
        models.design[:, :count] = self.values[:, :, None]
        return models


def scale_columns(values: Floats, sets: RiskSets) -> tuple[Floats, Floats]:
    """Samples × columns as rows × columns, centred and divided by their ranges; and the ranges."""
    span = values.max(axis=0) - values.min(axis=0)
    span[span == 0] = np.inf
    scaled = np.empty(values.shape)
    scaled[sets.rows] = (values - values.mean(axis=0)) / span
    return scaled, span


def fit_covariates(values: Floats, sets: RiskSets) -> Covariates:
    """Fit the (n, c) covariates alone, as the start of every larger model."""
    count = values.shape[1]
    zeros, none = np.zeros(count), np.zeros(count, bool)
    if not count:
        return Covariates(np.empty(values.shape), zeros, zeros, none)
    covariates = Covariates(*scale_columns(values, sets), zeros, none)
    models = covariates.models(0)
    _maximize_all(sets, models, none)
    coef, step = models.coef[:, 0].copy(), models.score[:, 0]
    variance = models.information[:, :, 0].diagonal()[:count]
    running = (variance > 1e6) & (abs(step) > _RUNNING * (1 + abs(coef)))
    return covariates._replace(coef=coef, held=running | (variance == 0))


@helper
def newton_step(models: Models, held: Flags, size: int) -> Lanes:
    """Factor the information and turn the score into the step. Gives the decrement."""
    for j in range(len(held)):
        if held[j]:
            store(models.information, (j, j), 0.0)
    factor(models.information, size)
    return solve(models.information, size, models.score)


@helper
def maximize(
    sets: RiskSets, models: Models, held: Flags, size: int, status: Lanes, flat: float
) -> Lanes:
    """Fit the first ``size`` columns from ``models.coef`` on, in the lanes that are PENDING.

    The first ``len(held)`` columns are covariates. ``flat`` is ``FLAT``, or 0 if the estimate is
    known to be finite. Leaves the information factored, and gives the new status.
    """
    coef, proposal, steps = models.coef, models.score, models.vectors
    best, last_rank, last_pace = splat(-1e300), splat(0.0), splat(0.0)
    last_decrement = splat(np.inf)
    for _ in range(_MAX_ITERATIONS):
        loglik, shortfall = evaluate(sets, models, size)
        decrement = newton_step(models, held, size)
        rank, pace, longest = splat(0.0), splat(0.0), splat(0.0)
        for j in range(size):
            rank += where(load(models.information, (j, j)) > 0.0, 1.0, 0.0)
            relative = abs(load(proposal, j)) / (1.0 + abs(load(coef, j)))
            longest = maximum(longest, relative)
            if j >= len(held):
                pace = maximum(pace, relative)
        better = (status == PENDING) & (loglik >= best - 1e-8 * abs(best))
        level = (maximum(decrement, last_decrement) < flat) & (pace > _RUNNING)
        endless = (last_pace > _RUNNING) & (level | (shortfall == 0.0) | (rank < last_rank))
        status = where(better & (decrement < _CONVERGED) & (pace < 0.01 * _RUNNING), OK, status)
        status = where(better & endless, NO_FINITE_ESTIMATE, status)
        active = status == PENDING
        if not any_lane(active):
            break
        best, last_rank = where(better, loglik, best), where(better, rank, last_rank)
        last_pace = where(better, pace, last_pace)
        last_decrement = where(better, decrement, last_decrement)
        length = minimum(1.0, _LONGEST_STEP / longest)
        for j in range(size):
            step = where(better, length * load(proposal, j), 0.5 * load(steps, (_STEP, j)))
            store(steps, (_STEP, j), step)
            store(coef, j, load(coef, j) + where(active, where(better, step, -step), 0.0))
    for j in range(size):
        store(coef, j, load(coef, j) + where(status == OK, load(proposal, j), 0.0))
    return where(status == PENDING, NOT_CONVERGED, status)


@kernel
def _maximize_all(sets: RiskSets, models: Models, held: Flags) -> None:
    maximize(sets, models, held, len(held), splat(PENDING), FLAT)
