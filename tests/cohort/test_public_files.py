"""Real files, each against a plain read with pandas or h5py."""

import gzip

import numpy as np
import pandas as pd
import pytest

import daskdr

COHORTS = [
    "aml_bullinger2004",
    "dlbcl_lenz2008_chop",
    "dlbcl_lenz2008_rchop",
    "dlbcl_rosenwald2002",
    "lung_beer2002",
    "lung_bhattacharjee2001",
    "mcl_rosenwald2003",
    "ovarian_gse51088",
]


def read(path, **options):
    return pd.read_csv(
        path, **{"sep": "\t", "index_col": 0} | options, float_precision="round_trip"
    )


def check(cohort, matrix, time=None, event=None):
    assert list(cohort["sample"].values) == list(matrix.columns)
    assert list(cohort.gene_id.values) == list(matrix.index.astype(str))
    np.testing.assert_array_equal(cohort.expression, matrix)
    if time is not None:
        np.testing.assert_array_equal(cohort.time, time[matrix.columns].astype(float))
        np.testing.assert_array_equal(cohort.event, event[matrix.columns])


@pytest.mark.parametrize("name", COHORTS)
def test_cohorts(public_data, name):
    folder = public_data / "cohorts" / name
    cohort = daskdr.ingest(folder / "expression.tsv.gz", folder / "clinical.csv")
    matrix, clinical = read(folder / "expression.tsv.gz"), read(folder / "clinical.csv", sep=",")
    check(cohort, matrix, clinical["time"], clinical["event"] == 1)
    for column in clinical.columns[2:]:
        found = cohort[column].to_series()
        assert found.equals(clinical[column][matrix.columns].astype(found.dtype))


def test_xena(public_data):
    folder = public_data / "raw" / "xena"
    matrix, clinical = read(folder / "miRNA_HiSeq_gene.gz"), read(folder / "KIRC_clinicalMatrix.gz")
    known = clinical.dropna(subset=["OS", "OS.time"]).index
    matrix = matrix[[name for name in matrix if name.endswith("-01") and name in known]]
    check(daskdr.ingest(folder), matrix, clinical["OS.time"], clinical["OS"] == 1)


@pytest.mark.parametrize("name", ["median", "median_Zscores"])
def test_cbioportal(public_data, name):
    folder = public_data / "raw" / "cbioportal"
    path = folder / f"data_expression_{name}.txt"
    patients = read(folder / "data_clinical_patients.txt", skiprows=4, na_values="[Not Available]")
    patients = patients.dropna(subset=["OS_MONTHS", "OS_STATUS"]).rename("{}-01".format)
    matrix = read(path)
    matrix = matrix[[sample for sample in matrix if sample in patients.index]]
    for clinical in (folder, folder / "data_clinical_patients.txt"):
        cohort = daskdr.ingest(path, clinical)
        check(cohort, matrix, patients["OS_MONTHS"], patients["OS_STATUS"] == "1:DECEASED")


def test_geo(public_data):
    path = public_data / "raw" / "geo" / "GSE14520-GPL571_series_matrix.txt.gz"
    cohort = daskdr.ingest(path)
    check(cohort, read(path, comment="!"))
    with gzip.open(path, "rt") as lines:
        tissues = next(line for line in lines if '"Tissue: ' in line).split('"')[1::2]
    assert [f"Tissue: {tissue}" for tissue in cohort["Tissue"].values] == tissues
    with pytest.raises(daskdr.DaskdrError, match="no rows"):
        daskdr.ingest(path.with_name("GSE99709_series_matrix.txt.gz"))


def test_gct(public_data):
    path = public_data / "raw" / "gct" / "Leukemia_hgu95av2.gct"
    check(daskdr.ingest(path), read(path, skiprows=2).iloc[:, 1:])
    path = path.with_name("test_p100.gct")
    cohort = daskdr.ingest(path)
    check(cohort, read(path, skiprows=[0, 1, *range(3, 22)]).iloc[:, 11:])
    assert list(cohort.pert_iname.values) == list(read(path, skiprows=2).loc["pert_iname"][11:])


def test_r_write_table(public_data):
    path = public_data / "raw" / "r_write_table" / "sample_input.txt"
    check(daskdr.ingest(path), read(path, keep_default_na=False))


def test_h5ad(public_data):
    h5py = pytest.importorskip("h5py")
    path = public_data / "raw" / "h5ad" / "10x_pbmc68k_reduced.h5ad"
    with h5py.File(path) as file:
        genes, cells = (file[axis]["index"].astype(str) for axis in ("var", "obs"))
        check(daskdr.ingest(path), pd.DataFrame(file["X"][:].T, genes, cells))
