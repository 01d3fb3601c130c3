"""Long screens keep their finished parts beside the output, for a rerun to take up."""

import base64
import io
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from dask.base import tokenize
from dask.task_spec import List

from daskdr.cohort import expression_of, fingerprint
from daskdr.errors import DaskdrError, listing
from daskdr.notices import notice
from daskdr.screening.scan import Scan, Summary
from daskdr.screening.tasks import ScanGraph, chunk_edges, merge_tree, run_scan
from daskdr.storage import (
    Ledger,
    blank,
    open_dataset,
    reachable,
    redact,
    remove_store,
    run_lock,
    store_kind,
    stored_array,
    unfinished,
)
from daskdr.version import __version__

Runner = Callable[[Scan, Any, str], Summary]

_KIND = "unfinished screen"
_CHUNKS_PER_PART = 64
_NAMED_BY_CONTENT = ("original-stored-", "original-generated-")


@contextmanager
def resumable(
    out: Any, cohort: xr.Dataset, scan: Scan, passes: int, settings: Mapping, overwrite: bool
) -> Iterator[Runner]:
    """Yield the function that runs each of a screen's passes, in turn.

    The saved parts are removed once the block, which should write the output, has succeeded.
    """
    edges = chunk_edges(expression_of(cohort))
    chunks, step = range(len(edges) - 1), max(1, _CHUNKS_PER_PART // scan.cost)
    parts = [chunks[i : i + step] for i in range(0, len(chunks), step)]
    if out is None or len(parts) * passes == 1:
        yield run_scan
        return
    url = f"{str(out).rstrip('/')}.partial"
    identity = {
        **settings,
        "version": __version__,
        "data": _data_token(cohort),
        "chunks": tokenize(edges),
        "outcomes": tokenize(vars(scan.outcome), scan.samples),
        "function": tokenize(scan.screener.function),
    }
    shape = (passes, len(parts))
    with run_lock(url):
        if not reachable(url):
            notice(f"The workers cannot see {redact(url)}, so this screen could not be resumed.")
            yield run_scan
            return
        ledger = _open_ledger(url, shape, identity, overwrite)
        try:
            yield _Checkpoint(url, ledger, parts).run
        except BaseException:
            with suppress(DaskdrError):  # the first failure is the one to report
                if not _parts_done(url):
                    remove_store(url)
            raise
        remove_store(url)


def _parts_done(url: str) -> int:
    return open_dataset(url, kind=_KIND)["summary"].size - unfinished(url)


def _data_token(cohort: xr.Dataset) -> str:
    """Stored and generated arrays are named after their content. Other data must be read."""
    expression = expression_of(cohort)
    if not isinstance(expression, np.ndarray):
        roots = [name for name, needs in expression.dask.dependencies.items() if not needs]
        if all(name.startswith(_NAMED_BY_CONTENT) for name in roots):
            return expression.name
    return fingerprint(cohort)


def _open_ledger(url: str, shape: tuple[int, int], identity: Mapping, overwrite: bool) -> Ledger:
    text = json.dumps(identity)
    template = xr.Dataset({"summary": blank(("pass", "part"), shape, "")}, attrs={"screen": text})
    if store_kind(url) is not None:
        old = open_dataset(url, kind=_KIND)
        before, done = json.loads(old.attrs["screen"]), _parts_done(url)
        changed = [name for name, value in json.loads(text).items() if before.get(name) != value]
        if not changed:
            notice(f"Resuming the screen: {done} of {old['summary'].size} parts are done.")
            return Ledger.extend(url, template)
        if done and not overwrite:
            raise DaskdrError(
                f"{redact(url)} holds an unfinished screen that differs in: {listing(changed)}. "
                "Repeat that screen to finish it, choose another output, or start again with "
                "--overwrite (overwrite=True)."
            )
    return Ledger.create(url, template, kind=_KIND, blocks={"pass": 1, "part": 1})


@dataclass
class _Checkpoint:
    url: str
    ledger: Ledger
    parts: list[range]  # of chunks
    passes_done: int = 0

    def __post_init__(self) -> None:
        self.missing = self.ledger.missing()

    def run(self, scan: Scan, expression: Any, label: str) -> Summary:
        """Have the workers save the parts that are missing, then merge all of them."""
        graph = ScanGraph(scan, expression)
        saves = [
            graph.task(_save, self.ledger, region, graph.merged(graph.batches(chunks)))
            for region in self.missing
            for chunks in self.parts[region["part"]]
            if region["pass"].start == self.passes_done
        ]
        if saves:
            graph.run([graph.task(list, List(*saves))], label)
        saved = open_dataset(self.url, kind=_KIND)["summary"].data
        load = partial(_load, stored_array(saved), self.passes_done)
        self.passes_done += 1
        return scan.conclude([merge_tree(range(len(self.parts)), load, scan.merge)])


def _save(ledger: Ledger, region: dict[str, slice], summary: Summary) -> None:
    """A summary's arrays vary in length, so a part is one string: a NumPy archive in base 64."""
    file = io.BytesIO()
    arrays: dict[str, Any] = {
        f"{side}.{name}": values for side in (0, 1) for name, values in summary[side].items()
    }
    np.savez(file, **arrays)
    text = base64.b64encode(file.getbuffer()).decode()
    ledger.write(region, {"summary": np.array([[text]], object)})


def _load(saved: Any, row: int, part: int) -> Summary:
    summary = Summary({}, {})
    text = saved[row : row + 1, part : part + 1].item()
    with np.load(io.BytesIO(base64.b64decode(text))) as archive:
        for key, values in archive.items():
            side, name = key.split(".")
            summary[int(side)][name] = values
    return summary
