import numpy as np
import pytest
import xarray as xr

from daskdr import storage
from daskdr.storage import Ledger, blank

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
