"""Cohorts on disk: zarr stores, chunked along genes, with every sample in each chunk."""

import os
import re
from collections.abc import Iterable

import numpy as np
import xarray as xr

from daskdr.cohort.access import as_cohort, expression_of
from daskdr.cohort.schema import DIMS, RESERVED, gene_chunk
from daskdr.storage import create_array, open_dataset, seal, staged

Url = str | os.PathLike[str]

_FILE_NAME = re.compile(r"(?!zarr\.json$|_daskdr$|__)\w([\w.-]{0,98}\w)?", re.ASCII)
_ORIGINAL = "original_name"


def save_cohort(cohort: xr.Dataset, path: Url, *, overwrite: bool = False) -> None:
    """Store a cohort at a local path or an fsspec URL.

    The store appears whole or not at all. An existing store is only replaced with ``overwrite``,
    and anything else at the path never is.
    """
    cohort = as_cohort(cohort)
    cohort = cohort.assign(expression=(DIMS, expression_of(cohort), cohort["expression"].attrs))
    with staged(path, overwrite=overwrite) as place:
        seal_cohort(place, cohort)


def open_cohort(path: Url) -> xr.Dataset:
    """Open a stored cohort. Its expression stays on disk, as a Dask array, until it is used.

    Reading a damaged chunk raises ``DaskdrError``.
    """
    cohort = open_dataset(path, kind="cohort")
    names = {n: v.attrs.pop(_ORIGINAL) for n, v in cohort.variables.items() if _ORIGINAL in v.attrs}
    order = cohort.attrs.pop("variables", [])
    cohort = cohort.rename_vars(names)
    ordered = cohort[[*order, *(name for name in cohort.data_vars if name not in order)]]
    ordered.encoding = cohort.encoding
    return ordered


def write_expression(place: str, chunks: Iterable[np.ndarray]) -> None:
    """Stream the expression into a staged store. All chunks but the last have one shape."""
    array = None
    for chunk in chunks:
        if array is None:
            shape = (0, chunk.shape[1])
            array = create_array(place, "expression", shape, chunk.shape, chunk.dtype, DIMS)
        array.append(chunk)


def seal_cohort(place: str, cohort: xr.Dataset) -> None:
    """Write a cohort, or all of it but its streamed expression, and finish the store."""
    order = list(dict.fromkeys(["expression", *map(str, cohort.data_vars)]))
    chunks = {"gene": gene_chunk(cohort.sizes["sample"])}
    attrs = cohort.attrs | {"variables": order}
    seal(place, "cohort", attrs, _with_file_names(cohort), chunks=chunks)


def _with_file_names(cohort: xr.Dataset) -> xr.Dataset:
    """Rename the variables that cannot be folders on every system, and remember their names."""
    taken = set(RESERVED)
    unfit = []
    for name in (str(name) for name in cohort.variables if name not in (*RESERVED, *cohort.dims)):
        if name.lower() in taken or not _FILE_NAME.fullmatch(name):
            unfit.append(name)
        taken.add(name.lower())
    stems = [re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")[:80] for name in unfit]
    unique = [f"{stem}~{i + 1}" for i, stem in enumerate(stems)]
    renamed = cohort.rename_vars(dict(zip(unfit, unique, strict=True))).copy()
    for name, stored in zip(unfit, unique, strict=True):
        renamed.variables[stored].attrs[_ORIGINAL] = name
    return renamed
