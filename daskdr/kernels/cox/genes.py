"""One Cox model, or one score test, for each gene of a block."""

from daskdr.kernels.cox.likelihood import Models, evaluate
from daskdr.kernels.cox.newton import (
    FLAT,
    OK,
    PENDING,
    Covariates,
    fit_covariates,
    maximize,
    newton_step,
)
from daskdr.kernels.cox.risk_sets import RiskSets, risk_sets
from daskdr.kernels.cox.univariate import classify, fit_alone
from daskdr.kernels.jit import kernel
from daskdr.kernels.models import Model
from daskdr.kernels.simd import WIDTH, any_lane, lanes_array, load, sqrt, store, where
from daskdr.kernels.status import Status
from daskdr.kernels.survival import Block, Floats, GeneFits, Outcome
from daskdr.kernels.tiles import Source, fit_block, gather, standardize, write_fits

_COLLINEAR = float(Status.COLLINEAR)


class CoxGenes:
    """The maximum partial likelihood fit of each gene, as in R's ``coxph``.

    Covariates are estimated anew beside each gene, and each stratum has its own baseline. A gene
    is fitted on the samples where it is present. Estimates and standard errors are within a few
    millionths of a standard error of the exact ones. A gene that varies in no risk set is CONSTANT.

    Examples
    --------
    >>> outcome = Outcome.plain(np.arange(5.0), np.ones(5, bool))
    >>> fits = CoxGenes(outcome, Model())(np.array([[3, 1, 2, 0, 1], [4, 3, 2, 1, 0]]))
    >>> fits.coef.round(3), Status(fits.status[1]).name
    (array([1.047,   nan]), 'NO_FINITE_ESTIMATE')
    """

    _fit = True

    def __init__(self, outcome: Outcome, model: Model) -> None:
        self.sets = risk_sets(outcome, model.ties)
        self.covariates = fit_covariates(outcome.covariates, self.sets)

    def __call__(self, block: Block) -> GeneFits:
        """The fits of a block of genes × samples."""
        if len(self.covariates.coef):
            return self._in_general(block)
        n = len(self.sets.rows)
        fits = fit_block(fit_alone, block, n, self.sets, lanes_array(n), lanes_array(n), self._fit)
        hard = (fits.status == int(Status.NOT_CONVERGED)).nonzero()[0]
        if len(hard):
            for values, better in zip(fits, self._in_general(block[hard]), strict=True):
                values[hard] = better
        return fits

    def _in_general(self, block: Block) -> GeneFits:
        n, covariates = len(self.sets.rows), self.covariates
        work = covariates.models(1), lanes_array(n)
        return fit_block(_fit_in_general, block, n, self.sets, covariates, *work, self._fit)


class CoxScoreGenes(CoxGenes):
    """The score test of each gene at 0, with the covariates at their fit without it.

    With the score U and the information I that the covariates leave, ``coef`` is U / I and ``se``
    is 1 / √I. For a gene with missing values the covariates are fitted on its own samples.
    """

    _fit = False


@kernel
def _fit_in_general(
    source: Source,
    fits: GeneFits,
    sets: RiskSets,
    covariates: Covariates,
    models: Models,
    x: Floats,
    fit: bool,
) -> None:
    held, gene = covariates.held, len(covariates.held)
    for first in range(0, source.genes, WIDTH):
        gather(source, first, sets.rows, x)
        span, count, status = standardize(x, models.present)
        status = classify(sets.groups, x, models.present, where(status == OK, PENDING, status), fit)
        for i in range(len(x)):
            store(models.design, (i, gene), load(x, i))
        for j in range(gene):
            store(models.coef, j, covariates.coef[j])
        store(models.coef, gene, 0.0)
        if fit:
            status = maximize(sets, models, held, gene + 1, status, FLAT if gene else 0.0)
            coef = load(models.coef, gene)
        else:
            status = where((status == PENDING) & (count == len(x)), OK, status)
            if any_lane(status == PENDING):
                status = maximize(sets, models, held, gene, status, FLAT)
            evaluate(sets, models, gene + 1)
            newton_step(models, held, gene + 1)
            coef = load(models.score, gene)
        variance = load(models.information, (gene, gene))
        status = where((status == OK) & (variance == 0.0), _COLLINEAR, status)
        write_fits(fits, first, coef / span, sqrt(variance) / span, count, status)
