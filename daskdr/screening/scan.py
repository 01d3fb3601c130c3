"""One pass of a screen over the genes: what a block gives, and how blocks combine."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from daskdr.kernels.status import Status
from daskdr.kernels.survival import Block, Indices, Outcome
from daskdr.screening.ranking import best, histogram
from daskdr.screening.resampling import permute, subsample_leaders
from daskdr.screening.screeners import Columns, Screener

NAMED_GENES = 20  # of those without a finite estimate


class Summary(NamedTuple):
    """What is kept of a run of genes."""

    genes: Columns  # the screener's columns and ``position``, in the order of the genes
    totals: Columns  # everything else


@dataclass(frozen=True, eq=False)
class Scan:
    """The work to do on each block of genes. It is small, and goes to the workers."""

    screener: Screener
    outcome: Outcome
    samples: Indices  # the columns of a block that ``outcome`` describes
    keep: int | None = None  # only this many of the best genes
    permutations: int = 0
    subsamples: int = 0
    list_size: int = 0
    seed: int = 0

    @property
    def repeats(self) -> int:
        """How many times each gene is scored."""
        return 1 + self.permutations + self.subsamples

    @property
    def cost(self) -> int:
        """Roughly how many plain Cox screens this is worth, for sizing tasks."""
        return self.repeats * self.screener.cost(self.outcome)

    def copies_blocks(self, n_samples: int) -> bool:
        """Whether scoring a block of this many samples takes memory in proportion to its size."""
        selects = n_samples > len(self.samples)
        return selects or self.repeats > 1 or self.screener.function is not None

    def summarise(self, blocks: Iterable[tuple[int, Block]]) -> Summary:
        """Score successive blocks, each given with the position of its first gene."""
        score, parts = self.screener.prepare(self.outcome), []
        for start, block in blocks:
            if block.shape[1] > len(self.samples):
                block = block[:, self.samples]
            genes = {**score(block), "position": np.arange(start, start + len(block))}
            totals = self._tally(genes) | self._resample(block, genes)
            if not self.keep:
                del genes["position"]  # not worth sending: ``conclude`` counts them again
            parts.append(Summary(self._best(genes), totals))
            del block  # before the next one is read
        return self.merge(parts)

    def _tally(self, genes: Columns) -> Columns:
        """What must be known of all the genes, even of those that are not kept."""
        unusable = np.flatnonzero(genes["status"])
        reasons, positions = genes["status"][unusable], genes["position"][unusable]
        totals = {
            "statuses": np.bincount(reasons, minlength=len(Status)),
            "unbounded": positions[reasons == Status.NO_FINITE_ESTIMATE][:NAMED_GENES],
        }
        totals["statuses"][Status.OK] = len(genes["status"]) - len(unusable)
        if self.keep and self.screener.model:
            totals["histogram"] = histogram(genes["statistic"])
        return totals

    def _resample(self, block: Block, genes: Columns) -> Columns:
        totals = {}
        if self.permutations:
            genes["reached"], totals["null_largest"] = permute(
                self.screener, self.outcome, block, genes, self.permutations, self.seed
            )
        if self.subsamples:
            leaders, totals["leader_statistics"] = subsample_leaders(
                self.screener, self.outcome, block, self.subsamples, self.list_size, self.seed
            )
            totals["leaders"] = genes["position"][leaders]
        return totals

    def merge(self, parts: Sequence[Summary]) -> Summary:
        """The summary of successive runs of genes."""
        if len(parts) == 1:
            return parts[0]
        each = {name: [part.totals[name] for part in parts] for name in parts[0].totals}
        totals = {
            "statuses": np.sum(each["statuses"], axis=0),
            "unbounded": np.concatenate(each["unbounded"])[:NAMED_GENES],
        }
        if "histogram" in each:
            totals["histogram"] = np.sum(each["histogram"], axis=0)
        if self.permutations:
            totals["null_largest"] = np.max(each["null_largest"], axis=0)
        if self.subsamples:
            order = np.argsort(-np.hstack(each["leader_statistics"]), kind="stable")
            for name in ("leaders", "leader_statistics"):
                totals[name] = np.take_along_axis(
                    np.hstack(each[name]), order[:, : self.list_size], axis=1
                )
        return Summary(self._best(stack([part.genes for part in parts])), totals)

    def conclude(self, parts: Sequence[Summary]) -> Summary:
        """The summary of the whole cohort, from its successive parts."""
        genes, totals = self.merge(parts)
        return Summary({"position": np.arange(len(genes["status"])), **genes}, totals)

    def _best(self, genes: Columns) -> Columns:
        return rows(genes, np.sort(best(genes["statistic"], self.keep))) if self.keep else genes


def rows(columns: Columns, chosen: Indices) -> Columns:
    """Some of the genes."""
    return {name: values[chosen] for name, values in columns.items()}


def stack(parts: Sequence[Columns]) -> Columns:
    """The genes of all the parts."""
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
