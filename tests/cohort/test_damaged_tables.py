"""Any table that is written and then damaged gives the right cohort or a clear error."""

import csv
import gzip
import logging

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from daskdr import DaskdrError

QUICK = settings(
    max_examples=100,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

savings = st.fixed_dictionaries(
    {
        "sep": st.sampled_from(",;\t"),
        "decimal": st.sampled_from(".,"),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "lineterminator": st.sampled_from(["\n", "\r\n"]),
        "na_rep": st.sampled_from(["", "NA"]),
    }
)
names = st.text("ABab12 ,;\"'-.é", min_size=1, max_size=6).map(lambda text: f"g{text}x")
values = st.floats(allow_infinity=False) | st.integers(-5000, 5000).map(lambda x: x / 100)


@pytest.fixture(autouse=True)
def quiet(caplog):
    caplog.set_level(logging.ERROR, "daskdr")


@QUICK
@given(
    genes=st.dictionaries(names, st.lists(values, min_size=6, max_size=6), min_size=1, max_size=5),
    saving=savings,
    flip=st.booleans(),
)
def test_any_table_is_read_exactly(study, genes, saving, flip):
    matrix = pd.DataFrame(genes, study.matrix.columns).T
    matrix.loc["TP53"] = 1.25  # shows the decimal mark
    text = (matrix.T if flip else matrix).to_csv(**saving)
    study.check(study.ingest(text, study.clinical.to_csv(**saving)), matrix)


@QUICK
@given(saving=savings, flip=st.booleans(), data=st.data())
def test_a_lost_or_added_cell_is_never_read_as_shifted(study, saving, flip, data):
    saving |= {"decimal": ".", "lineterminator": "\n"}
    table = study.matrix.T.rename_axis("sample") if flip else study.matrix
    rows = [line.split(saving["sep"]) for line in table.to_csv(**saving).splitlines()]
    row = data.draw(st.sampled_from(rows))
    position = data.draw(st.integers(0, len(row) - 1))
    row[position : position + 1] = data.draw(st.sampled_from([[], ["7", row[position]]]))
    try:
        cohort = study.ingest("\n".join(map(saving["sep"].join, rows)))
    except DaskdrError:
        return
    study.check(cohort)


@QUICK
@given(saving=savings, which=st.integers(0, 1), packed=st.booleans(), data=st.data())
def test_damaged_bytes_change_no_other_value(study, saving, which, packed, data):
    files = [table.to_csv(**saving).encode() for table in (study.matrix, study.clinical)]
    content = gzip.compress(files[which], mtime=0) if packed else files[which]
    start = data.draw(st.integers(0, len(content) - 1))
    length = data.draw(st.sampled_from([0, 1, 10**6]))
    junk = data.draw(st.sampled_from([b"", *(bytes([byte]) for byte in b'\0\xff\n",;\t #x')]))
    files[which] = content[:start] + junk + content[start + length :]
    try:
        cohort = study.ingest(*files)
    except DaskdrError:
        return
    if packed:
        study.check(cohort)
    # Plain text has no checksum, so the one cell that was hit may read as another valid one.
    found = pd.DataFrame(cohort.expression.values, cohort.gene_id.values, cohort["sample"].values)
    found, expected = found.align(study.matrix, join="inner")
    times = study.clinical["time"][found.columns]
    wrong = np.sum(cohort.time.sel(sample=found.columns).values != times)
    assert wrong + np.count_nonzero(found != expected) <= 1
