"""Result tables as files."""

import numpy as np
import pandas as pd
import pytest

from daskdr import DaskdrError
from daskdr.tables import write_table

TABLE = pd.DataFrame(
    {"id": ["a", 'b,"c"\t\n', "é"], "x": [-1 / 3, np.nan, 1e-300], "n": [1, -2, 3]}
)
READERS = {
    "tsv": lambda path: pd.read_csv(path, sep="\t", float_precision="round_trip"),
    "csv.gz": lambda path: pd.read_csv(path, float_precision="round_trip"),
    "parquet": pd.read_parquet,
    "json": lambda path: pd.read_json(path, precise_float=True),
}


@pytest.mark.parametrize("suffix", READERS)
def test_parts_come_back_exactly(tmp_path, suffix):
    path = tmp_path / "new" / f"t.{suffix}"
    write_table(iter([TABLE[:1], TABLE[1:]]), path)
    pd.testing.assert_frame_equal(READERS[suffix](path), TABLE, check_exact=True)


@pytest.mark.parametrize("dtype", [object, "category", "string"])
def test_text_cannot_become_a_formula(tmp_path, dtype):
    ids = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =x", "\tx"]
    write_table(pd.DataFrame({"=h": pd.Series([*ids, "a=b"], dtype=dtype)}), tmp_path / "t.csv")
    assert list(pd.read_csv(tmp_path / "t.csv")["'=h"]) == [*(f"'{text}" for text in ids), "a=b"]


def test_a_file_is_whole_or_as_it_was(tmp_path):
    def failing():
        yield TABLE
        raise KeyboardInterrupt

    path = tmp_path / "t.tsv"
    path.write_text("old")
    with pytest.raises(DaskdrError, match="overwrite"):
        write_table(TABLE, path)
    with pytest.raises(KeyboardInterrupt):
        write_table(failing(), path, overwrite=True)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"
    with pytest.raises(DaskdrError, match="format"):
        write_table(TABLE, tmp_path / "t.doc")
