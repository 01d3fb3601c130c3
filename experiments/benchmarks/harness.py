"""What all benchmarks share: their options, their data, the clock and the table that they print."""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask
import numpy as np
from numpy.typing import DTypeLike, NDArray
from threadpoolctl import threadpool_limits

# A child's peak memory starts from its parent's, so a small process stands between them.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def options() -> argparse.Namespace:
    """The options of every benchmark."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--quick", action="store_true", help="tiny inputs, to check that it runs")
    parser.add_argument("--large", action="store_true", help="the runs that take minutes and GB")
    parser.add_argument(
        "--avx2", action="store_true", help="for the whole suite: screens built without AVX-512"
    )
    parser.add_argument(
        "--data",
        type=Path,
        default=os.environ.get("DASKDR_TEST_DATA", Path(__file__).parents[3] / "shared" / "data"),
        help="the folder of public data",
    )
    return parser.parse_args()


def simulate(
    n: int = 240,
    p: int = 10_000,
    *,
    events: float = 0.6,
    prognostic: float = 0.1,
    distinct_times: int = 100,
    dtype: DTypeLike = np.float32,
    seed: int = 0,
) -> tuple[NDArray[Any], NDArray[np.float64], NDArray[np.bool_]]:
    """Samples × genes, tied times and events. A share of the genes, at random, follows the risk."""
    rng = np.random.default_rng(seed)
    risk = rng.standard_normal(n)
    genes = rng.standard_normal((n, p), dtype=np.float32)
    chosen = np.flatnonzero(rng.random(p) < prognostic)
    genes[:, chosen] += np.outer(risk, rng.uniform(0.3, 0.8, len(chosen)))
    death = rng.exponential(np.exp(-risk))
    censoring = rng.exponential(size=n)
    censoring *= np.quantile(death / censoring, events)
    observed = np.minimum(death, censoring)
    steps = np.quantile(observed, np.linspace(0, 1, distinct_times + 1)[1:])
    return genes.astype(dtype), steps[np.searchsorted(steps, observed)], death <= censoring


@contextmanager
def one_core() -> Iterator[None]:
    """No Dask threads and no BLAS threads."""
    with dask.config.set(scheduler="synchronous"), threadpool_limits(1):
        yield


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The best wall time of several runs; the first also compiles.

    With ``BENCHMARK_CLOCK=cpu`` it is CPU time, for tuning on a busy machine.
    """
    clock = time.process_time if os.environ.get("BENCHMARK_CLOCK") == "cpu" else time.perf_counter
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def run_python(*arguments: str | Path) -> tuple[float, float]:
    """Run Python in a new process. Gives its seconds, and the peak GB of it or of a child."""
    command = [sys.executable, "-S", "-c", _LAUNCHER, sys.executable, *map(str, arguments)]
    elapsed, kilobytes = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.split()
    return float(elapsed), int(kilobytes) * 1024 / 1e9


def row(
    case: str, ours: float, unit: str, peer: str = "", theirs: float | None = None, goal: str = ""
) -> None:
    """Print one line of a Markdown table: case, ours, peer, its cost, its cost over ours, goal."""
    versus = f"{theirs:.3g} {unit} | {theirs / ours:.3g}" if theirs is not None else " | "
    print(f"| {case} | {ours:.3g} {unit} | {peer} | {versus} | {goal} |", flush=True)
