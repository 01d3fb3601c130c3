"""Accelerated failure time models: log T = μ + x'β + σu, for six laws of the error u."""

from daskdr.kernels.aft.times import aft_median, aft_survival, log_times

__all__ = ["aft_median", "aft_survival", "log_times"]
