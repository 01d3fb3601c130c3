"""The laws of the error u in log T = μ + x'β + σu, on lanes.

A law is two functions of the standardised residual z: one for an event, whose likelihood is the
density, and one for a censored sample, whose likelihood is the survival function. Each gives
``(exponent, factor, slope, weight)``. The likelihood is ``exp(exponent) * factor``, so that tails
do not underflow and a whole cohort needs one logarithm; ``slope`` and ``weight`` are the first two
derivatives of minus its logarithm.

Each law is compiled by itself, on first use, into a loop over samples. The solver calls that loop
by its address, and so is compiled once for all laws. To add a law, write its two functions and its
loop, and name it in ``law_of``.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic

from daskdr.kernels.aft.tails import decay, mills_ratio, student_shape, tail_series
from daskdr.kernels.elementary import log
from daskdr.kernels.jit import inline, kernel
from daskdr.kernels.models import Model
from daskdr.kernels.simd import Lanes, any_lane, load, maximum, splat, sqrt, store, where
from daskdr.kernels.survival import Floats

Terms = tuple[Lanes, Lanes, Lanes, Lanes]
Part = Callable[[Lanes, Floats], Terms]
Rows = tuple[int, int, int]  # the first event, the first censored sample, and the end

# The planes of the array, (planes, samples, lanes), that a law's loop reads and fills. The last two
# are optional. A residual of NaN marks a sample to leave out.
RESIDUAL, SLOPE, WEIGHT, EXPONENT, FACTOR = range(5)

_NORMAL_PEAK = 1 / math.sqrt(2 * math.pi)


@inline
def _add_up(part: Part, work: Floats, start: int, stop: int, shape: Floats, total: Floats) -> None:
    logarithm, product = load(total, 0), splat(1.0)
    for i in range(start, stop):
        z = load(work, (RESIDUAL, i))
        present = z == z
        exponent, factor, slope, weight = part(z, shape)
        store(work, (SLOPE, i), where(present, slope, 0.0))
        store(work, (WEIGHT, i), where(present, weight, 0.0))
        if len(work) > FACTOR:
            store(work, (EXPONENT, i), exponent)
            store(work, (FACTOR, i), factor)
        logarithm = where(present, logarithm + exponent, logarithm)
        product = where(present, product * factor, product)
        if any_lane(product < 1e-150):
            logarithm += where(product > 1e-300, log(product), -np.inf)
            product = splat(1.0)
    store(total, 0, logarithm + log(product))


@inline
def _loop(
    density: Part, survival: Part, work: Floats, rows: Rows, shape: Floats, total: Floats
) -> None:
    _add_up(density, work, rows[0], rows[1], shape, total)
    _add_up(survival, work, rows[1], rows[2], shape, total)


@inline
def _symmetric_survival(z: Lanes, density: Terms, tail: Lanes, size: Lanes) -> Terms:
    """Survival under a symmetric law with S(|z|) = size * tail, where size is exp(exponent)."""
    exponent, height, slope, _ = density
    upper = z > 0.0
    factor = where(upper, tail, 1.0 - size * tail)
    hazard = where(upper, height, size * height) / factor
    return where(upper, exponent, 0.0), factor, hazard, hazard * (hazard - slope)


@inline
def _extreme_density(z: Lanes, _shape: Floats) -> Terms:
    hazard = decay(z)
    return z - hazard, splat(1.0), hazard - 1.0, hazard


@inline
def _extreme_survival(z: Lanes, _shape: Floats) -> Terms:
    hazard = decay(z)
    return -hazard, splat(1.0), hazard, hazard


@kernel
def _extreme(work: Floats, rows: Rows, shape: Floats, total: Floats) -> None:
    _loop(_extreme_density, _extreme_survival, work, rows, shape, total)


@inline
def _logistic_survival(z: Lanes, _shape: Floats) -> Terms:
    odds = decay(-abs(z))
    larger = 1.0 / (1.0 + odds)
    smaller = odds * larger
    return -maximum(z, 0.0), larger, where(z > 0.0, larger, smaller), larger * smaller


@inline
def _logistic_density(z: Lanes, shape: Floats) -> Terms:
    _, larger, hazard, weight = _logistic_survival(z, shape)
    return -abs(z), larger * larger, 2.0 * hazard - 1.0, 2.0 * weight


@kernel
def _logistic(work: Floats, rows: Rows, shape: Floats, total: Floats) -> None:
    _loop(_logistic_density, _logistic_survival, work, rows, shape, total)


@inline
def _normal_density(z: Lanes, _shape: Floats) -> Terms:
    return -0.5 * z * z, splat(_NORMAL_PEAK), z, splat(1.0)


@inline
def _normal_survival(z: Lanes, shape: Floats) -> Terms:
    density = _normal_density(z, shape)
    return _symmetric_survival(z, density, _NORMAL_PEAK * mills_ratio(z), decay(density[0]))


@kernel
def _normal(work: Floats, rows: Rows, shape: Floats, total: Floats) -> None:
    _loop(_normal_density, _normal_survival, work, rows, shape, total)


@inline
def _narrow_part(z: Lanes) -> Lanes:
    """0.9 φ(z) over φ(z / 10)."""
    return 0.9 * decay(-0.495 * z * z)


@inline
def _mixture_density(z: Lanes, _shape: Floats) -> Terms:
    narrow = _narrow_part(z)
    share = narrow / (narrow + 0.01)
    precision = 0.01 + 0.99 * share
    weight = precision - 0.99**2 * z * z * share * (1.0 - share)
    return -0.005 * z * z, _NORMAL_PEAK * (narrow + 0.01), precision * z, weight


@inline
def _mixture_survival(z: Lanes, shape: Floats) -> Terms:
    density = _mixture_density(z, shape)
    tail = _NORMAL_PEAK * (_narrow_part(z) * mills_ratio(z) + 0.1 * mills_ratio(0.1 * z))
    return _symmetric_survival(z, density, tail, decay(density[0]))


@kernel
def _mixture(work: Floats, rows: Rows, shape: Floats, total: Floats) -> None:
    _loop(_mixture_density, _mixture_survival, work, rows, shape, total)


@inline
def _student_density(z: Lanes, shape: Floats) -> Terms:
    df, peak = shape[0], shape[1]
    excess = z * z * (1 / df)
    base = 1.0 + excess
    inverse = 1.0 / base
    log1p = log(base) + (excess - (base - 1.0)) * inverse
    precision = (1 + 1 / df) * inverse
    return -(df + 1) / 2 * log1p, splat(peak), precision * z, precision * (2.0 * inverse - 1.0)


@inline
def _student_survival(z: Lanes, shape: Floats) -> Terms:
    density = _student_density(z, shape)
    tail = density[1] * tail_series(z, shape[2:]) * (1.0 + z * z * (1 / shape[0]))
    return _symmetric_survival(z, density, tail, decay(density[0]))


@kernel
def _student(work: Floats, rows: Rows, shape: Floats, total: Floats) -> None:
    _loop(_student_density, _student_survival, work, rows, shape, total)


@inline
def _student4_density(z: Lanes, _shape: Floats) -> Terms:
    """With four degrees of freedom, the law needs nothing but a square root."""
    inverse = 1.0 / (4.0 + z * z)
    height = 12.0 * inverse * inverse * sqrt(inverse)
    return splat(0.0), height, 5.0 * inverse * z, inverse * (40.0 * inverse - 5.0)


@inline
def _student4_survival(z: Lanes, shape: Floats) -> Terms:
    density = _student4_density(z, shape)
    inverse = 1.0 / (4.0 + z * z)
    sine = abs(z) * sqrt(inverse)
    rest = inverse / (1.0 + sine)  # (1 − sine) / 4, without cancellation
    return _symmetric_survival(z, density, 4.0 * rest * rest * (2.0 + sine), splat(1.0))


@kernel
def _student4(work: Floats, rows: Rows, shape: Floats, total: Floats) -> None:
    _loop(_student4_density, _student4_survival, work, rows, shape, total)


class Law(NamedTuple):
    """An error law, as kernels take it. It holds an address, so it must stay in its process."""

    address: int
    shape: Floats
    free_scale: bool
    log_concave: bool
    median: float


_LOOP_TYPES = (
    types.float64[:, :, ::1],
    types.UniTuple(types.int64, 3),
    types.float64[::1],
    types.float64[::1],
)


def _address(loop: Any) -> int:
    compiled = loop.get_compile_result(types.none(*_LOOP_TYPES))
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


@lru_cache(maxsize=64)
def law_of(model: Model) -> Law:
    """The error law of an accelerated failure time model."""
    loop = {
        "exponential": _extreme,
        "weibull": _extreme,
        "lognormal": _normal,
        "loglogistic": _logistic,
        "log-t": _student4 if model.df == 4 else _student,
        "lognormal-mixture": _mixture,
    }[model.name]
    return Law(
        _address(loop),
        student_shape(model.df) if loop is _student else np.empty(0),
        free_scale=model.name != "exponential",
        log_concave=loop in (_extreme, _normal, _logistic),
        median=math.log(math.log(2)) if loop is _extreme else 0.0,
    )


@intrinsic
def _call(_typing: Any, address: Any, work: Any, rows: Any, shape: Any, total: Any) -> Any:
    def lower(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        kind = context.call_conv.get_function_type(types.none, _LOOP_TYPES)
        loop = builder.inttoptr(args[0], kind.as_pointer())
        context.call_conv.call_function(builder, loop, types.none, _LOOP_TYPES, args[1:])
        return context.get_dummy_value()

    return types.none(types.int64, *_LOOP_TYPES), lower


@inline
def evaluate(law: Law, work: Floats, rows: Rows, total: Floats) -> None:
    """Fill these rows of ``work`` from their residuals; add their log likelihood to ``total``."""
    _call(law.address, work, rows, law.shape, total)
