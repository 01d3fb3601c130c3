"""Opening, summarising and reporting a cube of the full simulation's shape, and a huge screen.

``--large`` uses 5,000 replicates (4 GB of disk) and 10 million genes. ``--cube PATH`` measures a
real cube in place of the stand-in, which is one real replicate times noise, in as many chunks.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import dask.array as da
import numpy as np
import xarray as xr

import daskdr
from daskdr.designs import NguyenRojo, SparseAR1
from daskdr.storage import write_dataset
from experiments.benchmarks.harness import options, row, run_python, seconds

METHODS = ["pca", "univ", "spcr", "cpcr", "mipls", "rwpls", "mpls", "rmipls", "rrwpls", "rmpls"]
GENES = [100, 300, 500, 800, 1000, 1200, 1400, 1600]
LAWS = ["exponential", "lognormal", "log-t", "lognormal-mixture"]
CHUNKS = {"p": 1, "errors": 1, "replicate": 40}  # as the full simulation is stored


def stand_in(genes: list[int], replicates: int) -> xr.Dataset:
    """A lazy cube with the dimensions, metrics and failed cells of the simulation."""
    real = daskdr.compare(
        NguyenRojo(p=genes, errors=LAWS),
        METHODS,
        k=range(1, 16),
        replicates=1,
        folds=2,
        inner_folds=0,
        protocol="reduce-first",
    ).compute()
    rng, variables = da.random.default_rng(0), {}
    for name, one in real.data_vars.items():
        sizes = {**one.sizes, "replicate": replicates}
        shape, chunks = list(sizes.values()), tuple(CHUNKS.get(str(dim), -1) for dim in sizes)
        if one.dtype.kind == "f":
            noise = rng.uniform(0.8, 1.2, shape, chunks=chunks)
        else:
            noise = da.ones(shape, dtype=one.dtype, chunks=chunks)
        variables[name] = one.dims, noise * da.from_array(one.values, chunks), one.attrs
    coords = real.drop_vars("replicate").coords
    return xr.Dataset(variables, coords, real.attrs).assign_coords(replicate=np.arange(replicates))


def measure_cube(path: Path, page: Path) -> None:
    cube = daskdr.open_cube(path)
    shape = " × ".join(str(size) for size in cube["status"].shape)
    row(f"Open a cube of {shape}", seconds(lambda: daskdr.open_cube(path)), "s", goal="1 s")
    row("Summary of one metric", seconds(lambda: cube.dr.summary("fit_error")), "s", goal="3 s")
    query = ("query", path, "--metrics", "fit_error", "--format", "csv")
    elapsed, memory = run_python("-m", "daskdr", *query)
    row("The same by `daskdr query`", elapsed, "s")
    row("Its peak memory", memory, "GB", goal="1 GB")
    measure_report("the cube", path, page)


def measure_report(what: str, path: Path, page: Path) -> None:
    elapsed, memory = run_python("-m", "daskdr", "report", path, "--out", page, "--overwrite")
    row(f"Report of {what}", page.stat().st_size / 1e6, "MB", goal="10 MB")
    row("Writing it by `daskdr report`", elapsed, "s")
    row("Its peak memory", memory, "GB")


def main() -> None:
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--cube", type=Path)
    own, sys.argv[1:] = parser.parse_known_args()
    size = options()
    replicates = 5000 if size.large else 4 if size.quick else 80
    genes = 10_000_000 if size.large else 2_000 if size.quick else 200_000
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if own.cube is None:
            cube = stand_in(GENES[:2] if size.quick else GENES, replicates)
            chunks = CHUNKS | {"replicate": min(replicates, CHUNKS["replicate"])}
            write_dataset(cube, folder / "cube.zarr", kind="cube", chunks=chunks)
        measure_cube(own.cube or folder / "cube.zarr", folder / "cube.html")
        screen = daskdr.screen(SparseAR1(n=60, p=genes).simulate(), "cox")
        write_dataset(screen, folder / "screen.zarr", kind="screen")
        del screen
        measure_report(f"a screen of {genes:,} genes", folder / "screen.zarr", folder / "g.html")


if __name__ == "__main__":
    main()
