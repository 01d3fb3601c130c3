import dataclasses
import itertools

import numpy as np
import pytest
import xarray as xr

from daskdr import DaskdrError, storage
from daskdr.storage import Ledger, blank
from daskdr.storage.folder import Folder

DIMS = ("replicate", "fold", "method")
TRUTH = np.random.default_rng(0).normal(size=(9, 2, 5))


def template(replicates, methods):
    shape = (replicates, 2, methods)
    return xr.Dataset(
        {"score": blank(DIMS, shape, np.nan), "status": blank(DIMS, shape, np.int8(9))},
        coords={"replicate": np.arange(replicates), "method": list("abcde")[:methods]},
    )


def create(url, replicates=5, methods=2):
    blocks = {"replicate": 2, "method": 2}
    return Ledger.create(url, template(replicates, methods), kind="cube", blocks=blocks)


def fill(ledger, regions, noise=0.0):
    """Returns the number of cells written."""
    cells = 0
    for region in regions:
        score = TRUTH[region["replicate"], :, region["method"]] + noise
        ledger.write(region, {"score": score, "status": np.zeros(score.shape, "int8")})
        cells += score.size
    return cells


def read(url):
    return storage.open_dataset(url, kind="cube").load()


@pytest.fixture(params=["local", "memory"])
def url(request, tmp_path):
    return f"{'memory:/' if request.param == 'memory' else ''}{tmp_path}/cube.zarr"


def test_unfinished_cells_are_blank_and_a_rerun_does_only_those(url):
    with storage.run_lock(url):
        assert storage.store_kind(url) is None
        ledger = create(url)
        fill(ledger, ledger.missing()[:2])
    cube = read(url)
    assert (cube.status[4] == 9).all() and cube.score[4].isnull().all()
    assert storage.unfinished(url) == 1
    ledger = Ledger.extend(url, template(5, 2))
    assert fill(ledger, ledger.missing()) == 4
    assert ledger.missing() == []
    np.testing.assert_array_equal(read(url).score, TRUTH[:5, :, :2])


def test_growth_adds_only_the_new_cells(url):
    ledger = create(url)
    cells = fill(ledger, ledger.missing())
    for replicates, methods in [(7, 2), (7, 3), (7, 5), (9, 5)]:
        ledger = Ledger.extend(url, template(replicates, methods))
        assert (read(url).status == 0).sum() == cells
        cells += fill(ledger, ledger.missing())
        assert cells == replicates * 2 * methods
    np.testing.assert_array_equal(read(url).score, TRUTH)


def test_a_lost_block_is_an_error_until_a_rerun_does_it_again(tmp_path, caplog):
    ledger = create(tmp_path)
    fill(ledger, ledger.missing())
    (tmp_path / "score/c/1/0/0").unlink()
    with pytest.raises(DaskdrError, match="score/c/1/0/0 is missing"):
        read(tmp_path)
    assert fill(ledger, ledger.missing()) == 8
    assert "1 damaged block" in caplog.text
    np.testing.assert_array_equal(read(tmp_path).score, TRUTH[:5, :, :2])


class Killed(BaseException):
    pass


def killed_at_each_step(monkeypatch, work):
    """Run ``work`` up to its first change of a file, then up to its second, and so on."""
    write, remove = Folder.write, Folder.remove
    for steps in itertools.count():
        budget = iter(range(steps))

        def step(change, *arguments, budget=budget):
            if next(budget, None) is None:
                raise Killed
            change(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(
                Folder, "write", lambda f, files: [step(write, f, dict([x])) for x in files.items()]
            )
            patch.setattr(Folder, "remove", lambda f, key="": step(remove, f, key))
            try:
                return work(steps)
            except Killed:
                pass
        yield steps


def test_a_kill_at_any_step_leaves_no_wrong_cell_and_a_rerun_finishes(tmp_path, monkeypatch):
    def study(attempt):
        url = tmp_path / str(attempt)
        if storage.store_kind(url) is None:
            ledger = create(url, 1)
            fill(ledger, ledger.missing())
        ledger = Ledger.extend(url, template(3, 2))
        fill(ledger, ledger.missing())

    finished = 0
    for attempt in killed_at_each_step(monkeypatch, study):
        url = tmp_path / str(attempt)
        if storage.store_kind(url):
            cube = read(url)
            done = cube.status.values == 0
            truth = TRUTH[: cube.sizes["replicate"], :, :2]
            np.testing.assert_array_equal(cube.score, np.where(done, truth, np.nan))
            assert done.sum() >= finished
            finished = done.sum()
        study(attempt)
        np.testing.assert_array_equal(read(url).score, TRUTH[:3, :, :2])
    assert attempt > 30 and finished == 8


def test_a_second_writer_that_rounds_otherwise_and_dies_does_no_harm(tmp_path, monkeypatch):
    ledger = create(tmp_path, 2)
    regions = ledger.missing()
    fill(ledger, regions)
    for _ in killed_at_each_step(monkeypatch, lambda n: fill(ledger, regions, noise=n * 1e-15)):
        np.testing.assert_allclose(read(tmp_path).score, TRUTH[:2, :, :2], atol=1e-13)


def test_a_stray_worker_of_an_older_run_cannot_pass_for_finished_work(tmp_path):
    old = create(tmp_path, 1)
    regions = old.missing()
    new = Ledger.extend(tmp_path, template(2, 2))
    fill(new, new.missing())
    fill(old, regions)
    assert fill(new, new.missing()) == 8
    create(tmp_path)
    with pytest.raises(DaskdrError, match="removed or replaced"):
        fill(old, regions)


def test_a_worker_with_another_daskdr_writes_nothing(url):
    ledger = dataclasses.replace(create(url), writer="0.0.1+0")
    with pytest.raises(DaskdrError, match="same daskdr"):
        fill(ledger, ledger.missing())
    assert storage.unfinished(url) == 3


def test_a_store_cannot_shrink(url):
    create(url)
    with pytest.raises(DaskdrError, match="larger"):
        Ledger.extend(url, template(3, 2))


@pytest.mark.filterwarnings("error")
def test_xarray_reads_a_store_that_is_filling(tmp_path):
    ledger = create(tmp_path)
    fill(ledger, ledger.missing()[1:])
    plain = xr.open_zarr(tmp_path, consolidated=False)
    np.testing.assert_array_equal(plain.score, read(tmp_path).score)
    np.testing.assert_array_equal(plain.status, read(tmp_path).status)
