"""The error laws against SciPy, far into both tails."""

import numpy as np
import pytest
from numba import njit
from scipy import stats
from scipy.special import logsumexp

from daskdr.kernels.aft import aft_median, aft_survival, log_times
from daskdr.kernels.aft.laws import EXPONENT, FACTOR, RESIDUAL, SLOPE, WEIGHT, evaluate, law_of
from daskdr.kernels.models import Model


class Mixture:
    def logpdf(self, z):
        return logsumexp([stats.norm.logpdf(z), stats.norm.logpdf(z / 10)], 0, [[0.9], [0.01]])

    def logsf(self, z):
        return logsumexp([stats.norm.logsf(z), stats.norm.logsf(z / 10)], 0, [[0.9], [0.1]])


LAWS = [
    (Model("weibull"), stats.gumbel_l(), 200),
    (Model("lognormal"), stats.norm(), 200),
    (Model("loglogistic"), stats.logistic(), 600),
    (Model("lognormal-mixture"), Mixture(), 2000),
    (Model("log-t"), stats.t(4), 1e9),
    (Model("log-t", df=2.01), stats.t(2.01), 1e9),
    (Model("log-t", df=7.5), stats.t(7.5), 1e9),
    (Model("log-t", df=60), stats.t(60), 1e4),
    (Model("log-t", df=1e5), stats.t(1e5), 30),
]
each_law = pytest.mark.parametrize(("model", "reference", "reach"), LAWS)


@njit
def run(law, work, events, total):
    evaluate(law, work, (0, events, work.shape[1]), total)


def terms(model, z, event):
    work, total = np.empty((5, len(z) // 8, 8)), np.zeros(8)
    work[RESIDUAL] = z.reshape(-1, 8)
    run(law_of(model), work, work.shape[1] * event, total)
    logarithm = work[EXPONENT] + np.log(work[FACTOR])
    return logarithm.ravel(), work[SLOPE].ravel(), work[WEIGHT].ravel(), total


def points(reach):
    far = np.geomspace(1e-6, reach, 200)
    return np.concatenate([-far, far, np.linspace(-8, 8, 161)[:-1]])


@each_law
@pytest.mark.parametrize("event", [True, False])
def test_log_likelihood_equals_scipy(model, reference, reach, event):
    z = points(reach)
    expected = reference.logpdf(z) if event else reference.logsf(z)
    logarithm, _, _, total = terms(model, z, event)
    np.testing.assert_allclose(logarithm, expected, rtol=1e-11, atol=1e-10)
    np.testing.assert_allclose(total, expected.reshape(-1, 8).sum(0), rtol=1e-11)


@each_law
@pytest.mark.parametrize("event", [True, False])
def test_derivatives_equal_differences(model, reference, reach, event):
    z = points(reach)
    step = 1e-5 * (np.maximum(abs(z), 1) if model.name == "log-t" else 1 + abs(z) / 50)
    _, slope, weight, _ = terms(model, z, event)
    above, below = terms(model, z + step, event), terms(model, z - step, event)
    np.testing.assert_allclose(slope, (below[0] - above[0]) / (2 * step), rtol=1e-6, atol=1e-9)
    np.testing.assert_allclose(weight, (above[1] - below[1]) / (2 * step), rtol=1e-6, atol=1e-8)


@each_law
def test_survival_and_median(model, reference, reach):
    z = np.linspace(-12, 6, 1365)
    expected = np.exp(reference.logsf(z)).reshape(3, 5, -1).T
    np.testing.assert_allclose(aft_survival(model, z.reshape(3, 5, -1).T), expected, rtol=1e-10)
    assert aft_survival(model, np.array(aft_median(model))) == pytest.approx(0.5)
    ends = aft_survival(model, np.array([-np.inf, np.inf, np.nan]))
    np.testing.assert_allclose(ends, [1, 0, np.nan], atol=1e-30)


def test_zero_times_are_replaced():
    time = np.array([0.0, 4.0, 8.0])
    np.testing.assert_allclose(np.exp(log_times(time, None)), [2, 4, 8])
    np.testing.assert_allclose(np.exp(log_times(time, 0.001)), [0.001, 4, 8])
    np.testing.assert_allclose(np.exp(log_times(time, None, like=np.array([0, 1.0]))), [0.5, 4, 8])
    assert np.isfinite(log_times(np.zeros(3), None)).all()
