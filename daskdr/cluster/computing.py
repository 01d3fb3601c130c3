"""Computing Dask collections, with a progress bar and failures in plain words."""

from functools import cache
from typing import Any

from daskdr.cluster.joining import current_client
from daskdr.progress import progress


def capacity() -> int:
    """How many tasks can run at once."""
    import dask
    from dask.system import CPU_COUNT

    if client := current_client():
        return max(sum(client.nthreads().values()), 1)
    if dask.config.get("scheduler", None) in ("sync", "synchronous", "single-threaded"):
        return 1
    return dask.config.get("num_workers", None) or CPU_COUNT


def compute(*collections: Any, label: str = "Computing", locally: bool = False) -> tuple:
    """Compute on the current client or configured scheduler, and otherwise on the local cores."""
    import dask
    from dask.callbacks import Callback

    client = current_client()
    if client and not locally:
        return dask.compute(*collections)
    with progress(label) as bar, _thread_pools().limit(limits=1, user_api="blas"):

        def count(_key: Any, _result: Any, _graph: Any, state: dict, _worker: Any) -> None:
            sizes = [len(state[stage]) for stage in ("finished", "running", "ready", "waiting")]
            bar.update(sizes[0], sum(sizes))

        with Callback(posttask=count):
            return dask.compute(*collections, scheduler="threads" if client else None)


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
