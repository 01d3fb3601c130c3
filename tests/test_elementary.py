import numpy as np
from numpy.testing import assert_allclose

from daskdr.kernels.elementary import exp, log
from daskdr.kernels.jit import kernel
from daskdr.kernels.simd import WIDTH, all_lanes, any_lane, lane, load, splat, sqrt, store, where


@kernel
def exp_and_log(x):
    out = np.empty((2, len(x)))
    for i in range(0, len(x), WIDTH):
        store(out, (0, i), exp(load(x, i)))
        store(out, (1, i), log(load(x, i)))
    return out


@kernel
def operators(x):
    out = np.empty((2, WIDTH))
    a = load(x, 0)
    total = splat(1)
    total += 2 * a - a / 4.0
    chosen = (a > 0) & ~(a == 2.0) | (a != a)
    store(out, 0, where(chosen, sqrt(abs(-a)), 7))
    store(out, 1, total)
    return out, any_lane(chosen), all_lanes(chosen), lane(a, 3)


def test_exp_matches_numpy():
    x = np.concatenate([np.linspace(-700, 700, 8000), np.linspace(-1, 1, 7999), [np.nan]])
    assert_allclose(exp_and_log(x)[0], np.exp(x), rtol=1e-15)


def test_log_matches_numpy():
    x = np.concatenate([np.geomspace(1e-300, 1e300, 8000), np.linspace(0.5, 2, 7999), [np.nan]])
    assert_allclose(exp_and_log(x)[1], np.log(x), rtol=1e-15)


def test_operators_work_lane_by_lane():
    x = np.array([-1, 0, 1, 2, 4, 9, np.nan, -3], np.float32)
    out, some, every, fourth = operators(x)
    assert_allclose(out, [[7, 7, 1, 7, 2, 3, np.nan, 7], 1 + 1.75 * x])
    assert (some, every, fourth) == (True, False, 2)
