"""Checks of single settings, with messages that name the setting."""

from numbers import Integral, Real
from typing import Any

from daskdr.errors import DaskdrError


def whole(name: str, value: Any, minimum: int) -> int:
    """``value`` as an int, if it is a whole number of at least ``minimum``."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise DaskdrError(f"{name} must be a whole number, {minimum} or more, not {value!r}.")
    return int(value)


def between(name: str, value: Any, low: float, high: float = float("inf")) -> float:
    """``value`` as a float, if it is a number strictly between ``low`` and ``high``."""
    if isinstance(value, bool) or not isinstance(value, Real) or not low < float(value) < high:
        limits = f"above {low:g}" + (f" and below {high:.3g}" if high < float("inf") else "")
        raise DaskdrError(f"{name} must be a number {limits}, not {value!r}.")
    return float(value)
