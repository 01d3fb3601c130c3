"""The join, and the coding of outcomes."""

import json

import numpy as np
import pandas as pd
import pytest

import daskdr
from daskdr import DaskdrError


def dropped(cohort):
    return json.loads(cohort.attrs["account"])["dropped"]


def test_every_exclusion_is_counted_with_its_reason(study):
    clinical = study.clinical.drop("P-1").astype(object)
    clinical.loc["P-2", "time"], clinical.loc["P-5", "event"] = "[Not Available]", None
    clinical.loc["Q-9"] = ["never", "lost", "old", "I"]
    cohort = study.ingest(clinical=clinical)
    study.check(cohort, study.matrix[["P-3", "P-4", "P-6"]])
    assert dropped(cohort) == {
        "not in the clinical table": ["P-1"],
        "time missing": ["P-2"],
        "status missing": ["P-5"],
    }
    assert "1 in clinical table only, without expression: Q-9" in daskdr.info(cohort)
    assert cohort.age.dtype == np.float64


def test_no_matching_ids(study):
    with pytest.raises(DaskdrError, match=r"No sample ids match.*P-1.*other P-4"):
        study.ingest(clinical=study.clinical.rename("other {}".format))


def test_row_numbers_never_join(study):
    study.rename(list("012345"))
    study.check(study.ingest(clinical=study.clinical.reset_index()))
    with pytest.raises(DaskdrError, match="No sample ids match"):
        study.ingest(clinical=study.clinical.rename("case{}".format).reset_index())


def test_the_id_column_is_found_anywhere(study):
    table = study.clinical.rename_axis("chip").reset_index()[["age", "time", "event", "chip"]]
    study.check(study.ingest(clinical=table.to_csv(index=False)))
    study.check(study.ingest(clinical=table.to_csv(index=False), sample_column="Chip"))


@pytest.mark.parametrize(
    ("ours", "theirs"), [("TCGA.A1.A0S{}", "TCGA-A1-A0S{}"), ("X12{}", "12{}"), ("a b{}", "a.b{}")]
)
def test_ids_that_r_has_changed(study, ours, theirs):
    times = study.clinical["time"].sort_index()
    study.rename(*([form.format(i) for i in range(6)] for form in (ours, theirs)))
    cohort = study.ingest()
    np.testing.assert_array_equal(cohort.time, times)
    assert "Repaired ids: 6" in daskdr.info(cohort)


def test_a_repair_must_be_one_to_one(study):
    study.rename(["a.1", "b", "c", "d", "e", "f"], ["a-1", "a_1", "c", "d", "e", "f"])
    assert dropped(study.ingest()) == {"not in the clinical table": ["a.1", "b"]}


@pytest.mark.parametrize("suffix", ["", "-01", "-01A"])
def test_tcga_barcodes(study, suffix):
    ids = ["0001-01B-11R", "0001-01A-11R", "0001-11A-01R", "0002-06A", "0003-01A", "0004-11A"]
    study.matrix.columns = [f"TCGA-AB-{name}" for name in ids]
    patients = pd.Index([f"TCGA-AB-000{i}{suffix}" for i in (4, 3, 2, 1)], name="barcode")
    clinical = pd.DataFrame({"time": [4, 3, 2, 1], "event": [1, 0, 1, 1]}, patients)
    for matrix in (study.matrix, study.matrix.iloc[:, ::-1]):
        cohort = study.ingest(matrix, clinical).sortby("sample")
        np.testing.assert_array_equal(cohort.expression, study.matrix.iloc[:, [1, 4]])
        assert list(cohort.time.values) == [1, 3]
        assert sorted(map(len, dropped(cohort).values())) == [1, 1, 2]
    if not suffix:
        assert list(study.ingest(None, clinical, sample_types=["01", "06"]).time) == [1, 2, 3]


def test_one_sample_for_each_named_patient(study):
    study.clinical["person"] = study.clinical.index.str.replace("P-6", "P-2")
    assert study.ingest().sizes["sample"] == 6
    for cohort in (
        study.ingest(patient_column="person"),
        study.ingest(clinical=study.clinical.rename(columns={"person": "Patient ID"})),
    ):
        assert dropped(cohort) == {"another sample of the same patient is used": ["P-6"]}
    study.clinical["case"] = ["yes", "no"] * 3
    assert study.ingest().sizes["sample"] == 6


def test_repeated_clinical_rows(study):
    twice = pd.concat([study.clinical.assign(age=np.nan, stage="I"), study.clinical])
    cohort = study.ingest(clinical=twice)
    study.check(cohort)
    assert cohort.age.notnull().all()
    assert list(cohort.stage.isnull().values) == [False, True, True, False, True, False]
    twice.iloc[0, 0] += 1
    with pytest.raises(DaskdrError, match="disagree on 'time' for P-4"):
        study.ingest(clinical=twice)


@pytest.mark.parametrize(
    ("censored", "event"),
    [
        ("0", "1"),
        ("0.0", "1.0"),
        ("FALSE", "TRUE"),
        ("Alive", "Dead"),
        ("0:LIVING", "1:DECEASED"),
        ("0:DiseaseFree", "1:Recurred/Progressed"),
        ("censored", "event"),
    ],
)
def test_conventional_statuses(study, censored, event):
    clinical = study.clinical.assign(event=np.where(study.clinical["event"], event, censored))
    cohort = study.ingest(clinical=clinical)
    study.check(cohort)
    assert f"{event.removesuffix('.0')} = event" in daskdr.info(cohort)


@pytest.mark.parametrize(
    ("column", "censored", "event"),
    [
        ("status", "1", "2"),
        ("status", "NED", "DOD"),
        ("status", "1:LIVING", "0:DECEASED"),
        ("censored", "1", "0"),
        ("OS_censor", "0", "1"),
        ("is alive", "True", "False"),
    ],
)
def test_ambiguous_statuses(study, column, censored, event):
    clinical = study.clinical.drop(columns="event")
    clinical[column] = np.where(study.clinical["event"], event, censored)
    options = {"clinical": clinical, "time": "time", "event": column}
    with pytest.raises(DaskdrError, match=r"ambiguous.*event_value"):
        study.ingest(**options)
    with pytest.raises(DaskdrError, match="no sample has the status 'gone'"):
        study.ingest(**options, event_value="gone")
    study.check(study.ingest(**options, event_value=event))


def test_time_in_two_columns(study):
    time, dead = study.clinical["time"], study.clinical["event"] == 1
    clinical = pd.DataFrame(
        {
            "days_to_death": time.where(dead),
            "days_to_last_followup": time.where(~dead, 0.5),
            "vital_status": np.where(dead, "Dead", "Alive"),
        }
    )
    both = list(clinical.columns[:2])
    for time in (both, both[::-1], ",".join(both), None):
        study.check(study.ingest(clinical=clinical, time=time, event="vital_status"))
    with pytest.raises(DaskdrError, match=r"3 of the 3 censored.*name both"):
        study.ingest(clinical=clinical, time="days_to_death", event="vital_status")
    clinical.loc["P-1", "days_to_death"] = np.nan  # a last visit is not a day of death
    assert dropped(study.ingest(clinical=clinical)) == {"time missing": ["P-1"]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"time": [-1, 2, -3, 4, 5, 6]}, "Negative survival time for P-4, P-6"),
        ({"time": ["2020-01-01"] * 6}, "holds dates"),
        ({"event": 0}, "no events"),
        ({"event": np.nan}, "No sample has both"),
    ],
)
def test_bad_outcomes(study, change, message):
    with pytest.raises(DaskdrError, match=message):
        study.ingest(clinical=study.clinical.assign(**change))


def test_well_known_columns(study):
    clinical = study.clinical.rename(columns={"time": "OS.time", "event": "OS"})
    cohort = study.ingest(clinical=clinical.assign(**{"PFI.time": 1, "PFI": 1}))
    study.check(cohort)
    assert "--time OS.time --event OS" in daskdr.info(cohort)
    study.check(study.ingest(clinical=clinical, event="OS"))
    with pytest.raises(DaskdrError, match=r"OS_MONTHS --event OS_STATUS; --time OS.time"):
        study.ingest(clinical=clinical.assign(OS_MONTHS=1, OS_STATUS=1))
    with pytest.raises(DaskdrError, match="candidates are: followup, died"):
        study.ingest(clinical=clinical.rename(columns={"OS.time": "followup", "OS": "died"}))


def test_a_cohort_without_outcomes(study):
    cohort = study.ingest(clinical=False, out=study.folder / "c.zarr")
    assert "time" not in cohort and "prediction only" in daskdr.info(study.folder / "c.zarr")
    cohort = study.ingest(clinical=study.clinical.drop("P-2"), outcomes=False, covariates=["age"])
    assert list(cohort.data_vars) == ["expression", "age"]
    np.testing.assert_array_equal(cohort.age[:3], [61.5, np.nan, 70])


def test_any_clinical_column_survives_the_store(study):
    names = ["ER/PR", "..", "zarr.json", "_daskdr", "Age", "größe", "a" * 300, "__x", "gene", "id"]
    for name in names:
        study.clinical[name] = study.clinical["age"]
    cohort = study.ingest(out=study.folder / "c.zarr")
    names[names.index("gene")] = "clinical_gene"
    assert list(cohort.data_vars) == ["expression", "time", "event", "age", "stage", *names]
    for name in names:
        np.testing.assert_array_equal(cohort[name], cohort.age)


def test_row_numbers_alone_are_refused_until_named(study):
    study.rename(list("123456"))
    bare = study.clinical.sort_index().reset_index(drop=True)
    with pytest.raises(DaskdrError, match="row numbers but no sample ids"):
        study.ingest(clinical=bare)
    study.check(study.ingest(clinical=bare.set_axis(range(1, 7)), sample_column="column_1"))


def test_sorted_row_numbers_never_join(study):
    study.rename(list("123456"))
    table = study.clinical.rename("case{}".format).reset_index().sort_values("age")
    with pytest.raises(DaskdrError, match="No sample ids match"):
        study.ingest(clinical=table)


def test_filtered_row_numbers_are_not_gene_ids(study):
    table = study.matrix.reset_index().set_axis([3, 0, 8, 9, 20, 21, 40])
    study.check(study.ingest(table))
    study.check(daskdr.ingest(table, study.clinical))


def test_ids_that_pandas_wrote_as_floats(study):
    study.rename([str(i) for i in range(101, 107)])
    study.check(study.ingest(clinical=study.clinical.rename(float)))


def test_times_with_a_unit_or_as_dates(study):
    times = study.clinical["time"].map("{} months".format)
    study.check(study.ingest(clinical=study.clinical.assign(time=times)))
    for odd, cause in (("9 days", "not a number"), ("9", "not a number"), ("3/1/2020", "dates")):
        with pytest.raises(DaskdrError, match=cause):
            study.ingest(clinical=study.clinical.assign(time=[odd, *times[1:]]))


def test_blanks_for_the_censored_are_refused(study):
    with pytest.raises(DaskdrError, match="marks only events"):
        study.ingest(clinical=study.clinical.replace({"event": {0: np.nan}}))


@pytest.mark.parametrize("name", ["survival", "no_event", "not dead"])
def test_more_names_that_may_invert_the_status(study, name):
    with pytest.raises(DaskdrError, match="by its name"):
        study.ingest(
            clinical=study.clinical.rename(columns={"event": name}), time="time", event=name
        )


def test_an_outcome_is_never_a_gene(study):
    table = study.matrix.T.join(study.clinical[["time", "event"]])
    study.check(study.ingest(table.assign(RFS_event=table["event"], efs_days=3.5), False))
    with pytest.raises(DaskdrError, match="outcome among its genes"):
        daskdr.make_cohort(table, table["time"], table["event"])
    with pytest.raises(DaskdrError, match="clinical table as covariates"):
        daskdr.make_cohort(table, "time", "event")


def test_row_numbers_before_numeric_sample_ids_do_not_shift_the_join(study):
    study.rename(list("123456"))
    study.check(study.ingest(study.matrix.T.rename_axis("sample").reset_index()))
