"""Σ coef·(x − mean) for each sample of a cohort, in one pass over the chunks that matter."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from daskdr.cluster import compute
from daskdr.kernels.survival import Block, Flags, Floats, Indices
from daskdr.signature.alignment import ABSENT
from daskdr.storage import portable

_BATCH = 2**16  # cells converted to float64 at a time, to stay in the cache


class GeneScores(NamedTuple):
    """A gene's weight is |coef|·sd. Absent genes and missing values stand at the training mean."""

    score: Floats  # (n,)
    present: Floats  # (n,), the weight of the genes that each sample has a value for
    found: Flags  # (p,), the genes with weight that some sample has a value for
    probes: Floats  # (probes, n), as stored; NaN where absent


class _Share(NamedTuple):
    """The genes that one chunk holds."""

    rows: Indices
    coef: Floats
    mean: Floats
    sd: Floats
    probe_rows: Indices


def score_genes(
    expression: Any, rows: Indices, genes: xr.Dataset, probes: Indices, *, restandardise: bool
) -> GeneScores:
    """Apply ``genes`` (coef, mean, sd) to genes × samples, in which they stand at ``rows``."""
    coef, mean, sd = (genes[name].values for name in ("coef", "mean", "sd"))
    used = np.flatnonzero((coef != 0) & (rows != ABSENT))
    used = used[np.argsort(rows[used], kind="stable")]
    lazy = not isinstance(expression, np.ndarray)
    edges = np.cumsum([0, *expression.chunks[0]] if lazy else [0, len(expression)])
    bounds = np.searchsorted(rows[used], edges)
    probe_chunks = np.searchsorted(edges, rows[probes], side="right") - 1

    shares = {}
    for chunk in np.union1d(np.flatnonzero(np.diff(bounds)), probe_chunks[probe_chunks >= 0]):
        here, start = used[bounds[chunk] : bounds[chunk + 1]], edges[chunk]
        probe_rows = rows[probes[probe_chunks == chunk]] - start
        shares[chunk] = _Share(rows[here] - start, coef[here], mean[here], sd[here], probe_rows)
    if lazy:
        from dask import delayed

        blocks = portable(expression).to_delayed()[:, 0]
        tasks = [delayed(_score_chunk)(blocks[c], s, restandardise) for c, s in shares.items()]
        parts = compute(*tasks, label="Predicting")
    else:
        parts = tuple(_score_chunk(expression, s, restandardise) for s in shares.values())

    n = expression.shape[1]
    score, present = np.zeros(n), np.zeros(n)
    found, probe_values = np.zeros(len(coef), bool), np.full((len(probes), n), np.nan)
    for chunk, part in zip(shares, parts, strict=True):
        score += part.score
        present += part.present
        found[used[bounds[chunk] : bounds[chunk + 1]]] = part.found
        probe_values[probe_chunks == chunk] = part.probes
    return GeneScores(score, present, found, probe_values)


def _score_chunk(block: Block, share: _Share, restandardise: bool) -> GeneScores:
    score, present = np.zeros(block.shape[1]), np.zeros(block.shape[1])
    found = np.ones(len(share.rows), bool)
    weight = np.abs(share.coef) * share.sd
    for genes, values in _batches(block, share.rows):
        centred = np.subtract(values, share.mean[genes, None], dtype=np.float64)
        if restandardise:
            centred = standardise(centred) * share.sd[genes, None]
        with np.errstate(invalid="ignore"):
            sums = share.coef[genes] @ centred
        if np.isfinite(sums).all():
            present += weight[genes].sum()
        else:
            finite = np.isfinite(centred)
            sums = share.coef[genes] @ np.where(finite, centred, 0.0)
            present += weight[genes] @ finite
            found[genes] = finite.any(axis=1)
        score += sums
    probes = block[share.probe_rows].astype(np.float64)
    return GeneScores(score, present, found, np.where(np.isfinite(probes), probes, np.nan))


def _batches(block: Block, rows: Indices) -> Iterator[tuple[slice, Block]]:
    step = max(_BATCH // block.shape[1], 64)
    for start in range(0, len(rows), step):
        batch = rows[start : start + step]
        adjacent = (np.diff(batch) == 1).all()
        yield (
            slice(start, start + step),
            block[slice(batch[0], batch[-1] + 1) if adjacent else batch],
        )


def standardise(genes: Floats) -> Floats:
    """Rows at mean 0 and sd 1, as training does it. NaN where missing, and for a constant row."""
    finite = np.isfinite(genes)
    first = np.take_along_axis(genes, finite.argmax(axis=1)[:, None], axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        shifted = np.where(finite, genes - first, 0.0)  # a constant row is now exactly 0
        mean = shifted.sum(axis=1, keepdims=True) / finite.sum(axis=1, keepdims=True)
        centred = np.where(finite, shifted - mean, 0.0)
        sd = np.sqrt(np.sum(centred**2, axis=1, keepdims=True) / (genes.shape[1] - 1))
        return np.where(finite, centred / sd, np.nan)
