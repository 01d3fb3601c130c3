import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import xarray as xr

from daskdr import DaskdrError, storage
from daskdr.storage import lock


def test_a_second_run_is_refused_until_the_first_ends(tmp_path):
    url = tmp_path / "new" / "cube.zarr"
    with storage.run_lock(url):
        with pytest.raises(DaskdrError, match=r"Another run \(process \d+"), storage.run_lock(url):
            pass
        with pytest.raises(DaskdrError, match="Another run"):
            storage.write_dataset(xr.Dataset(), url, kind="cube", overwrite=True)
    with storage.run_lock(url):
        pass
    assert list(tmp_path.iterdir()) == []


def test_of_runs_that_start_together_one_holds_the_lock(tmp_path):
    start, tried = threading.Barrier(4), threading.Barrier(4)

    def run(_):
        start.wait()
        try:
            with storage.run_lock(tmp_path):
                tried.wait(20)
            return True
        except DaskdrError:
            tried.wait(20)
            return False

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(run, range(4))) == 1


def test_a_killed_run_leaves_no_lock_or_draft_in_the_way(tmp_path):
    script = (
        "import os, sys; from daskdr import storage\n"
        "with storage.staged(sys.argv[1]), storage.run_lock(sys.argv[1]): os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "c.zarr"]).returncode == 9
    assert len(list(tmp_path.iterdir())) == 2
    storage.write_dataset(xr.Dataset(), tmp_path / "c.zarr", kind="cube")
    assert [path.name for path in tmp_path.iterdir()] == ["c.zarr"]


def test_a_run_on_another_machine_holds_the_lock_while_its_heart_beats(tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "HEARTBEAT_SECONDS", 0.02)
    with storage.run_lock(tmp_path):
        monkeypatch.setattr("socket.gethostname", lambda: "elsewhere")
        with pytest.raises(DaskdrError, match="Another run"), storage.run_lock(tmp_path):
            pass
    monkeypatch.setattr(lock, "SILENCE_SECONDS", 0.1)
    stale = tmp_path / lock.LOCKS / "old"
    stale.parent.mkdir(parents=True)
    stale.write_text(json.dumps({"host": "gone", "space": "", "pid": 1, "started": 0}))
    with storage.run_lock(tmp_path):
        assert not stale.exists()
