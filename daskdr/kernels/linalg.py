"""Eight small symmetric systems at once, by the factorisation L D L'.

A matrix is an (m, m, 8) array of which only the lower triangle of the first ``size`` rows is used,
and a vector is (m, 8). As in R's ``survival``, a column that the earlier ones explain is left out:
its part of the solution is 0. To leave a column out of some lanes, set its diagonal to 0 there.
"""

from daskdr.kernels.jit import helper
from daskdr.kernels.simd import Lanes, Mask, load, splat, store, where
from daskdr.kernels.survival import Floats

# A column is explained when no more than this share of its diagonal is left.
ALIASED = 1e-11


@helper
def factor(matrix: Floats, size: int) -> Mask:
    """Factor in place: L below the diagonal, and on it 1 / D, or 0 for a column left out.

    The last diagonal entry is then also that of the inverse. The upper triangle is overwritten.
    Returns the lanes with a clearly negative pivot, whose column is left out too.
    """
    indefinite = splat(0.0) > 0.0
    for i in range(size):
        diagonal = load(matrix, (i, i))
        pivot = diagonal
        for j in range(i):
            entry = load(matrix, (i, j))
            for k in range(j):
                entry -= load(matrix, (k, i)) * load(matrix, (j, k))
            multiplier = entry * load(matrix, (j, j))
            store(matrix, (j, i), entry)
            store(matrix, (i, j), multiplier)
            pivot -= entry * multiplier
        floor = ALIASED * abs(diagonal)
        indefinite |= (pivot < -1e3 * floor) & (diagonal != 0.0)
        store(matrix, (i, i), where((pivot > floor) & (diagonal > 0.0), 1.0 / pivot, 0.0))
    return indefinite


@helper
def solve(factored: Floats, size: int, vector: Floats) -> Lanes:
    """Replace g by the solution of A x = g, and return g'x, which is Newton's decrement."""
    decrement = splat(0.0)
    for i in range(size):
        value = load(vector, i)
        for k in range(i):
            value -= load(factored, (i, k)) * load(vector, k)
        store(vector, i, value)
        decrement += value * value * load(factored, (i, i))
    for i in range(size - 1, -1, -1):
        value = load(vector, i) * load(factored, (i, i))
        for k in range(size - 1, i, -1):
            value -= load(factored, (k, i)) * load(vector, k)
        store(vector, i, value)
    return decrement


@helper
def inverse_diagonal(factored: Floats, size: int, diagonal: Floats) -> None:
    """Write the diagonal of the inverse, with 0 for a column left out."""
    for j in range(size):
        # The entries after j hold column j of the inverse of L until their own turn comes.
        total = load(factored, (j, j))
        for i in range(j + 1, size):
            value = -load(factored, (i, j))
            for k in range(j + 1, i):
                value -= load(factored, (i, k)) * load(diagonal, k)
            store(diagonal, i, value)
            total += value * value * load(factored, (i, i))
        store(diagonal, j, where(load(factored, (j, j)) > 0.0, total, 0.0))
