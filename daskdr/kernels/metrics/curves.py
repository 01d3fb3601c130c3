"""From the risk scores of F fitted models to survival probabilities and median times."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from daskdr.kernels.models import Model
from daskdr.kernels.survival import Floats, Indices, Outcome

_LARGEST_LOG = 700.0


@dataclass(frozen=True, eq=False)
class CoxCurves:
    """S(t) = exp(−H(t)·exp(risk)), with H a step function that stays flat after its last time."""

    times: Floats  # (T,), ascending
    cumulative_hazard: Floats  # (T, F), at risk 0

    def take(self, models: Indices | slice) -> Self:
        """The curves of some of the models."""
        return replace(self, cumulative_hazard=self.cumulative_hazard[:, models])

    def survival(self, risks: Floats, times: Floats) -> Floats:
        """The chance of outliving each time: (F, n, T) from risks (F, n)."""
        from daskdr.kernels.metrics.hazards import proportional_survival

        steps = np.searchsorted(self.times, times, side="right")
        hazards = np.where(steps > 0, self.cumulative_hazard[steps - 1].T, 0.0)
        return proportional_survival(np.exp(np.clip(risks, -_LARGEST_LOG, _LARGEST_LOG)), hazards)

    def median(self, risks: Floats) -> Floats:
        """The first time with S ≤ ½, (F, n); infinite where the curve never falls that far."""
        needed = np.log(2) * np.exp(np.minimum(-risks, _LARGEST_LOG))
        steps = list(map(np.searchsorted, self.cumulative_hazard.T, needed))
        return np.where(np.isnan(risks), np.nan, np.append(self.times, np.inf)[np.array(steps)])


@dataclass(frozen=True, eq=False)
class AftCurves:
    """log T = intercept − risk + scale·u, with u from the model's error law."""

    model: Model
    intercept: Floats  # (F,)
    scale: Floats  # (F,)
    train_time: Floats | None = None  # decides what a test time of 0 becomes

    def take(self, models: Indices | slice) -> Self:
        """The curves of some of the models."""
        return replace(self, intercept=self.intercept[models], scale=self.scale[models])

    def location(self, risks: Floats) -> Floats:
        """The predicted log time, before the error: (F, n)."""
        return self.intercept[:, None] - risks

    def survival(self, risks: Floats, times: Floats) -> Floats:
        """The chance of outliving each time: (F, n, T) from risks (F, n)."""
        from daskdr.kernels.aft import aft_survival

        scale = self.scale[:, None]
        log_time = np.log(np.where(times > 0, times, 1.0))
        errors = (log_time / scale)[:, None, :] - (self.location(risks) / scale)[:, :, None]
        survival = aft_survival(self.model, errors)
        survival[:, :, times <= 0] = np.where(np.isnan(risks), np.nan, 1.0)[:, :, None]
        return survival

    def median(self, risks: Floats) -> Floats:
        """The time with S = ½: (F, n)."""
        from daskdr.kernels.aft import aft_median

        with np.errstate(over="ignore"):
            return np.exp(self.location(risks) + self.scale[:, None] * aft_median(self.model))


Curves = CoxCurves | AftCurves


def make_curves(
    model: Model, train_outcome: Outcome, train_risks: Floats, intercept: Floats, scale: Floats
) -> Curves:
    """The curves of F models that gave ``train_risks`` (F, n) to their training samples."""
    if model.is_aft:
        return AftCurves(model, intercept, scale, train_outcome.time)
    from daskdr.kernels.cox import breslow_hazard

    return CoxCurves(*breslow_hazard(train_outcome, train_risks))
