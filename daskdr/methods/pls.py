"""The PLS reducers. Each regresses on its own stand-in for the censored time."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from daskdr.kernels.ranks import mid_ranks
from daskdr.kernels.survival import Floats, Outcome
from daskdr.methods.base import Components, Method
from daskdr.methods.part import Part, Steps
from daskdr.methods.responses import deviance_residuals, imputed_times, reweighted_times
from daskdr.methods.space import Ranks, Space, Standard
from daskdr.screening import resolve_screener


@dataclass(frozen=True, kw_only=True)
class PLS(Method):
    """Single-response PLS with orthogonal scores."""

    genes: ClassVar[Standard] = Standard()

    def response(self, part: Part, space: Space) -> Floats:
        """One number for each training sample."""
        raise NotImplementedError

    def learn(self, part: Part, ks: tuple[int, ...]) -> Steps[Components]:
        space = yield from part.ask(self.genes)
        return Components.along(self.genes, space, space.pls(self.response(part, space), ks[-1]))


def _pseudo_response(part: Part, space: Space, time: Floats) -> Floats:
    """The eigenvectors, each times the slope of the survival model fitted on it alone."""
    vectors = space.spectrum[1]
    fit = resolve_screener(part.model).prepare(Outcome.plain(time, part.outcome.event))
    return np.nan_to_num(fit(vectors)["coef"]) @ vectors


def _as_modelled(part: Part) -> Outcome:
    """Under a log-time model, a death at time 0 is not 0: reweighted, it would look censored."""
    if not part.model.is_aft:
        return part.outcome
    from daskdr.kernels.aft.times import positive_times

    return replace(part.outcome, time=positive_times(part.outcome.time, part.model.zero_time))


class MIPLS(PLS):
    """PLS on mean-imputed times (Datta et al. 2007)."""

    name = "mipls"

    def response(self, part: Part, space: Space) -> Floats:
        return imputed_times(part.outcome)


class RWPLS(PLS):
    """PLS on times weighted by the inverse chance of being uncensored (Datta et al. 2007)."""

    name = "rwpls"

    def response(self, part: Part, space: Space) -> Floats:
        return reweighted_times(_as_modelled(part))


class MPLS(PLS):
    """Modified PLS (Nguyen and Rocke 2004)."""

    name = "mpls"

    def response(self, part: Part, space: Space) -> Floats:
        return _pseudo_response(part, space, part.outcome.time)


class RMIPLS(PLS):
    """``mipls`` on the ranks of the genes and of the response (Nguyen and Rojo 2009)."""

    name, genes = "rmipls", Ranks()

    def response(self, part: Part, space: Space) -> Floats:
        return mid_ranks(imputed_times(part.outcome))


class RRWPLS(PLS):
    """``rwpls`` on the ranks of the genes and of the response (Nguyen and Rojo 2009)."""

    name, genes = "rrwpls", Ranks()

    def response(self, part: Part, space: Space) -> Floats:
        return mid_ranks(reweighted_times(_as_modelled(part)))


class RMPLS(PLS):
    """``mpls`` on the ranks of the genes and of the times (Nguyen and Rojo 2009)."""

    name, genes = "rmpls", Ranks()

    def response(self, part: Part, space: Space) -> Floats:
        return _pseudo_response(part, space, mid_ranks(part.outcome.time))


class DRPLS(PLS):
    """PLS on the deviance residuals of the Cox model without predictors."""

    name = "drpls"

    def response(self, part: Part, space: Space) -> Floats:
        return deviance_residuals(part.outcome, part.model.ties)
