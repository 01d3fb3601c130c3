"""The screeners: each turns a block of genes into a statistic for each gene."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from daskdr.errors import DaskdrError, unknown
from daskdr.functions import function_name
from daskdr.kernels.ipcw import ipcw_statistics
from daskdr.kernels.kendall import kendall_statistics
from daskdr.kernels.marginal import Timeline, variances
from daskdr.kernels.models import AFT_MODELS, MODELS, Model
from daskdr.kernels.status import Status
from daskdr.kernels.survival import Block, Flags, Floats, GeneFits, Outcome

Columns = dict[str, NDArray[Any]]  # arrays of one length, over genes
Scorer = Callable[[Block], Columns]
Function = Callable[[Floats, Floats, Flags], ArrayLike]

MAX_SAMPLES, MAX_SAMPLES_BY_PAIRS = 1_000_000, 50_000
_PAIRWISE = ("ipcw", "ipcw-rank", "kendall")
MODEL_FREE = (*_PAIRWISE, "variance")
SCREENERS = (*MODELS, "cox-score", *MODEL_FREE)
_OPTION_USERS = {
    "ties": ("cox", "cox-score"),
    "df": ("log-t",),
    "zero_time": AFT_MODELS,
    "bandwidth": ("ipcw", "ipcw-rank"),
}


@dataclass(frozen=True)
class Screener:
    """A way to score genes one at a time, with its options. ``resolve_screener`` makes one.

    Parameters
    ----------
    label
        The name of a built-in screener, or of the user's function.
    model
        The survival model, for the screeners that have one.
    bandwidth
        Of the local Kaplan–Meier estimate in ``ipcw`` and ``ipcw-rank``.
    function
        The user's function.
    """

    label: str
    model: Model | None = None
    bandwidth: float | None = None
    function: Function | None = None

    @property
    def options(self) -> list[str]:
        """The names of the options that apply to this screener."""
        built_in = self.function is None
        return [name for name, users in _OPTION_USERS.items() if built_in and self.label in users]

    def check_size(self, n_samples: int) -> None:
        """Refuse more samples than this screener can work on in reasonable time and memory."""
        limit = MAX_SAMPLES_BY_PAIRS if self.label in _PAIRWISE else MAX_SAMPLES
        if n_samples > limit:
            raise DaskdrError(
                f"The screener {self.label!r} takes up to {limit:,} samples, and this cohort has "
                f"{n_samples:,}. Select fewer; models such as cox take {MAX_SAMPLES:,}."
            )

    def cost(self, outcome: Outcome) -> int:
        """Roughly how many times longer than a plain Cox fit a gene takes."""
        if self.function is not None:
            return 16
        if self.label in _PAIRWISE:
            return 4 if self.label == "kendall" else 1 + len(outcome) // 40
        return 1 + outcome.covariates.shape[1]

    def prepare(self, outcome: Outcome) -> Scorer:
        """The function from a block of these samples to its columns.

        All screeners give ``statistic`` (NaN for an unusable gene), ``n`` and ``status``; those
        with a model add ``coef`` and ``se``. The others ignore covariates and strata.
        """
        if self.function is not None:
            return partial(_apply_function, self, outcome)
        if self.model is None:
            return partial(_model_free, self._statistic(outcome))
        if self.model.is_aft:
            from daskdr.kernels.aft import AftGenes

            return partial(_wald, AftGenes(outcome, self.model))
        from daskdr.kernels.cox import CoxGenes, CoxScoreGenes

        genes = CoxScoreGenes if self.label == "cox-score" else CoxGenes
        return partial(_wald, genes(outcome, self.model))

    def _statistic(self, outcome: Outcome) -> Callable[[Block], GeneFits]:
        if self.label == "variance":
            return variances
        timeline = Timeline.of(outcome)
        if self.label == "kendall":
            return partial(kendall_statistics, timeline)
        return partial(ipcw_statistics, timeline, self.bandwidth, self.label == "ipcw-rank")


def resolve_screener(
    spec: str | Model | Screener | Function, *, bandwidth: float | None = None, **model_options: Any
) -> Screener:
    """The screener for a name, a model, or a function ``f(X, time, event)``.

    The function takes samples × genes and gives a statistic for each gene, larger for a stronger
    association. Options that are None keep their defaults.

    >>> resolve_screener("log-t", df=6).model.df
    6.0
    """
    screener = _screener(spec)
    options = {"bandwidth": bandwidth, **model_options}
    given = {name: value for name, value in options.items() if value is not None}
    for name in given:
        if name not in screener.options:
            users = ", ".join(_OPTION_USERS[name])
            raise DaskdrError(
                f"{name} does not apply to the screener {screener.label!r}. "
                f"Leave it out, or use one of: {users}."
            )
    if screener.model is not None:
        return replace(screener, model=replace(screener.model, **given))
    if bandwidth is not None and not (isinstance(bandwidth, Real) and bandwidth > 0):
        raise DaskdrError(f"bandwidth must be positive, or inf for one curve, not {bandwidth!r}.")
    return replace(screener, **given)


def _screener(spec: str | Model | Screener | Function) -> Screener:
    if isinstance(spec, Screener):
        return spec
    if isinstance(spec, Model):
        return Screener(spec.name, spec)
    if callable(spec):
        return Screener(function_name(spec), function=spec)
    if not isinstance(spec, str) or spec not in SCREENERS:
        raise unknown("screener", spec, SCREENERS)
    return Screener(spec, None if spec in MODEL_FREE else Model(spec.removesuffix("-score")))


def _wald(fit: Callable[[Block], GeneFits], block: Block) -> Columns:
    fits = fit(block)
    z = fits.coef / fits.se
    return {"statistic": np.abs(z, out=z), **fits._asdict()}


def _model_free(score: Callable[[Block], GeneFits], block: Block) -> Columns:
    fits = score(block)
    return {"statistic": fits.coef, "n": fits.n, "status": fits.status}


def _apply_function(screener: Screener, outcome: Outcome, block: Block) -> Columns:
    """Call the user's function on copies, and only on the genes that can be used."""
    assert screener.function is not None
    columns = _model_free(variances, block)
    usable = np.flatnonzero(columns["status"] == Status.OK)
    if not len(usable):
        return columns
    genes = block[usable].astype(np.float64, copy=False).T
    try:
        values = np.asarray(
            screener.function(genes, outcome.time.copy(), outcome.event.copy()), np.float64
        )
    except Exception as error:
        raise DaskdrError(
            f"The screener {screener.label!r} raised {error!r}. It is called as "
            "f(X, time, event), with X samples × genes, and must give a number for each gene."
        ) from error
    if values.shape != usable.shape:
        raise DaskdrError(
            f"The screener {screener.label!r} gave shape {values.shape} for {len(usable)} genes. "
            "It must give one number for each column of X."
        )
    finite = np.isfinite(values)
    columns["statistic"][usable] = np.where(finite, values, np.nan)
    columns["status"][usable[~finite]] = Status.FAILED
    return columns
