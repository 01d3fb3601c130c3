"""Times and survival curves under an accelerated failure time model."""

import numpy as np

from daskdr.kernels.aft.laws import EXPONENT, FACTOR, RESIDUAL, Law, evaluate, law_of
from daskdr.kernels.elementary import exp
from daskdr.kernels.jit import kernel
from daskdr.kernels.models import Model
from daskdr.kernels.simd import WIDTH, load, maximum, minimum, store, where
from daskdr.kernels.survival import Floats

_ROWS = 64
_FAR = 1e30  # stands in for an infinite residual


def positive_times(time: Floats, zero_time: float | None, like: Floats | None = None) -> Floats:
    """Times with zeros replaced.

    A zero becomes ``zero_time``, or else half the smallest positive time of ``like``, which by
    default is ``time`` itself.
    """
    if time.all():
        return time
    if zero_time is None:
        known = time if like is None else like
        zero_time = known[known > 0].min() / 2 if known.any() else 1.0
    return np.where(time > 0, time, zero_time)


def log_times(time: Floats, zero_time: float | None, like: Floats | None = None) -> Floats:
    """The logarithms of ``positive_times``."""
    return np.log(positive_times(time, zero_time, like))


@kernel
def _to_survival(law: Law, values: Floats) -> None:
    work, total = np.empty((FACTOR + 1, _ROWS, WIDTH)), np.zeros(WIDTH)
    for first in range(0, len(values), _ROWS):
        rows = min(_ROWS, len(values) - first)
        for i in range(rows):
            store(work, (RESIDUAL, i), minimum(maximum(load(values, first + i), -_FAR), _FAR))
        evaluate(law, work, (0, 0, rows), total)
        for i in range(rows):
            exponent = load(work, (EXPONENT, i))
            size = where(exponent < -650.0, 0.0, exp(exponent))
            store(values, first + i, size * load(work, (FACTOR, i)))


def aft_survival(model: Model, z: Floats) -> Floats:
    """The chance that the model's standardised error exceeds each ``z``, of any shape."""
    values = np.empty(z.size + -z.size % WIDTH)
    values[z.size :] = 0
    result = values[: z.size].reshape(z.shape)
    result[...] = z
    _to_survival(law_of(model), values.reshape(-1, WIDTH))
    return result


def aft_median(model: Model) -> float:
    """The median of the model's standardised error."""
    return law_of(model).median
