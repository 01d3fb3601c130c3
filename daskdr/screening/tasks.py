"""A scan as Dask tasks. The graph is written out directly, so that no data is hashed or copied."""

import itertools
import uuid
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import dask.array as da
import numpy as np
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, List, Task, TaskRef

from daskdr.cluster import capacity, compute
from daskdr.cohort import gene_chunk
from daskdr.screening.scan import Scan, Summary
from daskdr.storage import stored_array

T = TypeVar("T")

_CHUNKS_PER_TASK = 32  # a chunk can take less time than the scheduler spends on a few tasks
_CELLS_WORTH_A_TASK = 2**22
_FAN_IN = 32


def chunk_edges(expression: Any) -> list[int]:
    """Where each chunk of genes begins, and then the number of genes."""
    p, n = expression.shape
    if isinstance(expression, np.ndarray):
        return [*range(0, p, gene_chunk(n)), p]
    return list(itertools.accumulate(expression.chunks[0], initial=0))


def merge_tree(items: Sequence[Any], leaf: Callable[[Any], T], merge: Callable[[list[T]], T]) -> T:
    """Merge the leaves in their order, a few at a time, so that few are in memory at once."""
    if len(items) == 1:
        return leaf(items[0])
    step = -(-len(items) // _FAN_IN)
    return merge([merge_tree(items[i : i + step], leaf, merge) for i in range(0, len(items), step)])


def _sliceable(expression: Any) -> Any:
    """What a stored or generated array takes its chunks from, so that one task can take many."""
    if isinstance(expression, da.Array) and expression.name.startswith("generated-"):
        return expression.dask.get(f"original-{expression.name}")
    return stored_array(expression)


class ScanGraph:
    """Collects the tasks of one scan of genes × samples, and runs them."""

    def __init__(self, scan: Scan, expression: Any) -> None:
        self.expression, self.edges = expression, chunk_edges(expression)
        self.chunks = range(len(self.edges) - 1)
        self._token = uuid.uuid4().hex
        self._tasks: dict[Any, Any] = {}

        slots, cells = capacity(), expression.size * scan.cost
        self._shares = max(1, min(-(-slots // len(self.chunks)), cells // _CELLS_WORTH_A_TASK))
        stored = _sliceable(expression) if self._shares == 1 else None
        self._stored = None if stored is None else self._constant(stored)
        self._lazy = isinstance(expression, da.Array) and stored is None
        # Dask fuses a task with the one that makes its chunk only if it needs no other.
        self._scan = scan if self._lazy else self._constant(scan)
        most = 1 if self._lazy else _CHUNKS_PER_TASK // scan.cost
        rounds = -(-len(self.chunks) // (slots * max(most, 1)))  # of one task in every slot
        self._batch = -(-len(self.chunks) // (slots * rounds))
        self._in_place = not scan.copies_blocks(expression.shape[1])

    def task(self, function: Callable[..., Any], *args: Any) -> TaskRef:
        """Add a call, whose arguments may be other tasks."""
        key = (f"{function.__name__.strip('_')}-{self._token}", len(self._tasks))
        self._tasks[key] = Task(key, function, *args)
        return TaskRef(key)

    def _constant(self, value: Any) -> TaskRef:
        key = (f"input-{self._token}", len(self._tasks))
        self._tasks[key] = DataNode(key, value)
        return TaskRef(key)

    def batches(self, chunks: range) -> list[TaskRef]:
        """Add the tasks that summarise a run of chunks, a few chunks to each."""
        starts = range(0, len(chunks), self._batch)
        return [self._batch_summary(chunks[i : i + self._batch]) for i in starts]

    def merged(self, parts: Sequence[TaskRef]) -> TaskRef:
        """Add the tasks that merge successive summaries."""
        return merge_tree(parts, lambda part: part, self._merge)

    def _merge(self, parts: list[TaskRef]) -> TaskRef:
        return self.task(Scan.merge, self._scan, List(*parts))

    def _batch_summary(self, chunks: range) -> TaskRef:
        edges = self.edges[chunks.start : chunks.stop + 1]
        if self._shares == 1:
            return self._leaf(chunks.start, edges)
        cuts = np.linspace(edges[0], edges[-1], self._shares + 1).astype(int).tolist()
        return self._merge([self._leaf(chunks.start, pair) for pair in itertools.pairwise(cuts)])

    def _leaf(self, chunk: int, edges: Sequence[int]) -> TaskRef:
        if self._stored is not None:
            source, offset = self._stored, 0
        elif self._lazy:
            source, offset = TaskRef((self.expression.name, chunk, 0)), self.edges[chunk]
        else:
            source, offset = self.expression[edges[0] : edges[-1]], edges[0]
            edges = (edges[0], edges[-1]) if self._in_place else edges
        return self.task(_screen, self._scan, source, offset, tuple(edges))

    def run(self, results: Sequence[TaskRef], label: str) -> tuple[Any, ...]:
        """Compute some of the tasks."""
        keys = [result.key for result in results]
        inputs = [self.expression] if self._lazy else []
        graph = HighLevelGraph.from_collections(f"screen-{self._token}", self._tasks, inputs)
        if self._lazy:  # a chunk is then read by the task that scores it, and never moves
            graph = HighLevelGraph.from_collections(self._token, da.optimize(graph, keys), ())
        (layer,) = graph.layers
        return compute(*(Delayed(key, graph, layer=layer) for key in keys), label=label)


def _screen(scan: Scan, source: Any, offset: int, edges: Sequence[int]) -> Summary:
    return scan.summarise(
        (start, np.asarray(source[start - offset : stop - offset, :]))
        for start, stop in itertools.pairwise(edges)
    )


def run_scan(scan: Scan, expression: Any, label: str) -> Summary:
    """The summary of all the genes."""
    graph = ScanGraph(scan, expression)
    parts = graph.batches(graph.chunks)
    if scan.keep or len(parts) > _FAN_IN:  # otherwise merging would only move every gene twice
        parts = [graph.merged(parts)]
    return scan.conclude(graph.run(parts, label))
