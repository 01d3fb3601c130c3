"""The ledger's records, and reading variables through them.

A writer first *announces* the checksums of a block's chunks, then writes the chunks, then marks the
block *done*. So whenever it is killed, and however many write one block, each chunk of a done
block is one that was announced; any other is damage. A record's name holds the block's position
and its *extent*, the cells that it had along each block dimension, since a store may grow.
"""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from daskdr.storage.arrays import StoredArray
from daskdr.storage.folder import Folder
from daskdr.storage.layout import Index, Layout
from daskdr.storage.manifest import Contents, digest

_TASK_BYTES = "16MiB"


def record_name(block: Index, extent: Index) -> str:
    return "_".join(".".join(map(str, numbers)) for numbers in (block, extent))


def _parse(name: str) -> tuple[Index, Index] | None:
    try:
        block, extent = (tuple(map(int, part.split("."))) for part in name.split("_")[:2])
    except ValueError:  # a file that is not daskdr's
        return None
    return block, extent


@dataclass
class Records:
    """The ledger as it was at one moment."""

    folder: Folder
    root: str
    dims: tuple[str, ...]
    done: dict[Index, Index]  # each finished block's extent
    announced: dict[Index, list[str]]
    _checksums: dict[str, dict[str, str]] = field(default_factory=dict)

    @classmethod
    def read(cls, contents: Contents) -> "Records":
        folder, root = contents.folder, contents.manifest.ledger
        if folder.read(f"{root}/open") is None and f"{root}/open" not in contents.journal:
            raise folder.damaged(root, "is missing")
        done = dict(sorted(filter(None, map(_parse, folder.names(f"{root}/done")))))
        announced = defaultdict(list)
        for name in folder.names(f"{root}/announced"):
            if record := _parse(name):
                block, extent = record
                if block in done and extent >= done[block]:
                    announced[block].append(name)
        return cls(folder, root, tuple(contents.manifest.blocks), done, dict(announced))

    def checksums(self, block: Index, variable: str) -> set[str]:
        """The checksums that a variable's chunk of a finished block may have."""
        if block not in self.announced:
            raise self.folder.damaged(f"the record of block {block}", "is missing", resumable=True)
        return {self._announcement(name)[variable] for name in self.announced[block]}

    def _announcement(self, name: str) -> dict[str, str]:
        if name not in self._checksums:
            key = f"{self.root}/announced/{name}"
            file = self.folder.read(key) or b""
            if not name.endswith(digest(file)):
                raise self.folder.damaged(key, "is missing, truncated or altered", resumable=True)
            self._checksums[name] = json.loads(file)
        return self._checksums[name]


class BlockArray(StoredArray):
    """A variable that fills block by block. Unfinished cells read as its fill value."""

    resumable = True

    def __init__(self, records: Records, layout: Layout) -> None:
        state = digest(f"{records.root}{records.done}".encode())
        super().__init__(records.folder, layout, state)
        self.records = records
        self._axes = [layout.dims.index(dim) for dim in records.dims]

    def chunk(self, index: Index) -> np.ndarray:
        block = tuple(index[axis] for axis in self._axes)
        extent = self.records.done.get(block)
        if extent is None:
            return self.layout.empty_chunk()
        key, checksums = self.layout.key(index), self.records.checksums(block, self.layout.name)
        values = self.layout.decode(self._checked(key, self.folder.read(key), checksums))
        finished = list(self.chunks)
        for axis, length in zip(self._axes, extent, strict=True):
            finished[axis] = length
        if tuple(finished) == self.chunks:
            return values
        chunk, part = self.layout.empty_chunk(), tuple(map(slice, finished))
        chunk[part] = values[part]
        return chunk

    def to_dask(self, chunks: Any = None) -> Any:
        """Blocks are often tiny, so a task reads many."""
        from dask.array.core import normalize_chunks

        stored = tuple(map(min, self.chunks, self.shape))
        merged = normalize_chunks(
            "auto", self.shape, limit=_TASK_BYTES, dtype=np.float64, previous_chunks=stored
        )
        return super().to_dask(chunks or tuple(map(max, stored, map(max, merged))))
