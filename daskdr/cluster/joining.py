"""Starting or joining a cluster."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from daskdr.errors import DaskdrError

if TYPE_CHECKING:
    from distributed import Client


def current_client() -> "Client | None":
    """The client that Dask would compute with, if it would use one."""
    if "distributed" not in sys.modules:
        return None
    from dask.base import get_scheduler
    from distributed import Client

    owner = getattr(get_scheduler(), "__self__", None)
    return owner if isinstance(owner, Client) else None


@contextmanager
def connect(workers: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """Run the block on new local workers, on a scheduler's cluster, or on the local cores."""
    if workers and scheduler:
        raise DaskdrError("Give --workers or --scheduler, not both.")
    if not (workers or scheduler):
        yield
        return
    from distributed import Client, LocalCluster

    if scheduler:
        with Client(scheduler):
            yield
        return
    with (
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
        ) as cluster,
        Client(cluster),
    ):
        yield
