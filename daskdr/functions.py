"""Users' own functions: what to call them, and whether they have changed since a stored run."""

from functools import partial
from types import CodeType
from typing import Any

from dask.base import tokenize


def function_name(function: Any) -> str:
    """The name of a function, of the function in a ``partial``, or of a callable object's class."""
    if isinstance(function, partial):
        return function_name(function.func)
    return getattr(function, "__name__", type(function).__name__)


def function_digest(function: Any) -> str:
    """A digest of the code and of the values bound to it, wherever in a script it stands."""
    return tokenize(_content(function))[:12]


def _content(value: Any, depth: int = 0) -> Any:
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, [_content(part, depth) for part in value.co_consts]
    if not callable(value):
        return value
    if depth > 3 or isinstance(value, type):  # a function may be in its own closure
        return function_name(value)
    if isinstance(value, partial):
        return _content(value.func, depth + 1), value.args, value.keywords
    if hasattr(value, "__code__"):
        bound = [cell.cell_contents for cell in value.__closure__ or ()]
        parts = [value.__code__, value.__defaults__, value.__kwdefaults__, *bound]
    else:
        state = getattr(value, "__dict__", {})
        parts = [getattr(value.__call__, "__code__", None), *state.values()]
    return [_content(part, depth + 1) for part in parts]
