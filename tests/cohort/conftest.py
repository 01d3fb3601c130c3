"""A small study, as tables and as files."""

import numpy as np
import pandas as pd
import pytest

import daskdr


class Study:
    """Seven genes and six samples, with the clinical rows in another order."""

    def __init__(self, folder):
        self.folder = folder
        samples = [f"P-{i}" for i in range(1, 7)]
        genes = ["TP53", "MYC", "EGFR", "KRAS", "BRCA1", "PTEN", "CDK4"]
        values = np.random.default_rng(0).normal(3, 4, (7, 6)).round(2)
        self.matrix = pd.DataFrame(values, pd.Index(genes, name="gene"), samples)
        self.clinical = pd.DataFrame(
            {
                "time": [5.5, 2.25, 9.0, 1.5, 7.75, 3.0],
                "event": [1, 0, 1, 1, 0, 0],
                "age": [61.5, 48.0, 70.0, 55.0, 66.0, 59.0],
                "stage": ["I", "II", "II", "I", "III", "I"],
            },
            pd.Index(samples, name="sample"),
        ).iloc[[3, 0, 5, 1, 4, 2]]

    def file(self, name, content):
        path = self.folder / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def ingest(self, matrix=None, clinical=None, **options):
        """Ingest tables, text or bytes as files; the default is the study's own."""
        paths = []
        for name, given, own in (("x", matrix, self.matrix), ("c", clinical, self.clinical)):
            given = own if given is None else given
            given = given.to_csv() if isinstance(given, pd.DataFrame) else given
            paths.append(self.file(name, given) if isinstance(given, str | bytes) else given)
        return daskdr.ingest(paths[0], paths[1] or None, **options)

    def check(self, cohort, matrix=None):
        """Assert that a cohort is this study, or has these values with its outcomes."""
        matrix = self.matrix if matrix is None else matrix
        assert list(cohort["sample"].values) == list(matrix.columns)
        assert list(cohort.gene_id.values) == list(matrix.index)
        np.testing.assert_array_equal(cohort.expression.values, matrix.to_numpy())
        clinical = self.clinical.loc[matrix.columns]
        np.testing.assert_array_equal(cohort.time, clinical["time"])
        np.testing.assert_array_equal(cohort.event, clinical["event"] == 1)

    def rename(self, ours, theirs=None):
        """Give the samples other ids in the matrix, and the same or yet others in the table."""
        old = list(self.matrix.columns)
        self.matrix.columns = ours
        self.clinical = self.clinical.rename(dict(zip(old, theirs or ours, strict=True)))


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)
