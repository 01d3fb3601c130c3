"""How every kernel is compiled and cached."""

import hashlib
import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
import platformdirs
from numba.core.caching import UserWideCacheLocator

F = TypeVar("F", bound=Callable[..., Any])

# Full ``fastmath`` would make ``isnan`` false.
FASTMATH = {"contract", "nsz"}
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": FASTMATH, "no_cfunc_wrapper": True}
_KERNELS = Path(__file__).parent
_IMPORT = re.compile(r"^from daskdr\.kernels\.([\w.]+) import", re.MULTILINE)


@cache
def _source_key(path: Path) -> str:
    """A hash of a module and of the kernel modules that it imports names from."""
    source = path.read_text(encoding="utf-8")
    digest = hashlib.sha256(source.encode())
    for name in _IMPORT.findall(source):
        module = _KERNELS.joinpath(*name.split("."))
        file = module / "__init__.py" if module.is_dir() else module.with_suffix(".py")
        digest.update(_source_key(file).encode())
    return digest.hexdigest()[:16]


class SourceKeyedCache(UserWideCacheLocator):
    """Keeps compiled code in the user's cache folder, under a hash of its source.

    Numba's own choice fails in a read-only install, and serves a stale caller after a helper in
    another file has changed.
    """

    def __init__(self, py_func: Callable[..., Any], py_file: str) -> None:
        super().__init__(py_func, py_file)
        root = os.environ.get("DASKDR_CACHE_DIR") or platformdirs.user_cache_dir("daskdr")
        key = f"{Path(py_file).stem}-{_source_key(Path(py_file))}"
        self._cache_path = os.path.join(root, "kernels", numba.__version__, key)


def kernel(function: F) -> F:
    """Compile a function on first use, free of the GIL, and keep it on disk where possible."""
    compiled = numba.njit(**_OPTIONS)(function)
    locators = numba.config.CACHE_LOCATOR_CLASSES
    numba.config.CACHE_LOCATOR_CLASSES = f"{__name__}.{SourceKeyedCache.__name__}"
    try:
        compiled.enable_caching()
    except RuntimeError:  # no folder is writable: compile in each process
        pass
    finally:
        numba.config.CACHE_LOCATOR_CLASSES = locators
    return compiled


def helper(function: F) -> F:
    """Compile a function that only kernels call. It may take and return ``Lanes``."""
    return numba.njit(**_OPTIONS, no_cpython_wrapper=True)(function)


def inline(function: F) -> F:
    """A helper that is always inlined, for the body of a hot loop."""
    return numba.njit(**_OPTIONS, no_cpython_wrapper=True, forceinline=True)(function)
