"""Single-response partial least squares from a Gram matrix."""

import math

import numpy as np

from daskdr.kernels.jit import helper, kernel
from daskdr.kernels.survival import Floats

# A residual or a score this small, relative to what it was taken from, is rounding error.
_EXHAUSTED = 1e-9


def pls_duals(gram: Floats, response: Floats, k: int, null: Floats) -> Floats:
    """Rows a such that the ``gram @ a`` are the first orthonormal PLS scores.

    With ``gram = F @ F.T``, the weights of a score on the undeflated F are ``F.T @ a``. There are
    fewer than ``k`` rows where the response is explained sooner. ``null`` is a unit vector that
    the Gram matrix sends to 0, or zeros. With far more genes than samples the residual shrinks
    tenfold at each step, so it is rescaled and orthogonalised again every time.
    """
    duals, scores = np.zeros((2, min(k, len(gram)) + 1, len(gram)))
    scores[0] = null
    count = _pls(gram, np.array(response, np.float64), float(gram.trace()), duals, scores)
    return duals[1 : count + 1]


@helper
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@helper
def _add(target: Floats, factor: float, source: Floats) -> None:
    for i in range(len(target)):
        target[i] += factor * source[i]


@helper
def _scale(target: Floats, factor: float) -> None:
    for i in range(len(target)):
        target[i] *= factor


@kernel
def _pls(gram: Floats, residual: Floats, trace: float, duals: Floats, scores: Floats) -> int:
    for step in range(1, len(duals)):
        before = math.sqrt(_dot(residual, residual))
        for _ in range(2):
            for j in range(step - 1, -1, -1):
                _add(residual, -_dot(residual, scores[j]), scores[j])
        size = math.sqrt(_dot(residual, residual))
        if not size > _EXHAUSTED * before:
            return step - 1
        _scale(residual, 1.0 / size)
        dual, score = duals[step], scores[step]
        _add(dual, 1.0, residual)
        for j in range(len(gram)):
            _add(score, residual[j], gram[j])
        for _ in range(2):
            for j in range(step - 1, -1, -1):
                overlap = _dot(score, scores[j])
                _add(score, -overlap, scores[j])
                _add(dual, -overlap, duals[j])
        size = math.sqrt(_dot(score, score))
        if not size > _EXHAUSTED * trace / len(gram):
            return step - 1
        _scale(score, 1.0 / size)
        _scale(dual, 1.0 / size)
    return len(duals) - 1
