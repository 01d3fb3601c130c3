"""Tails of the normal and Student laws as polynomials, which work on lanes.

For z ≥ 0, the ratio of the tail S(z) to the density f(z) is smooth. Divided by a function with its
rate of decay, it is a quickly converging series in (z − c) / (z + c), which maps the half line to
[−1, 1]. The series are found here by interpolation, and are good to about 1e-13 for every z.
"""

from collections.abc import Callable

import numpy as np
from numpy.polynomial.chebyshev import cheb2poly, chebinterpolate

from daskdr.kernels.survival import Floats

CENTRE = 4.0
STUDENT_TERMS = 40


def _integral(integrand: Callable[[Floats], Floats]) -> Floats:
    """The integral over (0, ∞), by the double-exponential rule along the last axis."""
    spacing = 1 / 32
    grid = np.arange(-4, 4, spacing)
    nodes = np.exp(np.pi / 2 * np.sinh(grid))
    return integrand(nodes) @ (nodes * np.cosh(grid)) * (np.pi / 2 * spacing)


def _series(function: Callable[[Floats], Floats], terms: int) -> Floats:
    def mapped(w: Floats) -> Floats:
        return function((CENTRE * (1 + w) / (1 - w))[:, None])

    return cheb2poly(chebinterpolate(mapped, terms - 1))


def normal_series() -> Floats:
    """The coefficients, constant first, of (z + c) S(z) / f(z)."""

    def ratio(z: Floats) -> Floats:
        unit = 1 / (z + CENTRE)
        return _integral(lambda s: np.exp(-s * unit * (z + s * unit / 2)))

    return _series(ratio, 20)


def student_series(df: float) -> Floats:
    """The coefficients, constant first, of (z + c) S(z) / f(z) / (1 + z² / df)."""

    def ratio(z: Floats) -> Floats:
        unit = (1 + z * z / df) / (z + CENTRE)
        return _integral(
            lambda s: np.exp(-(df + 1) / 2 * np.log1p(s * unit * (2 * z + s * unit) / (df + z * z)))
        )

    return _series(ratio, STUDENT_TERMS)
