"""GEO, GCT, cBioPortal, AnnData, Parquet, Excel, URLs and the command line."""

import fsspec
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import sparse

import daskdr
from daskdr import DaskdrError
from daskdr.cli import main


def series_matrix(study, rows=7):
    def line(field, cells):
        return "\t".join([f"!Sample_{field}", *(f'"{cell}"' for cell in cells)]) + "\n"

    clinical = study.clinical.sort_index()
    described = [
        [f"{key}: {value}" for key, value in row.items()] for _, row in clinical.iterrows()
    ]
    described[1] = described[1][::-1]
    described[2] = [*described[2][:2], described[2][3], ""]  # no age, so the stage moves up
    return (
        '!Series_title\t"A "small" study"\n\n'
        + line("title", [f"tumour {i}" for i in range(6)])
        + line("geo_accession", clinical.index)
        + "".join(line("characteristics_ch1", cells) for cells in zip(*described, strict=True))
        + "!series_matrix_table_begin\n"
        + study.matrix[:rows].rename_axis("ID_REF").to_csv(sep="\t")
        + "!series_matrix_table_end\n"
    )


def test_geo_characteristics_count_by_key(study):
    cohort = study.ingest(series_matrix(study), False)
    study.check(cohort)
    np.testing.assert_array_equal(cohort.age, [61.5, 48, np.nan, 55, 66, 59])
    assert list(cohort.stage.values) == ["I", "II", "II", "I", "III", "I"]


def test_geo_empty_or_truncated(study):
    with pytest.raises(DaskdrError, match="no rows"):
        study.ingest(series_matrix(study, rows=0), False)
    with pytest.raises(DaskdrError, match="truncated"):
        study.ingest(series_matrix(study).removesuffix("!series_matrix_table_end\n"), False)


def test_geo_titles_link_other_tables(study):
    titles = {f"P-{i + 1}": f"tumour {i}" for i in range(6)}
    cohort = study.ingest(study.matrix.rename(columns=titles), series_matrix(study, rows=0))
    np.testing.assert_array_equal(cohort.time, study.clinical["time"].sort_index())
    smoking = pd.DataFrame({"id": list(titles.values())[::-1], "packs": range(6)})
    cohort = study.ingest(series_matrix(study), smoking.to_csv(index=False))
    assert list(cohort.packs.values) == [5, 4, 3, 2, 1, 0]


def test_gct(study):
    table = study.matrix.copy()
    table.insert(0, "Description", range(7))
    body = table.to_csv(sep="\t")
    study.check(study.ingest("#1.2\t\t\n7\t6\t\n" + body))
    for sizes in ("8\t6", "7\t5", "seven"):
        with pytest.raises(DaskdrError, match="truncated or damaged"):
            study.ingest(f"#1.2\n{sizes}\n{body}")
    annotated = pd.concat([study.clinical.T, table])[table.columns]
    cohort = study.ingest("#1.3\n7\t6\t1\t4\n" + annotated.to_csv(sep="\t", na_rep="-666"), False)
    study.check(cohort)
    assert cohort.stage[4] == "III"


def test_cbioportal_folder(study):
    def clinical_file(name, table):
        notes = "".join("#" + "\t".join([word] * table.shape[1]) + "\n" for word in ("A b", "1"))
        study.file(f"data_clinical_{name}.txt", notes + table.to_csv(sep="\t", index=False))

    patients = study.clinical.rename(lambda name: f"case {name}").rename_axis("PATIENT_ID")
    patients["OS_STATUS"] = patients.pop("event").map({0: "0:LIVING", 1: "1:DECEASED"})
    clinical_file("patient", patients.rename(columns={"time": "OS_MONTHS"}).reset_index())
    samples = [(f"case {name}", name, "Primary") for name in study.matrix]
    samples.append(("case P-2", "M-1", "Metastasis"))
    clinical_file(
        "sample", pd.DataFrame(samples, columns=["PATIENT_ID", "SAMPLE_ID", "SAMPLE_TYPE"])
    )
    text = study.matrix.assign(**{"M-1": 0.5}).rename_axis("Hugo_Symbol").to_csv(sep="\t")
    for name in ("data_mrna_seq.txt", "data_mrna_seq_zscores.txt", "data_cna.txt", "meta_mrna.txt"):
        study.file(name, text)
    cohort = daskdr.ingest(study.folder)
    study.check(cohort)
    assert "same patient is used: M-1" in daskdr.info(cohort)
    study.file("data_mrna_agilent.txt", text)
    with pytest.raises(DaskdrError, match=r"data_mrna_agilent.txt, data_mrna_seq.txt"):
        daskdr.ingest(study.folder)
    study.check(daskdr.ingest(study.folder / "data_mrna_seq.txt", study.folder))


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def test_anndata(study, layout):
    anndata = pytest.importorskip("anndata")
    values = study.matrix.T.to_numpy()
    data = anndata.AnnData(
        layout(values),
        study.clinical.sort_index(),
        study.matrix[[]],
        layers={"twice": layout(2 * values)},
    )
    path = study.folder / "x.h5ad"
    data.write_h5ad(path)
    study.check(daskdr.ingest(path))
    study.check(daskdr.ingest(path, layer="twice"), 2 * study.matrix)
    study.check(daskdr.ingest(data, study.clinical))
    study.check(daskdr.make_cohort(data, "time", "event"))
    with pytest.raises(DaskdrError, match="not a whole AnnData"):
        study.ingest(path.read_bytes()[:3000])


def test_parquet_and_data_frames(study):
    clinical = study.clinical.to_parquet()
    flat = study.matrix.reset_index()
    for table in (study.matrix, study.matrix.T, flat, flat[[*study.matrix, "gene"]]):
        study.check(study.ingest(table.to_parquet(), clinical))
        study.check(daskdr.ingest(table, study.clinical.reset_index()))
    with pytest.raises(DaskdrError, match="truncated"):
        study.ingest(study.matrix.to_parquet()[:-50])


def test_excel(study):
    pytest.importorskip("openpyxl")
    path = study.folder / "clinical.xlsx"

    def write(*titles):
        with pd.ExcelWriter(path) as book:
            pd.DataFrame({"About": ["Table S1"]}).to_excel(book, sheet_name="Notes", index=False)
            for title in titles:
                study.clinical.to_excel(book, sheet_name=title, startrow=2, startcol=1)
                book.sheets[title]["A1"] = "Patients of the study"

    write("Patients")
    study.check(study.ingest(clinical=path))
    write("Patients", "Copy")
    with pytest.raises(DaskdrError, match="--sheet"):
        study.ingest(clinical=path)
    study.check(study.ingest(clinical=path, sheet="copy"))
    with pytest.raises(DaskdrError, match="damaged"):
        study.ingest(clinical=path.read_bytes()[:900])


def test_urls_leave_no_credentials_in_the_store(study):
    url = "memory://user:secret@host/x.csv"
    with fsspec.open(url, "w") as file:
        file.write(study.matrix.to_csv())
    cohort = daskdr.ingest(url, study.clinical, out=study.folder / "c.zarr")
    study.check(cohort)
    assert "host/x.csv" in cohort.attrs["account"]
    assert "secret" not in (study.folder / "c.zarr" / "zarr.json").read_text()


def test_command_line(study, caplog):
    study.clinical["event"] += 1
    matrix = study.file("x [1].csv", study.matrix.to_csv())
    clinical, out = study.file("c.csv", study.clinical.to_csv()), str(study.folder / "c.zarr")
    command = ["ingest", str(matrix), "--clinical", str(clinical), "--out", out]
    for extra, message in (
        ([], "--event-value"),
        (["--time", "tme", "--event", "event"], "Did you mean 'time'"),
        (["--clinical", "absent.csv"], "no file absent.csv"),
    ):
        result = CliRunner().invoke(main, command + extra)
        assert result.exit_code == 1 and message in result.stderr
    result = CliRunner().invoke(main, [*command, "--event-value", "2"])
    assert "6 samples and 7 genes" in result.stdout
    shown = CliRunner().invoke(main, ["info", out]).stdout
    assert "1 = censored, 2 = event" in caplog.text
    assert all(line in shown for line in caplog.messages[-1].splitlines())
