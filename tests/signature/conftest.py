import numpy as np
import pandas as pd
import pytest

import daskdr

GENES = [f"ENSG{number:011d}.{number % 7 + 1}" for number in range(300)]


def simulate(n, seed):
    """Log-scale genes of unequal spread, 40 of which follow the risk, as do age and stage."""
    rng = np.random.default_rng(seed)
    factor = rng.standard_normal(n)
    genes = rng.standard_normal((n, len(GENES))) + np.outer(factor, np.arange(len(GENES)) < 40)
    genes = genes * np.linspace(0.5, 1.5, len(GENES)) + np.linspace(4, 12, len(GENES))
    ids = [f"P{number}" for number in range(n)]
    clinical = pd.DataFrame(
        {"age": rng.normal(60, 10, n), "stage": rng.choice(["I", "II", "III"], n)}, ids
    )
    risk = factor + 0.04 * (clinical["age"].values - 60) + 0.6 * (clinical["stage"].values == "III")
    death, censoring = rng.exponential(3 * np.exp(-risk)), rng.uniform(1, 10, n)
    time = np.round(np.minimum(death, censoring), 1)
    return daskdr.make_cohort(
        pd.DataFrame(genes, ids, GENES), time, death <= censoring, covariates=clinical
    )


@pytest.fixture(scope="session")
def train():
    return simulate(120, 0)


@pytest.fixture(scope="session")
def test():
    return simulate(90, 1)  # other patients, under the same ids


@pytest.fixture(scope="session")
def signature(train):
    return daskdr.fit(train, "pca", k=2, adjust=["age", "stage"])


@pytest.fixture(scope="session")
def patients(test):
    """The test cohort as one table of samples × genes and covariates."""
    genes = pd.DataFrame(test["expression"].values.T, test["sample"].values, GENES)
    return genes.assign(age=test["age"].values, stage=test["stage"].values)
