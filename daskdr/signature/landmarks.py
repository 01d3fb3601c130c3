"""What a signature remembers of its training data, to know them again and to notice another scale.

It works from the probes: the few genes with the most weight. A signature is meant to be published,
so it keeps no sample's id, only hashes, and sums of probes in place of their values.
"""

import numpy as np
import pandas as pd
import xarray as xr

from daskdr.kernels.survival import Flags, Floats, Indices, Outcome

_PROBES = 128
_SUMS = 32
_SAME = 0.03  # in standard deviations: more than storing values with two decimals changes them
_FEWEST_SUMS = 4
_FEWEST_IDS = 3
FEWEST_FOR_SPREAD = 10  # samples


def choose_probes(weight: Floats, sd: Floats) -> Indices:
    """The positions of the heaviest genes that vary, followed by the first of the others."""
    heavy = np.flatnonzero(weight)
    if len(heavy) > _PROBES:
        heavy = heavy[np.argpartition(-weight[heavy], _PROBES)[:_PROBES]]
    spare = np.flatnonzero((weight == 0) & (sd > 0))[: _PROBES - len(heavy)]
    return np.concatenate([np.sort(heavy), spare])


def remember(probes: Floats, sample_ids: np.ndarray, outcome: Outcome) -> dict[str, xr.Variable]:
    """The variables to keep, from the training samples' standardised probes (probes × samples)."""
    keys, digests = _hashes(sample_ids, outcome)
    order = np.argsort(keys)
    return {
        "trained_key": xr.Variable("trained", keys[order]),
        "trained_digest": xr.Variable("trained", digests[order]),
        "trained_sums": xr.Variable(("trained", "sum"), _sums(probes)[order].astype(np.float32)),
    }


def same_values(kept: xr.Dataset, probes: Floats) -> Flags:
    """Which samples have the standardised probes of a training sample."""
    from scipy.spatial import KDTree

    theirs = _sums(np.nan_to_num(probes))
    usable = np.isfinite(_sums(np.fmax.reduce(probes, axis=1, keepdims=True))[0])
    if usable.sum() < _FEWEST_SUMS:
        return np.zeros(len(theirs), bool)
    ours = kept["trained_sums"].values[:, usable]
    theirs, tree = theirs[:, usable], KDTree(ours)

    def near(points: Floats, neighbour: int) -> Flags:
        distance, _ = tree.query(points, [neighbour], p=np.inf, distance_upper_bound=_SAME)
        return np.isfinite(distance[:, 0])

    # With discrete genes, different patients may have the same values, the usual ones above all.
    distinctive = near(ours, 2).sum() <= max(2, 0.02 * len(ours))
    unusual = np.abs(theirs - np.median(ours, axis=0)) > _SAME
    return near(theirs, 1) & distinctive & (unusual.sum(axis=1) >= _FEWEST_SUMS - 1)


def same_ids(kept: xr.Dataset, sample_ids: np.ndarray, outcome: Outcome) -> Flags:
    """Which samples have the id and the outcome of a training sample.

    Unrelated cohorts share ids such as ``sample_1``, so most shared ids must agree in outcome.
    """
    keys, digests = _hashes(sample_ids, outcome)
    rows = pd.Index(kept["trained_key"].values).get_indexer(keys)
    same = (rows >= 0) & (kept["trained_digest"].values[rows] == digests)
    return same & (same.sum() >= max(_FEWEST_IDS, np.count_nonzero(rows >= 0) / 2))


def scale_difference(probes: Floats, scores: Floats) -> str | None:
    """How samples plainly differ from the training data, if they do.

    Both arguments are in training standard deviations from the training mean. The limits widen
    for few samples, so that one unusual patient, or a selected group, passes.
    """
    n = len(scores)
    genes = np.ma.masked_invalid(probes[np.isfinite(probes).any(axis=1)])
    if not len(genes):
        return None
    limit = 2 + 3 / np.sqrt(n)
    if (shift := np.median(np.abs(genes.mean(axis=1).data))) > limit:
        return f"its genes lie {shift:.3g} standard deviations from their training means"
    if n >= FEWEST_FOR_SPREAD:
        limit_ratio = np.exp(0.4 + 2 / np.sqrt(n))
        variances = genes.var(axis=1).data
        # Rare carriers make a few genes' variances huge, and most of them 0.
        wide, narrow = np.sqrt(np.median(variances)), np.sqrt(np.mean(variances))
        if wide > limit_ratio or narrow < 1 / limit_ratio:
            ratio = wide if wide > limit_ratio else narrow
            return f"its genes spread {ratio:.3g} times as widely as in training"
    if (shift := abs(np.median(scores))) > limit:
        return f"its gene scores lie {shift:.3g} standard deviations from those of training"
    return None


def _sums(probes: Floats) -> Floats:
    """Samples × sums of neighbouring probes."""
    size = max(-(-len(probes) // _SUMS), 1)
    return np.add.reduceat(probes, np.arange(0, len(probes), size)).T


def _hashes(sample_ids: np.ndarray, outcome: Outcome) -> tuple[np.ndarray, np.ndarray]:
    """A key for each id, and four bits of a hash of its outcome."""
    keys = pd.util.hash_array(sample_ids.astype(str).astype(object))
    signed = np.where(outcome.event, outcome.time, -outcome.time).astype(np.float32)
    return keys, ((pd.util.hash_array(signed) ^ keys) % 16).astype(np.uint8)
