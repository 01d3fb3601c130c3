import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from daskdr.kernels.kaplan_meier import censoring_curve
from daskdr.kernels.metrics import METRICS, AftCurves, CoxCurves, brier, make_curves, score
from daskdr.kernels.models import AFT_MODELS, Model
from daskdr.kernels.status import Status
from daskdr.kernels.survival import Outcome

R = json.loads((Path(__file__).parents[1] / "reference" / "metrics.json").read_text())
RANK_AND_REFIT = ("c_index", "uno_c", "slope", "lr", "r2", "cpe")


def outcome_of(time, event):
    return Outcome.plain(np.array(time, float), np.array(event, bool))


TRAIN, TEST = (outcome_of(R[part]["time"], R[part]["event"]) for part in ("train", "test"))
TRAIN_X, TEST_X = (np.array([R[part]["x"]]) for part in ("train", "test"))


def draw(n, models, seed=0):
    rng = np.random.default_rng(seed)
    risk = rng.standard_normal(n)
    outcome = outcome_of(np.floor(6 * rng.exponential(np.exp(-risk))), rng.random(n) < 0.65)
    return outcome, np.round(risk + rng.standard_normal((models, n)), 1)


def weibull(models):
    return AftCurves(Model("weibull"), np.linspace(1, 2, models), np.linspace(0.8, 1.5, models))


@pytest.mark.parametrize("which", [0, 1])
def test_metrics_equal_r_with_ties(which):
    horizon = R["horizons"][which]
    coef = R["cox"]["coef"]
    curves = make_curves(Model("cox"), TRAIN, coef * TRAIN_X, np.zeros(1), np.ones(1))
    values, status = score(TEST, coef * TEST_X, curves, horizon, list(METRICS))
    expected = {
        "c_index": R["c_index"],
        "uno_c": R["uno_c"][which],
        "ibs": R["cox"]["ibs"][which],
        "slope": R["slope"] / coef,
        "lr": R["lr"],
        "r2": 1 - np.exp(-R["lr"] / len(TEST)),
        "cpe": R["cpe"],
        "fit_error": np.nan,
    }
    assert status[0] == Status.OK
    assert {m: v[0] for m, v in values.items()} == pytest.approx(expected, rel=1e-7, nan_ok=True)


def test_aft_metrics_equal_r():
    intercept, coef = R["aft"]["coef"]
    curves = AftCurves(Model("lognormal"), np.array([intercept]), np.array([R["aft"]["scale"]]))
    values, _ = score(TEST, -coef * TEST_X, curves, R["horizons"][1], ["ibs", "fit_error"])
    assert values["ibs"][0] == pytest.approx(R["aft"]["ibs"][1], rel=1e-9)
    assert values["fit_error"][0] == pytest.approx(R["aft"]["fit_error"], rel=1e-9)


def test_cox_medians_equal_r():
    coef = R["cox"]["coef"]
    curves = make_curves(Model("cox"), TRAIN, coef * TRAIN_X, np.zeros(1), np.ones(1))
    expected = [np.inf if median is None else median for median in R["cox"]["median"]]
    np.testing.assert_array_equal(curves.median(coef * TEST_X)[0], expected)


@pytest.mark.parametrize("name", AFT_MODELS)
def test_half_outlive_the_median(name):
    curves = AftCurves(Model(name), np.array([2.0]), np.array([0.7]))
    risks = np.array([[-1.0, 0.0, 2.0]])
    survival = curves.survival(risks, np.append(curves.median(risks), 0.0))[0]
    np.testing.assert_allclose(np.diag(survival), 0.5)
    np.testing.assert_array_equal(survival[:, -1], 1)


def test_brier_check_value():
    outcome = outcome_of([1, 2, 2, 3, 4, 4, 5, 6], [1, 1, 0, 1, 0, 1, 1, 0])
    risks = np.log(-np.log(np.arange(2, 10) / 10))[None]
    censoring = censoring_curve(outcome.time, outcome.event)
    curves = CoxCurves(np.array([4.0]), np.ones((1, 1)))
    found = brier.brier_sum(outcome, censoring, risks, curves, np.array([4.0]), np.ones(1))
    assert found[0] == pytest.approx(0.1385, abs=5e-5)


@pytest.mark.parametrize("n", [7, 33, 200])
def test_pair_metrics_equal_their_definitions(n):
    outcome, risks = draw(n, 11, seed=n)
    time, event = outcome.time, outcome.event
    first = event[:, None] & ((time[:, None] < time) | ((time[:, None] == time) & ~event))
    values, _ = score(outcome, risks, None, 5.0, RANK_AND_REFIT)
    for f, risk in enumerate(risks):
        gap = risk[:, None] - risk
        assert values["c_index"][f] == pytest.approx(np.mean((np.sign(gap[first]) + 1) / 2))
        if np.isfinite(slope := values["slope"][f]):
            gaps = np.abs(max(slope, 0) * gap[np.triu_indices(n, 1)])
            assert values["cpe"][f] == pytest.approx(np.mean(1 / (1 + np.exp(-gaps))), rel=1e-12)


def test_order_units_and_batches_do_not_matter(monkeypatch):
    outcome, risks = draw(90, 10)
    curves = weibull(10)
    expected, _ = score(outcome, risks, curves, 9.0, list(METRICS))
    order = np.random.default_rng(1).permutation(90)
    in_days = outcome_of(365 * outcome.time[order], outcome.event[order])
    curves = AftCurves(curves.model, curves.intercept + np.log(365), curves.scale)
    monkeypatch.setattr(brier, "_BATCH", 64)
    found, _ = score(in_days, risks[:, order], curves, 9.0 * 365, list(METRICS))
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, rtol=1e-8, err_msg=name)


def test_rounding_does_not_break_ties():
    outcome, risks = draw(60, 3)
    risks[2] = 5.0
    noisy = risks * (1 + 2e-16 * np.random.default_rng(0).integers(-2, 3, risks.shape))
    expected, _ = score(outcome, risks, None, 9.0, RANK_AND_REFIT)
    found, _ = score(outcome, noisy, None, 9.0, RANK_AND_REFIT)
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, rtol=1e-10, err_msg=name)


def test_constant_backward_perfect_and_missing_risks():
    outcome = outcome_of(np.arange(1, 21), np.arange(20) % 4 != 3)
    perfect = -outcome.time
    backward = outcome.time + 8 * (np.arange(20) % 3)
    risks = np.array([np.zeros(20), backward, -perfect, perfect, np.full(20, np.nan)])
    values, status = score(outcome, risks, weibull(5), 15.0, list(METRICS))
    assert list(status) == [Status.OK] * 4 + [Status.FAILED]
    np.testing.assert_array_equal(values["c_index"][[0, 2, 3]], [0.5, 0, 1])
    np.testing.assert_array_equal(values["lr"][:3], 0)
    np.testing.assert_array_equal(values["r2"][:3], 0)
    np.testing.assert_allclose(values["cpe"][:4], [0.5, 0.5, 0.5, 1])
    assert list(np.isnan(values["slope"])) == [True, False, True, True, True]
    assert values["slope"][1] < 0
    assert values["lr"][3] == pytest.approx(2 * np.log(20 - np.flatnonzero(outcome.event)).sum())
    assert 0 < values["ibs"][0] < 1
    assert all(np.isnan(metric[4]) for metric in values.values())


@pytest.mark.parametrize("event", [[0, 0, 0], [0, 0, 1]])
def test_no_comparable_pair_is_not_a_score(event):
    values, status = score(outcome_of([1, 2, 3], event), np.eye(3), weibull(3), 2.0, list(METRICS))
    assert (status == Status.NO_COMPARABLE_PAIRS).all()
    assert np.isnan(list(values.values())).all()


def test_the_catalogue_does_not_import_numba():
    code = "import sys, daskdr.kernels.metrics; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("name", ["c_index", "uno_c", "slope", "lr"])
def test_a_metric_alone_is_the_same_as_among_others(name):
    rng = np.random.default_rng(0)
    outcome = Outcome.plain(rng.integers(1, 9, 30).astype(float), rng.random(30) < 0.7)
    perfect = -outcome.time + 0.5 * outcome.event
    risks = np.array([rng.standard_normal(30), np.zeros(30), perfect])
    together, _ = score(outcome, risks, None, 6.0, ["c_index", "uno_c", "slope", "lr"])
    np.testing.assert_array_equal(score(outcome, risks, None, 6.0, [name])[0][name], together[name])
