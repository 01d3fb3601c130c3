"""The grid: replicates × methods × K, scheduled on Dask and gathered into a cube."""

from daskdr.grid.comparison import compare
from daskdr.grid.cube import open_cube
from daskdr.grid.study_file import run_study

__all__ = ["compare", "open_cube", "run_study"]
