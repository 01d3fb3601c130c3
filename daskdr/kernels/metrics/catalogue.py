"""The metrics: their names, their direction and what each needs."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np

from daskdr.kernels.survival import Floats


class Metric(NamedTuple):
    """What there is to know about a metric, short of computing it."""

    title: str
    better: Literal["higher", "lower", "one"]
    needs: Literal["aft", "truth"] | None = None  # a log-time model, or a design's true effects


METRICS = {
    "c_index": Metric("Harrell's C", "higher"),
    "uno_c": Metric("Uno's C", "higher"),
    "ibs": Metric("Integrated Brier score", "lower"),
    "slope": Metric("Calibration slope", "one"),
    "lr": Metric("Likelihood ratio", "higher"),
    "r2": Metric("Cox–Snell R²", "higher"),
    "cpe": Metric("Concordance probability", "higher"),
    "fit_error": Metric("Fit error", "lower", "aft"),
    "mse_beta": Metric("Squared error of the coefficients", "lower", "truth"),
    "mse_fit": Metric("In-sample fit error", "lower", "truth"),
}


def needs_curves(metrics: Iterable[str]) -> bool:
    """Whether one of these metrics judges predicted times, and not just the risk scores."""
    return not {"ibs", "fit_error"}.isdisjoint(metrics)


def default_horizon(time: Floats) -> float:
    """The 90th percentile of the observed times, or the last of them if that is 0.

    >>> default_horizon(np.arange(11.0))
    9.0
    """
    return float(np.quantile(time, 0.9) or time.max())
