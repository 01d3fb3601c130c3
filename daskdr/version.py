"""The version of daskdr, and of the packages that its numbers depend on."""

from functools import cache

__version__ = "0.1.0"


@cache
def versions() -> dict[str, str]:
    """Versions to record with a result."""
    from importlib.metadata import version

    packages = ("dask", "numba", "numpy", "PyWavelets", "scipy", "xarray", "zarr")
    return {"daskdr": __version__, **{package: version(package) for package in packages}}
