"""The partial likelihood of eight models at once, with its score and information.

Nothing here can overflow or cancel, so it serves outliers and diverging fits too. Weights are
relative to the largest in the risk set. The covariance of a risk set grows by Welford's update:
each row adds a multiple of d d', where d is its deviation from the mean of the rows before it. Tied
deaths are first pooled with each other, and the pool then joins the risk set; every one of Efron's
partial risk sets lies on the line between those two means. The information is therefore a sum of
just n terms, weight × d d', with no subtraction, and the score is a sum of multiples of the d.
"""

from typing import NamedTuple

from daskdr.kernels.cox.risk_sets import RiskSets, group
from daskdr.kernels.elementary import exp, log
from daskdr.kernels.jit import helper, inline
from daskdr.kernels.simd import Lanes, lanes_array, load, maximum, splat, store, where
from daskdr.kernels.survival import Floats

_BLOCK = 3  # the information is summed in squares of this side, which stay in registers
_CHUNK = 64  # and over this many rows at a time, which stay in the cache
_TINY = 1e-300
_NOBODY = -1e300  # the linear predictor of a missing sample
# What is kept for each row: its linear predictor, its share of the mean that it joins, and the
# multiples of its deviation in the information and in the score. A group's first death stands for
# the pool, and also keeps the group's steps in the hazard and in the unit of the weights.
_RISK, _SHARE, _WEIGHT, _RESIDUAL, _HAZARD, _POOL_HAZARD, _RESCALE = range(7)


class Models(NamedTuple):
    """Eight models of n rows and up to m columns. Every array's last axis is the lanes."""

    design: Floats  # (n, m); columns have a range of at most 1
    present: Floats  # (n,); 1, or 0 for a row that is left out
    coef: Floats  # (m,)
    score: Floats  # (m,)
    information: Floats  # (m, m), the lower triangle
    deviations: Floats
    terms: Floats
    vectors: Floats  # three rows of scratch


def empty_models(samples: int, columns: int) -> Models:
    """Models whose columns and coefficients are 0, with every row present."""
    padded = -(-columns // _BLOCK) * _BLOCK
    models = Models(
        lanes_array(samples, columns),
        lanes_array(samples),
        lanes_array(columns),
        lanes_array(columns),
        lanes_array(padded, padded),
        lanes_array(samples, padded),
        lanes_array(samples, _RESCALE + 1),
        lanes_array(3, columns),
    )
    models.present.fill(1.0)
    return models


@helper
def _relative(risk: Lanes, top: Lanes) -> Lanes:
    return exp(maximum(risk - top, -300.0))


@helper
def _weigh(sets: RiskSets, present: Floats, terms: Floats) -> tuple[Lanes, Lanes]:
    """Fill ``terms`` from the linear predictors. Gives what ``evaluate`` gives."""
    groups = sets.groups
    shortfall, logs, product, factors = splat(0.0), splat(0.0), splat(1.0), 0
    top, total = splat(_NOBODY), splat(0.0)
    for g in range(len(groups)):
        start, first, stop, opens = group(groups, g)
        if opens:
            top, total = splat(_NOBODY), splat(0.0)
        before = top
        for i in range(start, stop):
            top = maximum(top, load(terms, (i, _RISK)))
        rescale = _relative(before, top)
        total *= rescale
        for i in range(start, first):
            weight = _relative(load(terms, (i, _RISK)), top) * load(present, i)
            share = weight / maximum(total + weight, _TINY)
            store(terms, (i, _SHARE), share)
            store(terms, (i, _WEIGHT), share * total)
            total += weight
        pool, deaths = splat(0.0), splat(0.0)
        for i in range(first, stop):
            gap, here = load(terms, (i, _RISK)), load(present, i)
            weight = _relative(gap, top) * here
            share = weight / maximum(pool + weight, _TINY)
            store(terms, (i, _SHARE), share)
            store(terms, (i, _WEIGHT), share * pool)
            store(terms, (i, _RESIDUAL), here - share * (deaths + here))
            shortfall += here * (top - gap)
            pool += weight
            deaths += here
        hazard, pool_hazard, between = splat(0.0), splat(0.0), splat(0.0)
        fall = 1.0 / maximum(deaths, 1.0) if sets.efron else splat(0.0)
        for gone in range(stop - first):
            left = 1.0 - gone * fall
            at_risk = where(deaths > gone, total + left * pool, 1.0)
            inverse = where(deaths > gone, 1.0 / at_risk, 0.0)
            hazard += inverse
            pool_hazard += left * inverse
            between += left * inverse * inverse
            product *= at_risk
            factors += 1
            if factors % 32 == 0:
                logs, product = logs + log(product), splat(1.0)
        store(terms, (first, _SHARE), pool / maximum(total + pool, _TINY))
        store(terms, (first, _WEIGHT), total * pool * between)
        store(terms, (first, _RESIDUAL), total * hazard)
        store(terms, (first, _HAZARD), hazard)
        store(terms, (first, _POOL_HAZARD), pool_hazard)
        store(terms, (first, _RESCALE), where(splat(opens) > 0.0, 0.0, rescale))
        store(terms, (first, _RISK), total)
        total += pool

    # A row counts in its own risk set and in all the later ones.
    later = splat(0.0)
    for g in range(len(groups) - 1, -1, -1):
        start, first, stop, _ = group(groups, g)
        joined = load(terms, (first, _SHARE)) * load(terms, (first, _RISK))
        store(terms, (first, _WEIGHT), load(terms, (first, _WEIGHT)) + joined * later)
        hazard = later + load(terms, (first, _POOL_HAZARD))
        for i in range(first + 1, stop):
            store(terms, (i, _WEIGHT), load(terms, (i, _WEIGHT)) * hazard)
        hazard = later + load(terms, (first, _HAZARD))
        for i in range(start, first):
            store(terms, (i, _WEIGHT), load(terms, (i, _WEIGHT)) * hazard)
        later = hazard * load(terms, (first, _RESCALE))
    return -shortfall - logs - log(product), shortfall


@helper
def _deviate(groups: Floats, models: Models, size: int) -> None:
    """Each row's deviation from the mean that it joins, and the score."""
    design, terms, deviations, score = models.design, models.terms, models.deviations, models.score
    means = models.vectors
    for j in range(size):
        store(score, j, 0.0)
    for g in range(len(groups)):
        start, first, stop, opens = group(groups, g)
        if opens:
            for j in range(size):
                store(means, (0, j), 0.0)
        for i in range(start, first):
            share = load(terms, (i, _SHARE))
            for j in range(size):
                mean = load(means, (0, j))
                deviation = load(design, (i, j)) - mean
                store(deviations, (i, j), deviation)
                store(means, (0, j), mean + share * deviation)
        share, residual = load(terms, (first, _SHARE)), load(terms, (first, _RESIDUAL))
        for j in range(size):
            pool, total = load(design, (first, j)), load(score, j)
            for i in range(first + 1, stop):
                deviation = load(design, (i, j)) - pool
                store(deviations, (i, j), deviation)
                pool += load(terms, (i, _SHARE)) * deviation
                total += load(terms, (i, _RESIDUAL)) * deviation
            mean = load(means, (0, j))
            store(deviations, (first, j), pool - mean)
            store(means, (0, j), mean + share * (pool - mean))
            store(score, j, total + residual * (pool - mean))


@inline
def _three(matrix: Floats, row: int, column: int) -> tuple[Lanes, Lanes, Lanes]:
    return (
        load(matrix, (row, column)),
        load(matrix, (row, column + 1)),
        load(matrix, (row, column + 2)),
    )


@inline
def _add(sums: tuple[Lanes, ...], factor: Lanes, values: tuple[Lanes, ...]) -> tuple[Lanes, ...]:
    return sums[0] + factor * values[0], sums[1] + factor * values[1], sums[2] + factor * values[2]


@helper
def _inform(deviations: Floats, terms: Floats, size: int, information: Floats) -> None:
    """The sum over the rows of weight × d d'."""
    for j in range(size):
        for k in range(j + 1):
            store(information, (j, k), 0.0)
    for chunk in range(0, len(terms), _CHUNK):
        for j in range(0, size, _BLOCK):
            for k in range(0, j + 1, _BLOCK):
                a = _three(information, j, k)
                b = _three(information, j + 1, k)
                c = _three(information, j + 2, k)
                for i in range(chunk, min(chunk + _CHUNK, len(terms))):
                    weight = load(terms, (i, _WEIGHT))
                    left, right = _three(deviations, i, j), _three(deviations, i, k)
                    a = _add(a, weight * left[0], right)
                    b = _add(b, weight * left[1], right)
                    c = _add(c, weight * left[2], right)
                for column in range(_BLOCK):
                    store(information, (j, k + column), a[column])
                    store(information, (j + 1, k + column), b[column])
                    store(information, (j + 2, k + column), c[column])


@helper
def evaluate(sets: RiskSets, models: Models, size: int) -> tuple[Lanes, Lanes]:
    """Write the score and the information of the first ``size`` columns at ``models.coef``.

    Returns
    -------
    The log likelihood, and how far the deaths' linear predictors fall short of the largest in
    their risk sets, in sum. The latter is 0 when the model orders the deaths perfectly.
    """
    design, present, terms, coef = models.design, models.present, models.terms, models.coef
    for i in range(len(design)):
        risk = splat(0.0)
        for j in range(size):
            risk += load(design, (i, j)) * load(coef, j)
        store(terms, (i, _RISK), where(load(present, i) > 0.0, risk, _NOBODY))
    result = _weigh(sets, present, terms)
    _deviate(sets.groups, models, size)
    _inform(models.deviations, terms, size, models.information)
    return result
