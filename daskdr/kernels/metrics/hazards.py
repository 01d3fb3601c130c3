"""Survival under proportional hazards."""

import numpy as np

from daskdr.kernels.elementary import exp
from daskdr.kernels.jit import kernel
from daskdr.kernels.simd import WIDTH, load, maximum, store
from daskdr.kernels.survival import Floats


def proportional_survival(ratios: Floats, hazards: Floats) -> Floats:
    """exp(−ratio · hazard): (F, n, T) from hazard ratios (F, n) and cumulative hazards (F, T)."""
    models, count = hazards.shape
    padded = np.zeros((models, count + -count % WIDTH))
    padded[:, :count] = hazards
    survival = np.empty((*ratios.shape, padded.shape[1]))
    _fill(np.ascontiguousarray(ratios), padded, survival)
    return survival[:, :, :count]


@kernel
def _fill(ratios: Floats, hazards: Floats, survival: Floats) -> None:
    for f in range(ratios.shape[0]):
        for i in range(ratios.shape[1]):
            for t in range(0, hazards.shape[1], WIDTH):
                # The floor keeps squares clear of the subnormal numbers, which are slow.
                exponent = maximum(load(hazards, (f, t)) * -ratios[f, i], -300.0)
                store(survival, (f, i, t), exp(exponent))
