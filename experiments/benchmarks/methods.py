"""Each method and each second-stage model alone, then all of them on unusual shapes of data."""

import logging
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA

import daskdr
from daskdr.kernels.models import MODELS
from daskdr.methods import METHODS
from experiments.benchmarks.harness import one_core, options, row, run_python, seconds, simulate

GENE_METHODS = [name for name in METHODS if name not in ("null", "clinical")]


def split(cohort: xr.Dataset, methods: Any, replicates: int = 3, **settings: Any) -> float:
    """Milliseconds for one split of 2:1, at K from 1 to 15 with all metrics."""
    settings = {"test_size": 1 / 3, "inner_folds": 0, "replicates": replicates, **settings}
    return 1e3 * seconds(partial(daskdr.compare, cohort, methods, **settings), 2) / replicates


def each_method(p: int) -> None:
    genes, time, event = simulate(240, p)
    cohort, train = daskdr.make_cohort(genes, time, event), genes[:160].astype(float)
    peers = {"pca": PCA(15), "mipls": PLSRegression(15)}
    for name in GENE_METHODS:
        peer: tuple[Any, ...] = ()
        if name in peers:
            alone = 1e3 * seconds(partial(peers[name].fit, train, time[:160]))
            peer = ("scikit-learn, the components alone", alone)
        row(f"a split of {name}, 240 × {p:,}", split(cohort, name), "ms", *peer)
    for model in MODELS:
        row(f"a split of rmpls, {model}", split(cohort, "rmpls", model=model), "ms")


def shapes(p: int, large_n: int) -> None:
    genes, *outcome = simulate(240, p)
    holed = np.where(np.random.default_rng(0).random(genes.shape) < 0.1, np.nan, genes)
    cases = {
        "n = 30": simulate(30, p),
        "5% events": simulate(240, p, events=0.05),
        "95% events": simulate(240, p, events=0.95),
        "5 distinct times": simulate(240, p, distinct_times=5),
        "every gene prognostic": simulate(240, p, prognostic=1),
        "float64": (genes.astype(float), *outcome),
        "raw counts": (np.exp(2 * genes + 3).astype(np.int32), *outcome),
        "binary genes": ((genes > 1).astype(np.int8), *outcome),
        "10% of cells missing": (holed, *outcome),
    }
    usual = split(daskdr.make_cohort(genes, *outcome), GENE_METHODS, 1)
    for case, data in cases.items():
        cost = split(daskdr.make_cohort(*data), GENE_METHODS, 1)
        row(f"a split of all methods, {case}", cost, "ms", "the usual shape", usual, "0.33")
    tall = daskdr.make_cohort(*simulate(large_n, 200))
    row(f"a split of all methods, {large_n:,} × 200", split(tall, GENE_METHODS, 1), "ms")


def auto_beyond_memory(genes: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        store, out = Path(name, "cohort.zarr"), Path(name, "signature.zarr")
        daskdr.save_cohort(daskdr.designs.SparseAR1(n=240, p=genes).simulate(), store)
        took, memory = run_python("-m", "daskdr", "fit", store, "--out", out)
    row(f"auto fitted on {genes:,} stored genes, all cores", took, "s")
    row("its peak memory", memory, "GB", goal="under 2")


def main() -> None:
    given = options()
    logging.getLogger("daskdr").setLevel("ERROR")
    if given.large:
        auto_beyond_memory(100_000 if given.quick else 5_000_000)
        return
    with one_core():
        each_method(300 if given.quick else 10_000)
        shapes(*((100, 300) if given.quick else (5000, 5000)))


if __name__ == "__main__":
    main()
