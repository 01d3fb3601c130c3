"""The reweighted PLS methods on DLBCL, which has five deaths at time 0, against plain NumPy."""

import numpy as np
import pytest
from scipy.stats import rankdata

import daskdr
from daskdr.kernels.kaplan_meier import censoring_curve


@pytest.mark.parametrize("method", ["rwpls", "rrwpls"])
def test_deaths_at_time_zero_take_the_models_zero_time(public_data, method):
    cohort = daskdr.datasets.load("dlbcl", folder=public_data / "sources")
    time, event = np.maximum(cohort.time.values, 0.001), cohort.event.values
    genes, response = (
        cohort.expression.values,
        event * time / censoring_curve(time, event).before(time),
    )
    if method == "rrwpls":
        genes, response = rankdata(genes, axis=1), rankdata(response)
    expected = abs((genes - genes.mean(axis=1, keepdims=True)) @ response) / genes.std(axis=1)
    fit = daskdr.fit(cohort, method, k=1, model="exponential", zero_time=0.001)
    importance = fit.genes["importance"].values
    np.testing.assert_allclose(importance / importance.max(), expected / expected.max(), atol=1e-9)
