"""Mid-ranks of genes, from a sorting network that sorts eight genes at once without a branch."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from daskdr.kernels.jit import helper, kernel
from daskdr.kernels.simd import WIDTH, lane, load, maximum, minimum, splat, sqrt, store, where
from daskdr.kernels.survival import Block, Floats, Indices


def aligned(shape: tuple[int, ...]) -> Floats:
    """Zeros that start on a cache line, so that no row of lanes straddles two."""
    size = math.prod(shape)
    spare = np.zeros(size + WIDTH)
    start = -spare.__array_interface__["data"][0] // spare.itemsize % WIDTH
    return spare[start : start + size].reshape(shape)


@lru_cache(maxsize=32)
def sorting_network(n: int) -> Indices:
    """The pairs of places that Batcher's merge exchange compares, in order, to sort n values."""
    places, stages = np.arange(n), [np.empty((0, 2), np.int64)]
    powers = [1 << bit for bit in reversed(range((n - 1).bit_length()))]
    for level, power in enumerate(powers):
        for distance, side in [(power, 0)] + [(q - power, power) for q in powers[:level]]:
            first = places[(places & power == side) & (places + distance < n)]
            stages.append(np.column_stack([first, first + distance]))
    return np.concatenate(stages)


@helper
def rank_tile(tile: Floats, network: Indices, work: Floats) -> None:
    """Replace each lane of an (n, 8) tile by its mid-ranks from 1; NaN stays NaN.

    ``work`` is (3, n, 8). Infinite values tie with missing ones, so callers rule them out.
    """
    n = len(tile)
    for i in range(n):
        value = load(tile, i)
        store(work, (0, i), where(value == value, value, np.inf))
        store(work, (1, i), where(value == value, i, -1 - i))
    for pair in range(len(network)):
        i, j = network[pair, 0], network[pair, 1]
        a, b = load(work, (0, i)), load(work, (0, j))
        place_a, place_b = load(work, (1, i)), load(work, (1, j))
        store(work, (0, i), minimum(a, b))
        store(work, (0, j), maximum(b, a))
        store(work, (1, i), where(b < a, place_b, place_a))
        store(work, (1, j), where(b < a, place_a, place_b))
    first, previous = splat(0.0), splat(np.nan)
    for i in range(n):
        value = load(work, (0, i))
        first, previous = where(value == previous, first, i), value
        store(work, (2, i), first)
    last, previous = splat(0.0), splat(np.nan)
    for i in range(n - 1, -1, -1):
        value = load(work, (0, i))
        last, previous = where(value == previous, last, i), value
        rank, places = 0.5 * (load(work, (2, i)) + last) + 1.0, load(work, (1, i))
        for gene in range(WIDTH):
            place = int(lane(places, gene))
            if place >= 0:
                tile[place, gene] = lane(rank, gene)


@kernel
def _standard_ranks(genes: Floats, network: Indices, tile: Floats, work: Floats) -> None:
    p, n = genes.shape
    middle = (n + 1) / 2
    for start in range(0, p, WIDTH):
        count = min(WIDTH, p - start)
        for gene in range(count):
            for i in range(n):
                tile[i, gene] = genes[start + gene, i]
        rank_tile(tile, network, work)
        squares = splat(0.0)
        for i in range(n):
            centred = load(tile, i) - middle
            squares += centred * centred
        scale = where(squares == 0.0, 0.0, sqrt((n - 1) / squares))
        for gene in range(count):
            factor = lane(scale, gene)
            for i in range(n):
                genes[start + gene, i] = (tile[i, gene] - middle) * factor


def standard_ranks(block: Block) -> Floats:
    """Each gene's mid-ranks, centred and scaled to a standard deviation (divisor n − 1) of 1.

    A constant gene gives zeros, and a gene with a missing value gives NaN.

    >>> standard_ranks(np.array([[5, 70, 6], [2, 2, 2]]))
    array([[-1.,  1.,  0.],
           [ 0.,  0.,  0.]])
    """
    genes = np.array(block, np.float64, order="C")
    n = genes.shape[1]
    _standard_ranks(genes, sorting_network(n), aligned((n, WIDTH)), aligned((3, n, WIDTH)))
    return genes


def mid_ranks(vector: ArrayLike) -> Floats:
    """Ranks from 1, where equal values share their mean rank.

    >>> mid_ranks([3, 1, 3])
    array([2.5, 1. , 2.5])
    """
    _, group, counts = np.unique(vector, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts - 1) / 2)[group]
