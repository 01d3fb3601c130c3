"""What the scheduler and the client spend on a task, and so how many workers they can feed.

The scheduler has a process of its own, so that its CPU time is measured alone.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from subprocess import DEVNULL
from typing import Any

import numpy as np
import psutil
from distributed import Client, Future

import daskdr
from daskdr.designs import NguyenRojo, SparseAR1
from experiments.benchmarks.harness import options, row, simulate
from experiments.faults.services import kill, wait_until


@contextmanager
def cluster(folder: Path) -> Iterator[Client]:
    file = folder / "scheduler.json"
    common = [f"--scheduler-file={file}", "--host=127.0.0.1", "--no-dashboard"]
    common.append("--dashboard-address=127.0.0.1:0")
    roles = [["scheduler", "--port=0"], ["worker", "--nworkers=2", "--nthreads=1"]]
    processes = [
        psutil.Popen([sys.executable, "-m", "dask", *role, *common], stderr=DEVNULL)
        for role in roles
    ]
    try:
        wait_until(file.exists)
        with Client(scheduler_file=file) as client:
            client.wait_for_workers(2)
            yield client
    finally:
        for process in processes:
            kill(process)


def usage(dask_scheduler: Any = None) -> np.ndarray:
    """So far in this process: CPU seconds, bytes on sockets, tasks run, and their CPU seconds."""
    from tornado.iostream import IOStream

    def counted(transfer: Callable[..., int | None]) -> Callable[..., int | None]:
        def count(*arguments: Any) -> int | None:
            size = transfer(*arguments)
            IOStream.bytes_moved += size or 0
            return size

        return count

    if not hasattr(IOStream, "bytes_moved"):
        IOStream.bytes_moved = 0
        IOStream.read_from_fd = counted(IOStream.read_from_fd)
        IOStream.write_to_fd = counted(IOStream.write_to_fd)
    tasks = seconds = 0
    if dask_scheduler:
        tasks = dask_scheduler.n_tasks
        metrics = dask_scheduler.cumulative_worker_metrics
        seconds = sum(value for key, value in metrics.items() if "thread-cpu" in key)
    return np.array([time.process_time(), IOStream.bytes_moved, tasks, seconds])


def cost(client: Client, name: str, work: Callable[[], object]) -> None:
    """Progress polls are counted in. What an idle scheduler spends in the same time is not."""

    def spent(action: Callable[[], object]) -> tuple[np.ndarray, np.ndarray, float]:
        start, here, there = time.perf_counter(), usage(), client.run_on_scheduler(usage)
        action()
        time.sleep(1)  # for the workers' next heartbeat, which has their times
        there = client.run_on_scheduler(usage) - there
        return usage() - here, there, time.perf_counter() - start

    here, there, elapsed = spent(work)
    _, idle, pause = spent(lambda: time.sleep(1))
    there[0] -= idle[0] * elapsed / pause
    cpu, moved, tasks, seconds = there
    row(f"{name}: {tasks:.0f} tasks, CPU in each", 1e3 * seconds / tasks, "ms")
    row(f"{name}: scheduler CPU a task", 1e3 * cpu / tasks, "ms")
    row(f"{name}: through the scheduler, a task", moved / tasks / 1e3, "kB")
    row(f"{name}: through the client, a task", here[1] / tasks / 1e3, "kB")
    row(f"{name}: workers fed with these tasks", seconds / cpu, "workers")
    row(f"{name}: task that would feed 1,000 workers", 1e3 * cpu / tasks, "s", goal="under 8 s")


def submission(client: Client, name: str, work: Callable[[], object]) -> None:
    """The time from the call until the scheduler holds the graph. The work is then cancelled."""

    def tasks() -> int:
        return client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))

    wait_until(lambda: not tasks())
    with ThreadPoolExecutor(1) as pool:
        start = time.perf_counter()
        call = pool.submit(work)
        wait_until(lambda: tasks() > 20 or call.done())
        elapsed, size = time.perf_counter() - start, tasks()
        if call.done():
            call.result()
        client.cancel([Future(key, client) for key in list(client.futures)])
    row(f"{name}: {size} tasks built and submitted", elapsed, "s", goal="under 5 s")


def main() -> None:
    scale = 0.05 if options().quick else 1
    with tempfile.TemporaryDirectory() as name, cluster(Path(name)) as client:
        store, design = f"{name}/cohort.zarr", NguyenRojo(p=100)
        daskdr.save_cohort(daskdr.make_cohort(*simulate(p=2000)), store)

        def compare(source: Any, replicates: float) -> None:
            out = f"{name}/cube{time.monotonic_ns()}.zarr"
            daskdr.compare(source, ["pca", "rmpls"], k=[1, 2], replicates=int(replicates), out=out)

        def screen(genes: float) -> None:
            daskdr.screen(SparseAR1(n=240, p=int(genes)).simulate(), top=1000)

        for source in (store, design):  # the workers import and compile
            compare(source, 4)
        screen(100_000)
        cost(client, "compare on a store", lambda: compare(store, 60 * scale))
        cost(client, "compare on a design", lambda: compare(design, 400 * scale))
        cost(client, "screen of generated genes", lambda: screen(5e6 * scale))
        genes, replicates = 1e8 * scale, 160_000 * scale
        submission(client, f"screen of {genes:,.0f} genes", lambda: screen(genes))
        submission(client, f"{replicates:,.0f} replicates", lambda: compare(design, replicates))


if __name__ == "__main__":
    main()
