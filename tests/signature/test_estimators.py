import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import daskdr
from daskdr.estimators import GeneScreener, SurvivalModel, SurvivalReducer, survival_target


def arrays(cohort):
    return cohort["expression"].values.T, survival_target(cohort["time"], cohort["event"])


@pytest.mark.parametrize("estimator", [GeneScreener(), SurvivalReducer(), SurvivalModel()])
def test_the_estimator_contract(estimator, train):
    X, y = arrays(train)
    fresh = clone(estimator)
    apply = "predict" if hasattr(fresh, "predict") else "transform"
    with pytest.raises(NotFittedError):
        getattr(fresh, apply)(X)
    with pytest.raises(ValueError, match="survival_target"):
        fresh.fit(X, y["time"])
    assert fresh.fit(X, y) is fresh and fresh.get_params() == estimator.get_params()
    copy = pickle.loads(pickle.dumps(fresh))
    assert_allclose(getattr(copy, apply)(X[:3]), getattr(fresh, apply)(X)[:3])
    with pytest.raises(ValueError, match="features"):
        getattr(fresh, apply)(X[:, 1:])


def test_they_equal_the_library(train, test, patients):
    X, y = arrays(test)
    table = patients.drop(columns=["age", "stage"])
    best = daskdr.screen(test, "cox", top=7)["gene_id"].values
    assert set(GeneScreener(n_genes=7).fit(table, y).get_feature_names_out()) == set(best)
    model = SurvivalModel("rmpls", k=2).fit(*arrays(train))
    signature = daskdr.fit(train, "rmpls", k=2)
    assert_allclose(model.predict(X), signature.predict(test))
    assert model.score(X, y) == daskdr.validate(signature, test, bootstrap=0)["c_index"]


def test_a_reducer_before_scikit_survival_equals_a_signature(train, test):
    linear_model = pytest.importorskip("sksurv.linear_model")
    cox = linear_model.CoxPHSurvivalAnalysis(ties="efron")
    pipeline = make_pipeline(SurvivalReducer("rmpls", k=2), cox).fit(*arrays(train))
    expected = daskdr.fit(train, "rmpls", k=2).predict(test)
    assert_allclose(pipeline.predict(arrays(test)[0]), expected, atol=1e-5)


def test_a_grid_search_over_a_pipeline_with_missing_cells(train, test):
    X, y = arrays(train)
    X = np.where(np.random.default_rng(0).random(X.shape) < 0.02, np.nan, X)
    pipeline = make_pipeline(GeneScreener(), SurvivalReducer("pca"), SurvivalModel("univ", k=1))
    grid = {"genescreener__n_genes": [10, 40], "survivalreducer__k": [1, 2]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(X, y)
    assert search.score(*arrays(test)) > 0.6
