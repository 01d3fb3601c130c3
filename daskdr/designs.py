"""Simulation designs: give one to ``compare`` in place of a cohort, or call its ``simulate``."""

from daskdr.grid.bair_tibshirani import BairTibshirani
from daskdr.grid.design import Design
from daskdr.grid.nguyen_rojo import NguyenRojo
from daskdr.grid.sparse_ar1 import SparseAR1

__all__ = ["BairTibshirani", "Design", "NguyenRojo", "SparseAR1"]
