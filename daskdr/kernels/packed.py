"""Finding strings in a buffer where each follows its length, as zarr packs them."""

import numpy as np
from numpy.typing import NDArray

from daskdr.kernels.jit import kernel
from daskdr.kernels.survival import Indices

LENGTH_BYTES = 4


@kernel
def find_edges(packed: NDArray[np.uint8], edges: Indices) -> None:
    """From ``edges[0]``, where a string's length stands, fill in where each next one does."""
    for i in range(1, len(edges)):
        at = min(edges[i - 1], len(packed) - LENGTH_BYTES)
        length = 0
        for place in range(LENGTH_BYTES):
            length += (1 << 8 * place) * packed[at + place]
        edges[i] = at + LENGTH_BYTES + length
