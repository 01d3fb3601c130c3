"""Ridge Cox, fitted on the principal components, where it is at most an n × n problem."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from daskdr.checks import between
from daskdr.kernels.penalised import EXACT, ROUGH
from daskdr.kernels.survival import Floats
from daskdr.methods.base import Components
from daskdr.methods.part import Part, Steps
from daskdr.methods.penalised import Penalised, Problem
from daskdr.methods.space import DualWeights, Space, Standard

_RISK_VARIANCES = 0.01 * 2.0 ** np.arange(12)


class RidgePath(NamedTuple):
    """Ridge fits at several penalties, as rows."""

    duals: Floats
    coef: Floats
    evidence: Floats


def precisions_for(space: Space, risk_variances: Floats) -> Floats:
    """The precisions of the genes' prior that give the samples' risks these variances."""
    values, vectors = space.spectrum
    return (values.sum() / vectors.shape[1] or 1.0) / risk_variances


def ridge_path(problem: Problem, space: Space, precisions: Floats, tolerance: float) -> RidgePath:
    """Fit at each precision of the prior on the genes' coefficients."""
    values, vectors = space.spectrum
    fits, evidence = problem.ridge(vectors.T * np.sqrt(values), precisions, tolerance)
    coef = np.array([fit.coef for fit in fits])
    return RidgePath(coef[:, problem.free :] / np.sqrt(values) @ vectors, coef, evidence)


@dataclass(frozen=True, kw_only=True)
class Ridge(Penalised):
    """Ridge Cox on the standardised genes.

    ``penalty`` is glmnet's lambda with ``alpha=0``. By default it is the one with the greatest
    marginal likelihood on the training part.
    """

    name = "ridge"
    penalty: float | None = None

    def check(self) -> None:
        if self.penalty is not None:
            between("penalty", self.penalty, 0)

    def learn(self, part: Part, ks: tuple[int, ...]) -> Steps[Components]:
        space = yield from part.ask(Standard())
        problem = Problem(part.outcome)
        unit = len(part.outcome) - 1  # glmnet divides the likelihood, and variances, by n
        if self.penalty is None:
            candidates = precisions_for(space, _RISK_VARIANCES)
            precision = candidates[ridge_path(problem, space, candidates, ROUGH).evidence.argmax()]
        else:
            precision = self.penalty * unit
        fit = ridge_path(problem, space, np.array([precision]), EXACT)
        return Components(
            space.scores(fit.duals),
            DualWeights(Standard(), fit.duals),
            covariate_coef=problem.covariate_coef(fit.coef[0]),
            details={"penalty": float(precision / unit)},
        )
