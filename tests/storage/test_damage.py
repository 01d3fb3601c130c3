import errno
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from daskdr import DaskdrError, storage

VALUES = np.random.default_rng(0).normal(size=(6, 3))
DATASET = xr.Dataset(
    {"x": (("gene", "sample"), VALUES), "gene_id": ("gene", list("abcdef"))},
    coords={"sample": list("uvw")},
)


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


DAMAGE = {
    "missing": Path.unlink,
    "emptied": lambda path: path.write_bytes(b""),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:-1]),
    "altered": flip,
}


def whole(url):
    storage.write_dataset(DATASET, url, kind="cube", chunks={"gene": 2})


def by_blocks(url):
    template = DATASET.assign(
        x=storage.blank(("gene", "sample"), (6, 3), np.nan),
        gene_id=storage.blank(("gene",), (6,), ""),
    )
    ledger = storage.Ledger.create(url, template, kind="cube", blocks={"gene": 2})
    ledger.write({}, {name: DATASET[name].values for name in DATASET.data_vars})


@pytest.fixture(params=[whole, by_blocks])
def store(request, tmp_path):
    request.param(tmp_path / "s.zarr")
    return tmp_path / "s.zarr"


def load(store):
    return storage.open_dataset(store, kind="cube").load()


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_to_any_file_is_an_error_that_names_the_store(store, damage):
    files = [path for path in store.rglob("*") if path.is_file() and path.stat().st_size]
    files.remove(store / "_daskdr" / "zarr.json")  # only for other readers
    assert len(files) >= 12
    for path in files:
        content = path.read_bytes()
        DAMAGE[damage](path)
        with pytest.raises(DaskdrError, match=r"s\.zarr is damaged"):
            load(store)
        path.write_bytes(content)
    xr.testing.assert_equal(load(store), DATASET)


def test_a_chunk_from_elsewhere_is_an_error(store):
    shutil.copy(store / "x/c/0/0", store / "x/c/1/0")
    with pytest.raises(DaskdrError, match="x/c/1/0 is not the chunk that was written"):
        load(store)


def test_a_missing_variable_is_an_error(store):
    shutil.rmtree(store / "gene_id")
    with pytest.raises(DaskdrError, match="damaged"):
        load(store)


def test_a_store_replaced_after_opening_is_never_mixed_with_its_successor(store):
    opened = storage.open_dataset(store, kind="cube")
    storage.write_dataset(
        DATASET[["x"]] + 1, store, kind="cube", chunks={"gene": 2}, overwrite=True
    )
    with pytest.raises(DaskdrError, match=r"replaced after you opened it"):
        opened.load()


@pytest.mark.parametrize("file", ["zarr.json", "_daskdr/manifest.json"])
def test_a_newer_format_is_refused(store, file):
    fields = json.loads((store / file).read_text())
    fields.get("attributes", fields)["format_version"] = 99
    (store / file).write_text(json.dumps(fields))
    with pytest.raises(DaskdrError, match=r"format version 99.*Upgrade"):
        load(store)


def test_what_is_not_the_wanted_store_is_named(store, tmp_path):
    with pytest.raises(DaskdrError, match="is a cube, and a cohort is needed"):
        storage.open_dataset(store, kind="cohort")
    with pytest.raises(DaskdrError, match="There is no store at"):
        load(tmp_path / "absent")
    for other in (tmp_path, store / "zarr.json"):
        with pytest.raises(DaskdrError, match="not a daskdr store"):
            load(other)


def test_overwriting_never_deletes_a_users_files(store, tmp_path):
    (store / "notes.txt").write_text("mine")
    for target in (tmp_path, store, store / "notes.txt", store / "notes.txt" / "x.zarr"):
        with pytest.raises(DaskdrError, match="another path"):
            storage.write_dataset(DATASET, target, kind="cube", overwrite=True)
    (store / "_daskdr/manifest.json").unlink()
    with pytest.raises(DaskdrError, match=r"also holds notes\.txt"):
        storage.write_dataset(DATASET, store, kind="cube", overwrite=True)
    assert (store / "notes.txt").read_text() == "mine"
    (store / "notes.txt").unlink()
    storage.write_dataset(DATASET, store, kind="cube", overwrite=True)  # a damaged one may go
    xr.testing.assert_equal(load(store), DATASET)


def test_a_full_disk_leaves_the_old_store_and_nothing_else(store, monkeypatch):
    write_bytes = Path.write_bytes

    def fail(path, content):
        write_bytes(path, content[:3] if "/x/" in str(path) else content)
        if "/x/" in str(path):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fail)
    with pytest.raises(DaskdrError, match=r"Cannot write \S*/s\.zarr: No space left.*Free some"):
        storage.write_dataset(DATASET.chunk(), store, kind="cube", overwrite=True)
    assert list(store.parent.iterdir()) == [store]
    xr.testing.assert_equal(load(store), DATASET)


@pytest.mark.parametrize(
    "url", ["nofs://me:hunter2@host/c.zarr", "memory://me:hun/ter2@b/c", "memory://b/c?sig=hunter2"]
)
def test_messages_hold_no_credentials(url):
    with pytest.raises(DaskdrError) as caught:
        load(url)
    assert "ter2" not in str(caught.value) and "***" in str(caught.value)
    assert caught.value.__cause__ is None
