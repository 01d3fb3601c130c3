"""What must hold of the Cox kernels on any input, and the statuses of what cannot be fitted."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linprog

from daskdr.kernels.cox import CoxGenes, CoxScoreGenes, cox_refit, fit_cox
from daskdr.kernels.models import Model
from daskdr.kernels.status import Status
from daskdr.kernels.survival import Outcome

COX = Model()


def study(n, genes, *, covariates=0, decimals=1, seed=0):
    rng = np.random.default_rng(seed)
    risk = rng.normal(size=n)
    time = rng.exponential(np.exp(-risk)).round(decimals)
    outcome = Outcome.plain(time, rng.random(n) < 0.7)
    block = rng.normal(size=(genes, n)) + rng.random((genes, 1)) * risk
    return replace(outcome, covariates=rng.normal(size=(n, covariates))), block


def mixed(block):
    """Some genes skewed, binary, incomplete or with an outlier."""
    block = block.copy()
    block[1::5] = np.exp(2 * block[1::5])
    block[2::5] = block[2::5] > 1
    block[3::5, ::4] = np.nan
    block[4::5, 7] = 1e6
    return block


def path(start, longest):
    return np.array([[start, start + k] for k in range(1, longest + 1)])


@pytest.mark.parametrize("screener", [CoxGenes, CoxScoreGenes])
@pytest.mark.parametrize("covariates", [0, 2])
class TestGenes:
    def test_neighbours_and_layout_change_nothing(self, screener, covariates):
        outcome, block = study(60, 43, covariates=covariates)
        block, fit = mixed(block), pickle.loads(pickle.dumps(screener(outcome, COX)))
        together = fit(np.asfortranarray(block))
        alone = np.hstack([fit(gene[None]) for gene in block])
        np.testing.assert_allclose(together, alone, rtol=1e-8)

    def test_order_of_samples_and_units_change_nothing(self, screener, covariates):
        outcome, block = study(60, 20, covariates=covariates)
        block, order = mixed(block), np.random.default_rng(0).permutation(60)
        fits = screener(outcome, COX)(block)
        other = replace(outcome, time=outcome.time * 365, covariates=outcome.covariates * 1e5)
        for unit in (-1e-150, 1e150):
            again = screener(other.take(order), COX)(unit * (block[:, order] + 3))
            np.testing.assert_allclose(again.coef * unit, fits.coef, rtol=1e-6)
            np.testing.assert_allclose(again.se * abs(unit), fits.se, rtol=1e-6)

    def test_unusable_genes_get_a_status_and_the_rest_go_on(self, screener, covariates):
        outcome, block = study(40, 5, covariates=covariates)
        block[0], block[1], block[2, 3], block[3, outcome.event] = 2.5, np.nan, np.inf, np.nan
        fits = screener(outcome, COX)(block)
        expected = [Status.CONSTANT, Status.MISSING, Status.INFINITE, Status.NO_EVENTS, Status.OK]
        assert list(fits.status) == expected
        assert np.isnan(fits.coef[:4]).all() and np.isnan(fits.se[:4]).all() and fits.se[4] > 0

    def test_no_events_and_no_genes(self, screener, covariates):
        outcome, block = study(10, 3, covariates=covariates)
        fit = screener(replace(outcome, event=np.zeros(10, bool)), COX)
        assert (fit(block).status == Status.NO_EVENTS).all()
        assert len(fit(block[:0]).coef) == 0


@pytest.mark.parametrize("covariates", [0, 2])
def test_a_monotone_likelihood_is_flagged_but_has_a_score_test(covariates):
    outcome, block = study(50, 4, covariates=covariates, decimals=9)
    first = outcome.time == outcome.time[outcome.event].min()
    block[:] = -outcome.time, np.log(outcome.time), ~outcome.event * block[0] ** 2, first
    assert (CoxGenes(outcome, COX)(block).status == Status.NO_FINITE_ESTIMATE).all()
    assert (CoxScoreGenes(outcome, COX)(block).status == Status.OK).all()


def test_a_gene_that_orders_the_deaths_only_beside_a_covariate_is_flagged():
    outcome, _ = study(40, 1, covariates=1)
    genes = outcome.covariates.T - [outcome.time, ~outcome.event, np.zeros(40)]
    status = CoxGenes(outcome, COX)(genes).status
    assert list(status) == [Status.NO_FINITE_ESTIMATE] * 2 + [Status.COLLINEAR]


@pytest.mark.parametrize("outlier", [1e4, 1e7, 1e10])
def test_an_outlier_that_agrees_with_the_others_leaves_their_estimate(outlier):
    outcome, block = study(80, 6, decimals=9)
    first = np.flatnonzero(outcome.time == outcome.time[outcome.event].min())
    block -= 0.3 * np.log(outcome.time)
    block[:, first] = np.nan
    without = CoxGenes(outcome, COX)(block)
    block[:, first] = outlier
    np.testing.assert_allclose(CoxGenes(outcome, COX)(block)[:2], without[:2], rtol=1e-5)


@pytest.mark.parametrize("seed", range(8))
def test_a_second_stage_diverges_exactly_when_a_linear_program_finds_a_direction(seed):
    outcome, components = study(20, 15, decimals=1 + seed % 2 * 8, seed=seed)
    dead, at_risk = np.nonzero(outcome.event[:, None] & (outcome.time[:, None] <= outcome.time))
    gaps = (components[:, dead] - components[:, at_risk]).T
    status = fit_cox(outcome, COX, components, path(0, 15)).status
    for k in range(1, 16):
        lead = linprog(-gaps[:, :k].sum(axis=0), -gaps[:, :k], np.zeros(len(gaps)), bounds=(-1, 1))
        assert status[k - 1] == (Status.NO_FINITE_ESTIMATE if lead.fun < -1e-7 else Status.OK)


def test_a_second_stage_fit_does_not_depend_on_the_others():
    outcome, components = study(30, 36, covariates=1)
    spans = np.vstack([path(0, 12), [[5, 5]], path(12, 4), path(16, 20)[::-1]])
    together = fit_cox(outcome, COX, components, spans)
    for f, (start, stop) in enumerate(spans):
        alone = fit_cox(outcome, COX, components, spans[f : f + 1])
        assert alone.status[0] == together.status[f]
        np.testing.assert_allclose(alone.coef[0], together.coef[f, : stop - start], rtol=1e-8)
        np.testing.assert_allclose(alone.covariate_coef[0], together.covariate_coef[f], rtol=1e-8)


def test_repeated_constant_and_infinite_components():
    outcome, components = study(50, 5)
    components[1], components[2], components[4, 0] = 2 * components[0], 0.1, np.inf
    fits = fit_cox(outcome, COX, components, path(0, 5))
    assert list(fits.status) == [Status.OK] * 4 + [Status.INFINITE]
    assert (fits.coef[3, [1, 2, 4]] == 0).all() and np.isnan(fits.se[3, 1:3]).all()
    plain = fit_cox(outcome, COX, components[[0, 3]], path(0, 2))
    np.testing.assert_allclose(fits.coef[3, [0, 3]], plain.coef[1])


def test_models_without_components():
    outcome, components = study(20, 0, decimals=9)
    none = np.zeros((1, 2), np.int64)
    assert fit_cox(outcome, COX, components, none).status[0] == Status.OK
    ordered = replace(outcome, covariates=np.argsort(np.argsort(outcome.time))[:, None] * 1.0)
    assert fit_cox(ordered, COX, components, none).status[0] == Status.NO_FINITE_ESTIMATE


def test_refit_gives_the_supremum_where_the_score_orders_the_deaths():
    outcome = Outcome.plain(np.arange(6.0), np.ones(6, bool))
    risks = np.array([-outcome.time, outcome.time, np.ones(6), np.full(6, np.nan)])
    slope, lr, status = cox_refit(outcome, risks)
    np.testing.assert_equal(slope, [np.inf, -np.inf, np.nan, np.nan])
    np.testing.assert_allclose(lr, [2 * np.log(720)] * 2 + [np.nan] * 2)
    assert list(status) == [Status.NO_FINITE_ESTIMATE] * 2 + [Status.CONSTANT, Status.MISSING]
