"""Reading a cohort, whatever selection or transposition it has been through."""

import os
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from daskdr.cohort.labels import Texts, labels
from daskdr.cohort.schema import DIMS, NUMBERED_IN, gene_chunk
from daskdr.errors import DaskdrError

CohortLike = xr.Dataset | str | os.PathLike[str]

_EAGER_IDS = 50_000
_DEFAULT_IDS = "default_gene_ids"  # starts the name of their Dask array, until anything changes it


def as_cohort(cohort: CohortLike) -> xr.Dataset:
    """A checked cohort with ``expression(gene, sample)``, from a Dataset or a store's path."""
    if isinstance(cohort, str | os.PathLike):
        from daskdr.cohort.store import open_cohort

        return open_cohort(cohort)
    if not isinstance(cohort, xr.Dataset) or "expression" not in cohort:
        kind = cohort.attrs.get("daskdr_kind") if isinstance(cohort, xr.Dataset) else None
        raise DaskdrError(
            f"Expected a cohort, with the variable 'expression', but got a "
            f"{kind or type(cohort).__name__}. Make one with daskdr.make_cohort or daskdr.ingest, "
            "or give the path of a stored one."
        )
    cohort = _restore_dims(cohort)
    expression = cohort.variables["expression"]
    if set(expression.dims) != set(DIMS) or expression.dtype.kind not in "biuf":
        raise DaskdrError(
            "A cohort's expression must be numbers over gene and sample, but this one is "
            f"{expression.dtype} over {expression.dims}. Make it with daskdr.make_cohort."
        )
    for dim in DIMS:
        if not cohort.sizes[dim]:
            raise DaskdrError(f"The cohort has no {dim}s. Check the selection that made it.")
    if expression.dims != DIMS:
        cohort = cohort.transpose(*DIMS, ...)
    if "gene_id" not in cohort.variables:
        if "gene" in cohort.coords:
            return cohort.assign_coords(gene_id=("gene", labels(cohort["gene"].values)))
        return cohort.assign_coords(gene_id=default_gene_ids(expression_of(cohort)))
    return cohort


def _restore_dims(cohort: xr.Dataset) -> xr.Dataset:
    """Undo what a scalar selection, ``where`` or ``swap_dims`` does to the dimensions."""
    if "sample" not in cohort.dims and "sample" in cohort.coords:
        cohort = cohort.expand_dims("sample")
    if "gene_id" in cohort.dims:
        cohort = cohort.rename_dims(gene_id="gene").drop_indexes("gene_id", errors="ignore")
    if "gene" not in cohort.dims and "gene_id" in cohort.variables:
        single = {n: cohort.variables[n] for n in ("expression", "gene_id")}
        cohort = cohort.drop_vars(single).assign(
            {name: variable.set_dims(("gene", *variable.dims)) for name, variable in single.items()}
        )
    if "time" in cohort and "gene" in cohort["time"].dims and cohort.sizes["gene"]:
        spread = [n for n, v in cohort.items() if n != "expression" and set(v.dims) == set(DIMS)]
        cohort = cohort.assign({name: cohort.variables[name].isel(gene=0) for name in spread})
    return cohort


def expression_of(cohort: xr.Dataset) -> Any:
    """Genes × samples, as a NumPy array or as a Dask array with whole samples in each chunk."""
    variable = cohort.variables["expression"]
    values = variable.data if variable.dims == DIMS else variable.data.T
    if values.dtype == bool:
        values = values.view(np.uint8)
    if variable.chunks is None or values.numblocks[1] == 1:
        return values
    return values.rechunk((min(values.chunksize[0], gene_chunk(values.shape[1])), -1))


def gene_ids(cohort: xr.Dataset, positions: ArrayLike) -> Texts:
    """The ids of the genes at some positions. Only the chunks that hold them are read."""
    ids = cohort.variables["gene_id"]
    positions = np.asarray(positions, np.int64)
    if ids.chunks is None:
        return ids.values[positions].astype(object)
    if not positions.size or ids.data.name.startswith(_DEFAULT_IDS):
        return _numbered(positions % ids.size)
    from daskdr.storage import fetch, stored_array

    stored = stored_array(ids.data)
    if stored is not None and stored.dtype == object and not stored.resumable:
        return stored.strings_at(positions % ids.size)
    wanted, order = np.unique(positions % ids.size, return_inverse=True)
    (found,) = fetch(ids.data[wanted], label="Reading gene ids")
    return found.astype(object)[order]


def default_gene_ids(expression: Any) -> xr.Variable:
    """``gene_0``, ``gene_1`` and so on. Many of them are only made when they are read."""
    n_genes, n_samples = expression.shape
    attrs = {NUMBERED_IN: f"{n_genes:,} unnamed genes"}
    if n_genes <= _EAGER_IDS:
        return xr.Variable("gene", _numbered(np.arange(n_genes)), attrs)
    import dask.array as da

    chunks = expression.chunks[:1] if isinstance(expression, da.Array) else gene_chunk(n_samples)
    positions = da.arange(n_genes, chunks=chunks)
    ids = positions.map_blocks(_numbered, token=_DEFAULT_IDS, meta=np.empty(0, object))
    return xr.Variable("gene", ids, attrs)


def _numbered(positions: np.ndarray) -> Texts:
    return np.array([f"gene_{position}" for position in positions.tolist()], dtype=object)
