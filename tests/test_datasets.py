import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest
import rdata
from numpy.testing import assert_allclose

from daskdr import DaskdrError, datasets


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """A host on loopback that serves a small stand-in for one file."""
    folder = tmp_path / "served" / datasets._PACKAGES["bujar"] / "data"
    folder.mkdir(parents=True)
    table = {"survtime": [1.0, 2, 3], "status": [1.0, 0, 1], "g1": [4.0, 5, 7], "g2": [0.0, 1, 0]}
    rdata.write_rda(folder / "chop.rda", {"chop": pd.DataFrame(table)})
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as host:
        threading.Thread(target=host.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(datasets, "HOST", f"http://127.0.0.1:{host.server_port}")
        monkeypatch.setenv("DASKDR_DATA_DIR", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield folder / "chop.rda"
        host.shutdown()


def test_a_download_is_checked_and_kept(server, monkeypatch):
    digest = hashlib.sha256(server.read_bytes()).hexdigest()
    monkeypatch.setitem(datasets._FILES, "chop", ("bujar", digest))
    assert datasets.load("chop").expression.values.tolist() == [[4, 5, 7], [0, 1, 0]]
    server.unlink()
    assert "Lenz" in datasets.load("dlbcl_lenz2008_chop").attrs["citation"]


@pytest.mark.parametrize(("name", "cause"), [("chop", "damaged"), ("rchop", "HTTPError")])
def test_a_failed_download_is_explained_and_leaves_nothing(tmp_path, name, cause):
    with pytest.raises(DaskdrError, match=cause):
        datasets.load(name)
    assert not list((tmp_path / "cache").iterdir())


def test_another_file_of_that_name_is_refused_and_left_alone(tmp_path):
    (tmp_path / "chop.rda").write_text("mine")
    with pytest.raises(DaskdrError, match="not the published file"):
        datasets.load("chop", folder=tmp_path)
    assert (tmp_path / "chop.rda").read_text() == "mine"


@pytest.mark.parametrize("name", datasets.DATASETS)
def test_each_cohort_equals_its_tables(public_data, name):
    cohort = datasets.load(name, folder=public_data / "sources")
    tables = public_data / "cohorts" / name
    genes = pd.read_csv(tables / "expression.tsv.gz", sep="\t", index_col=0)
    clinical = pd.read_csv(tables / "clinical.csv", index_col=0).loc[cohort["sample"].values]
    assert cohort.expression.shape == genes.shape
    assert_allclose(cohort.expression, genes[clinical.index], rtol=1e-5, atol=1e-9)
    for column in {"time", "event", "age", "stage", "n_stage"} & set(clinical):
        assert_allclose(cohort[column].values.astype(np.float64), clinical[column])
