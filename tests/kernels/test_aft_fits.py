"""Gene-wise and second-stage AFT fits: against R, on hard inputs, and their invariances."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp
from scipy.stats import norm

from daskdr.kernels.aft import AftGenes, fit_aft
from daskdr.kernels.models import AFT_MODELS, Model
from daskdr.kernels.status import Status
from daskdr.kernels.survival import Outcome

R = json.loads((Path(__file__).parents[1] / "reference" / "aft.json").read_text())
GENES, COMPONENTS = np.array(R["genes"], float), np.array(R["components"], float)
EVENT = np.array(R["event"])
N = len(EVENT)
DESIGNS = {
    "plain": [],
    "adjusted": ["age", "treated"],
    "spared": ["age", "spared"],
    "stratified": ["age"],
}


@pytest.fixture(params=AFT_MODELS)
def model(request):
    return Model(request.param)


def outcome_of(design):
    covariates = np.array([R[name] for name in DESIGNS[design]], float).reshape(-1, N).T
    strata = np.array(R["site"]) * (design == "stratified")
    return Outcome(np.array(R["time"], float), EVENT, covariates, strata)


def assert_close(fits, coef, se, tolerance=2e-5):
    known = np.isfinite(coef)
    assert known.mean() > 0.7
    assert (fits.status[known] == Status.OK).all()
    np.testing.assert_allclose(((fits.coef - coef) / se)[known], 0, atol=tolerance)
    np.testing.assert_allclose(fits.se[known], se[known], rtol=5e-5)


@pytest.mark.parametrize("design", DESIGNS)
def test_genes_equal_survreg(model, design):
    fits = AftGenes(outcome_of(design), model)(GENES)
    assert_close(fits, *np.array(R["gene_fits"][model.name][design], float).T)
    assert (fits.status == Status.OK).all()
    assert (fits.n == np.isfinite(GENES).sum(axis=1)).all()


def test_other_degrees_of_freedom_equal_survreg():
    fits = AftGenes(outcome_of("plain"), Model("log-t", df=7))(GENES)
    assert_close(fits, *np.array(R["seven_df"], float).T)


def test_second_stage_equals_survreg(model):
    expected = R["stage_fits"][model.name]
    spans = np.array([[0, fit["k"]] for fit in expected])
    fits = fit_aft(outcome_of("adjusted"), model, COMPONENTS, spans)
    assert (fits.status == Status.OK).all()
    for f, fit in enumerate(expected):
        k = fit["k"]
        coef = np.r_[fits.intercept[f], fits.covariate_coef[f], fits.coef[f, :k]]
        np.testing.assert_allclose((coef - fit["coef"]) / fit["se"][: 3 + k], 0, atol=1e-5)
        np.testing.assert_allclose(fits.se[f, :k], fit["se"][3 : 3 + k], rtol=5e-5)
        assert fits.scale[f] == pytest.approx(fit["scale"], rel=1e-6)
        assert (fits.coef[f, k:] == 0).all() and np.isnan(fits.se[f, k:]).all()


@pytest.mark.parametrize("design", ["plain", "adjusted", "stratified"])
def test_unusable_genes_are_flagged_and_spoil_nothing(model, design):
    outcome = outcome_of(design)
    cases = [
        (np.full(N, 0.1), Status.CONSTANT),
        (np.full(N, np.nan), Status.MISSING),
        (np.r_[np.inf, GENES[0, 1:]], Status.INFINITE),
        (np.where(EVENT, np.nan, GENES[0]), Status.NO_EVENTS),
        (np.where(EVENT, 0, GENES[3]), Status.NO_FINITE_ESTIMATE),
        (np.where(EVENT, 5, 5 - np.array(R["spared"])), Status.NO_FINITE_ESTIMATE),
        (np.where(EVENT, 0, GENES[0]), Status.OK),
    ]
    if model.name != "exponential":
        cases.append((np.log(outcome.time), Status.NO_FINITE_ESTIMATE))
    if design != "plain":
        cases.append((3 - 2 * outcome.covariates[:, 0] + outcome.strata, Status.COLLINEAR))
        cases.append((outcome.covariates[:, 0] + R["spared"], Status.NO_FINITE_ESTIMATE))
    genes, statuses = zip(*cases, strict=True)
    screen = AftGenes(outcome, model)
    fits = screen(np.vstack([GENES[:2], *genes]))
    assert list(map(Status, fits.status[2:])) == list(statuses)
    assert (np.isnan(fits.coef) == (fits.status != Status.OK)).all()
    np.testing.assert_allclose(fits.coef[:2], screen(GENES[:2]).coef, rtol=1e-10)


@pytest.mark.parametrize("design", DESIGNS)
def test_missing_values_equal_complete_cases(model, design):
    outcome, rng = outcome_of(design), np.random.default_rng(0)
    genes = np.where(rng.random((4, N)) < 0.1, np.nan, GENES[:4])
    genes[0, EVENT & (np.array(R["site"]) == 1)] = np.nan  # a stratum loses its events
    genes[1, np.array(R["treated"]) == 1] = np.nan  # a covariate becomes constant
    kept = [np.flatnonzero(np.isfinite(gene)) for gene in genes]
    alone = [AftGenes(outcome.take(k), model)(g[None, k]) for g, k in zip(genes, kept, strict=True)]
    coef, se = np.array([[fit.coef[0], fit.se[0]] for fit in alone]).T
    assert np.isfinite(coef).all()
    assert_close(AftGenes(outcome, model)(genes), coef, se)


def test_strata_that_cannot_be_fitted_are_left_out(model):
    outcome = outcome_of("stratified")
    strata = np.where(R["spared"], 7, outcome.strata)  # no events, and unused codes below it
    if model.name != "exponential":
        strata[np.argmax(EVENT)] = 9  # a single event says nothing about a scale
    kept = np.flatnonzero(strata < 7)
    expected = AftGenes(outcome.take(kept), model)(GENES[:6, kept])
    assert_close(AftGenes(replace(outcome, strata=strata), model)(GENES[:6]), *expected[:2])


def test_a_stratum_that_the_covariates_fit_exactly_leaves_no_estimate():
    outcome = outcome_of("plain")
    pair = np.flatnonzero(EVENT)[:2]
    covariate, strata = np.zeros((N, 1)), np.zeros(N, np.int64)
    covariate[pair[0]], strata[pair] = 1, 1
    fits = AftGenes(Outcome(outcome.time, EVENT, covariate, strata), Model("weibull"))(GENES)
    assert (fits.status == Status.NO_FINITE_ESTIMATE).all()


def test_a_reference_level_without_events_spoils_nothing(model):
    outcome = outcome_of("spared")
    treated, others = np.array(R["treated"]), 1 - outcome.covariates[:, 1]
    outcome = replace(outcome, covariates=np.column_stack([treated * others, 1 - others]))
    flipped = replace(outcome, covariates=np.column_stack([treated, 1 - treated]) * others[:, None])
    assert_close(AftGenes(flipped, model)(GENES), *AftGenes(outcome, model)(GENES)[:2])
    spans, kept = np.array([[0, 3]]), np.flatnonzero(np.equal(R["spared"], 0))
    fits = fit_aft(flipped, model, COMPONENTS, spans)
    expected = fit_aft(flipped.take(kept), model, COMPONENTS[:, kept], spans)
    assert fits.status[0] == Status.OK
    np.testing.assert_allclose(fits.coef, expected.coef, atol=1e-6)


def test_invariances(model):
    outcome, rng = outcome_of("stratified"), np.random.default_rng(1)
    screen = pickle.loads(pickle.dumps(AftGenes(outcome, model)))
    coef, se, _, _ = screen(GENES)
    samples, genes = rng.permutation(N), rng.integers(len(GENES), size=29)
    assert_close(AftGenes(outcome.take(samples), model)(GENES[:, samples]), coef, se)
    assert_close(AftGenes(replace(outcome, time=outcome.time * 1e30), model)(GENES), coef, se)
    assert_close(screen(GENES * -1e-20), coef * -1e20, se * 1e20)
    np.testing.assert_allclose(screen(np.asfortranarray(GENES[genes])).coef, coef[genes], rtol=1e-9)
    np.testing.assert_allclose(screen(GENES[2:4].astype(np.int32)).coef, coef[2:4], rtol=1e-9)


def test_many_samples_equal_least_squares():
    rng = np.random.default_rng(2)
    design = np.column_stack([np.ones(1000), rng.normal(size=(1000, 11))])
    y = design @ rng.normal(size=12) + rng.normal(size=1000)
    outcome = Outcome(np.exp(y), np.ones(1000, bool), design[:, 1:-1], np.zeros(1000, np.int64))
    coef, squares, *_ = np.linalg.lstsq(design, y)
    se = np.sqrt(squares / 1000 * np.linalg.inv(design.T @ design)[-1, -1])
    assert_close(AftGenes(outcome, Model("lognormal"))(design.T[-1:]), coef[-1:], se)


@pytest.mark.parametrize("spread", [5, 30])
def test_exponential_fits_of_huge_residuals_reach_the_maximum(spread):
    rng = np.random.default_rng(3)
    y, event, genes = spread * rng.normal(size=50), rng.random(50) < 0.67, rng.normal(size=(40, 50))
    fits = AftGenes(Outcome.plain(np.exp(y), event), Model("exponential"))(genes)

    def profile(coef, gene):
        return event.sum() * logsumexp(y - coef * gene) - (y - coef * gene)[event].sum()

    best = [minimize_scalar(profile, args=(gene,), tol=1e-12).x for gene in genes]
    np.testing.assert_allclose((fits.coef - best) / fits.se, 0, atol=1e-4)


def test_the_higher_of_two_peaks_is_kept():
    rng = np.random.default_rng(4)
    gene = np.r_[rng.normal(size=(300, 38)).T, np.full((2, 300), 9.0)].T
    y = np.r_[rng.normal(size=38), -5.5, 0.5]
    outcome, model = Outcome.plain(np.exp(y), np.arange(40) < 39), Model("lognormal-mixture")
    screened = AftGenes(outcome, model)(gene).coef
    nearest = fit_aft(outcome, model, gene, np.arange(300)[:, None] + [0, 1]).coef[:, 0]

    def likelihood(coef, x):
        rest = Outcome.plain(np.exp(y - coef * x), outcome.event)
        fit = fit_aft(rest, model, gene[:0], np.array([[0, 0]]))
        z = (y - coef * x - fit.intercept) / fit.scale
        density = (0.9 * norm.pdf(z[:-1]) + 0.01 * norm.pdf(z[:-1] / 10)) / fit.scale
        return np.log(density).sum() + np.log(0.9 * norm.sf(z[-1]) + 0.1 * norm.sf(z[-1] / 10))

    moved = np.flatnonzero(abs(screened - nearest) > 1e-4)
    assert len(moved) > 0
    assert all(likelihood(screened[j], gene[j]) > likelihood(nearest[j], gene[j]) for j in moved)


def test_a_second_stage_that_diverges_gets_a_status(model):
    rng = np.random.default_rng(5)
    outcome = Outcome.plain(rng.exponential(size=25), np.arange(25) < 8)
    fits = fit_aft(outcome, model, rng.normal(size=(30, 25)), np.array([[0, 2], [0, 20], [0, 30]]))
    assert list(fits.status) == [Status.OK, Status.NO_FINITE_ESTIMATE, Status.NO_FINITE_ESTIMATE]
    assert np.isnan(fits.coef[1:]).all() and np.isnan(fits.scale[1:]).all()


def test_a_second_stage_does_not_depend_on_the_other_models(model):
    rng = np.random.default_rng(6)
    outcome = Outcome.plain(np.exp(5 * rng.standard_t(3, 25)), rng.random(25) < 0.7)
    components = rng.normal(size=(30, 25))
    spans = np.array([[start, start + k] for start in (0, 15) for k in range(1, 16)])
    together = fit_aft(outcome, model, components, spans)
    assert Status.NOT_CONVERGED not in together.status
    for f, (start, stop) in enumerate(spans):
        alone = fit_aft(outcome, model, components[start:stop], np.array([[0, stop - start]]))
        assert alone.status[0] == together.status[f]
        np.testing.assert_allclose(alone.coef[0], together.coef[f, : stop - start], atol=1e-7)


def test_explained_and_broken_components(model):
    outcome, (first, second) = outcome_of("adjusted"), COMPONENTS[:2]
    components = np.array([first, 2 * first + R["age"], np.ones(N), second, np.full(N, np.nan)])
    fits = fit_aft(outcome, model, components, np.array([[0, 4], [0, 5]]))
    expected = fit_aft(outcome, model, COMPONENTS, np.array([[0, 2]]))
    assert list(fits.status) == [Status.OK, Status.INFINITE]
    np.testing.assert_allclose(fits.coef[0, [0, 3]], expected.coef[0], rtol=1e-8)
    assert (fits.coef[0, 1:3] == 0).all() and np.isnan(fits.se[0, 1:3]).all()


def test_outcomes_with_nothing_to_fit():
    model, spans = Model("weibull"), np.array([[0, 1]])
    for outcome, status in [
        (Outcome.plain(np.arange(1.0, N + 1), np.zeros(N, bool)), Status.NO_EVENTS),
        (Outcome.plain(np.ones(N), EVENT), Status.NO_FINITE_ESTIMATE),
    ]:
        assert (AftGenes(outcome, model)(GENES).status == status).all()
        assert fit_aft(outcome, model, COMPONENTS, spans).status[0] == status
    assert fit_aft(outcome, model, COMPONENTS, spans[:0]).coef.shape == (0, 0)
