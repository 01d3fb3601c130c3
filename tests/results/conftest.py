"""Cubes with known contents, built without running a comparison."""

import json

import numpy as np
import pytest
import xarray as xr

import daskdr.results.accessor
from daskdr.kernels.status import Status


def build_cube(
    effects=None, *, replicates=8, folds=3, ks=4, sweep=None, tuned=True, source="cohort", **attrs
):
    """Each method's C index is 0.6 + its effect, peaks at K = 2, and shares the split's noise."""
    effects = effects or {"pca": 0.0, "rmpls": 0.1, "mpls": 0.099, "clinical": -0.05}
    rng = np.random.default_rng(0)
    coords = {**(sweep or {}), "replicate": range(replicates), "fold": range(folds)}
    coords |= {"method": list(effects), "k": range(1, ks + 1)}
    shape = [len(values) for values in coords.values()]
    has_k = np.array([name not in ("clinical", "null", "ridge") for name in effects])
    bend = -0.01 * np.abs(np.arange(1, ks + 1) - 2) + rng.normal(0, 0.003, shape)
    c = 0.6 + rng.normal(0, 0.03, [*shape[:-2], 1, 1]) + rng.normal(0, 0.01, [*shape[:-1], 1])
    c = c + np.array(list(effects.values()))[:, None] + bend * has_k[:, None]
    dims, chosen = list(coords), rng.integers(0, ks, [*shape[:-1], 1])
    usable = tuned | ~has_k
    cube = xr.Dataset(coords={name: list(values) for name, values in coords.items()})
    for name, values in {"c_index": c, "ibs": 0.5 - c / 2, "slope": 3 * c - 0.8}.items():
        cube[name] = dims, values
        at_chosen = np.take_along_axis(values, chosen, -1)[..., 0]
        cube[f"{name}_tuned"] = dims[:-1], np.where(usable, at_chosen, np.nan)
    cube["k_tuned"] = dims[:-1], np.where(has_k & tuned, chosen[..., 0] + 1.0, np.nan)
    cube["status"] = dims, np.zeros(shape, np.int8)
    status = np.where(usable, Status.OK, Status.NOT_TUNED).astype(np.int8)
    cube["status_tuned"] = dims[:-1], np.broadcast_to(status, shape[:-1]).copy()
    settings = {"inner_folds": 5 * tuned, "tune_by": "c_index", "folds": folds, "model": "cox"}
    settings |= {"k": list(range(1, ks + 1)), "design": {"name": "Made"}}
    return cube.assign_coords(has_k=("method", has_k)).assign_attrs(
        {"daskdr_kind": "cube", "protocol": "nested", "n_samples": 120, "n_genes": 500},
        source=source,
        test_fraction=1 / folds,
        settings=json.dumps(settings),
        versions=json.dumps({"daskdr": "0.1.0"}),
        **attrs,
    )


@pytest.fixture(scope="session")
def make_cube():
    return build_cube


@pytest.fixture(scope="session")
def cohorts():
    """Two cohorts of one population. The first gene has the strongest effect, and markup."""
    rng = np.random.default_rng(0)
    ids = ["<img src=x onerror=alert(1)>", "</script><b>", *(f"G{j}" for j in range(298))]

    def draw(prefix):
        genes, age = rng.standard_normal((120, 300)), rng.standard_normal(120)
        genes[:, 1:12] += genes[:, :1] * np.linspace(-0.8, 0.8, 11)
        genes[:, -1] = 1.0
        death = rng.exponential(np.exp(-1.2 * genes[:, 0] - 0.3 * age))
        censoring = rng.exponential(2.5, 120)
        return daskdr.make_cohort(
            genes,
            np.minimum(death, censoring),
            death <= censoring,
            covariates={"<i>age": age},
            gene_ids=ids,
            sample_ids=[f"<u>{prefix}{i}" for i in range(120)],
        )

    return draw("trainee"), draw("patient")


@pytest.fixture(scope="session")
def screen(cohorts):
    return daskdr.screen(cohorts[0], "cox")


@pytest.fixture(scope="session")
def validation(cohorts):
    signature = daskdr.fit(cohorts[0], "spca", k=1, adjust=["<i>age"])
    return daskdr.validate(signature, cohorts[1], groups=3, bootstrap=100)
