"""Kaplan–Meier curves of survival and of censoring. At a tied time, events come first."""

from typing import NamedTuple

import numpy as np

from daskdr.kernels.survival import Flags, Floats


class StepCurve(NamedTuple):
    """A curve that starts at 1 and takes ``values[i]`` from ``times[i]`` on."""

    times: Floats
    values: Floats

    def at(self, time: Floats) -> Floats:
        """The curve at these times."""
        return np.append(1.0, self.values)[np.searchsorted(self.times, time, side="right")]

    def before(self, time: Floats) -> Floats:
        """The curve just before these times."""
        return np.append(1.0, self.values)[np.searchsorted(self.times, time, side="left")]


def _tally(time: Floats, event: Flags) -> tuple[Floats, Floats, Floats, Floats]:
    """Distinct times, and at each the numbers at risk, dying and censored."""
    times, group, leaving = np.unique(time, return_inverse=True, return_counts=True)
    deaths = np.bincount(group, weights=event).astype(np.float64)
    return times, np.cumsum(leaving[::-1])[::-1].astype(np.float64), deaths, leaving - deaths


def survival_curve(time: Floats, event: Flags) -> StepCurve:
    """S, the chance of outliving each time."""
    times, at_risk, deaths, _ = _tally(time, event)
    return StepCurve(times, np.cumprod(1 - deaths / at_risk))


def censoring_curve(time: Floats, event: Flags) -> StepCurve:
    """G, the chance of being still uncensored after each time."""
    times, at_risk, deaths, censored = _tally(time, event)
    return StepCurve(times, np.cumprod(1 - censored / np.maximum(at_risk - deaths, 1)))
