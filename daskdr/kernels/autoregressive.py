"""Normal AR(1) sequences that can be entered anywhere, for cohorts too large to store.

Each innovation is a hash of its gene and sample. A sequence is started far enough before the first
gene that is wanted for its start to be forgotten, so every way of cutting it gives the same values.
"""

import math

import numpy as np
from numpy.typing import NDArray

from daskdr.kernels.elementary import log, polynomial
from daskdr.kernels.jit import kernel
from daskdr.kernels.simd import WIDTH, load, sqrt, store
from daskdr.kernels.survival import Floats

_FORGOTTEN = 1e-18
_STEP, _MIX_A, _MIX_B = (  # the constants of the SplitMix64 generator
    np.uint64(number) for number in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB)
)
_SINE = tuple((-1) ** term / math.factorial(2 * term + 1) for term in range(7))
_COSINE = tuple((-1) ** term / math.factorial(2 * term) for term in range(8))


def autoregressive(key: int, rho: float, start: int, stop: int, n: int) -> NDArray[np.float32]:
    """Genes ``start`` to ``stop`` × n samples: N(0, 1), with correlation ρᵈ at a distance of d."""
    warm_up = math.ceil(math.log(_FORGOTTEN) / math.log(abs(rho))) if rho else 0
    pairs = -(-n // (2 * WIDTH)) * WIDTH
    genes = np.empty((stop - start, n), np.float32)
    _fill(key, float(rho), start, warm_up, genes, np.empty((2, pairs)), np.zeros(2 * pairs))
    return genes


@kernel
def _fill(
    key: int,
    rho: float,
    start: int,
    warm_up: int,
    genes: NDArray[np.float32],
    uniforms: Floats,
    state: Floats,
) -> None:
    pairs, variance = uniforms.shape[1], 1.0 - rho * rho
    for row in range(-warm_up, len(genes)):
        counter = (start + row) * pairs
        for i in range(pairs):
            bits = np.uint64(key) + np.uint64(counter + i) * _STEP
            bits = (bits ^ (bits >> np.uint64(30))) * _MIX_A
            bits = (bits ^ (bits >> np.uint64(27))) * _MIX_B
            bits ^= bits >> np.uint64(31)
            uniforms[0, i] = np.int32(bits >> np.uint64(32))
            uniforms[1, i] = np.int32(bits)
        for i in range(0, pairs, WIDTH):  # Box and Muller's transform, from half the angle
            radius = sqrt(-2.0 * variance * log((load(uniforms, (0, i)) + 2**31 + 0.5) * 2.0**-32))
            half = load(uniforms, (1, i)) * (math.pi * 2.0**-32)
            sine, cosine = half * polynomial(half * half, _SINE), polynomial(half * half, _COSINE)
            store(state, i, rho * load(state, i) + radius * 2.0 * sine * cosine)
            store(state, pairs + i, rho * load(state, pairs + i) + radius * (1 - 2 * sine * sine))
        if row >= 0:
            for i in range(genes.shape[1]):
                genes[row, i] = state[i]
