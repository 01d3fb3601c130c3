"""Accelerated failure time screens beside PyPI ``survival``, on one core; and the second stage."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray
from survival._survival import SurvregData, SurvregDistribution, survreg_fit_raw

import daskdr
from daskdr.kernels.aft import fit_aft
from daskdr.kernels.models import AFT_MODELS, Model
from daskdr.kernels.survival import Outcome
from experiments.benchmarks.harness import one_core, options, row, seconds, simulate

PEER_LAWS = {"weibull": "extreme", "lognormal": "gaussian", "loglogistic": "logistic", "log-t": "t"}
Data = tuple[NDArray[Any], NDArray[np.float64], NDArray[np.bool_]]


def our_cost(data: Data, model: str, covariates: Any = None, **settings: Any) -> float:
    """Microseconds a gene."""
    cohort = daskdr.make_cohort(*data, covariates=covariates)
    cost = seconds(lambda: daskdr.screen(cohort, model, **settings).compute())
    return cost / data[0].shape[1] * 1e6


def peer_cost(data: Data, model: str) -> float:
    """Microseconds a gene in the peer's fits alone. It must find the same coefficients."""
    genes, time, event = data
    law, ones = SurvregDistribution(PEER_LAWS[model]), np.ones(len(time))
    inputs = [
        SurvregData(np.log(time), event.astype(np.int32), np.column_stack([ones, gene]))
        for gene in genes.T
    ]
    ours = daskdr.screen(daskdr.make_cohort(*data), model)
    theirs = [survreg_fit_raw(one, law).coefficients[1] for one in inputs]
    np.testing.assert_allclose((ours["coef"] - theirs) / ours["se"], 0, atol=1e-3)
    return seconds(lambda: [survreg_fit_raw(one, law) for one in inputs]) / len(inputs) * 1e6


def against_the_peer(p: int) -> None:
    """The headline: 240 samples, tied times, a tenth of the genes prognostic."""
    genes, time, event = data = simulate(240, p)
    for model in AFT_MODELS:
        if model in PEER_LAWS:
            theirs = peer_cost((genes[:, : p // 100], time, event), model)
            row(model, our_cost(data, model), "µs a gene", "survreg_fit_raw", theirs, "40")
        else:
            row(model, our_cost(data, model), "µs a gene")


def other_shapes(cells: int) -> None:
    """Inputs that nothing was tuned to, in the Weibull model."""
    rng, p = np.random.default_rng(0), cells // 240
    genes, time, event = data = simulate(240, p)
    shapes = {f"n = {n}": simulate(n, cells // n) for n in (30, 240, 1000, 10_000)}
    shapes |= {f"{share:.0%} events": simulate(240, p, events=share) for share in (0.05, 0.95)}
    shapes["signal in every gene"] = simulate(240, p, prognostic=1)
    shapes["raw counts"] = np.exp(5 + 2 * genes).astype(np.int32), time, event
    shapes["rare binary genes"] = genes > 2.3, time, event
    shapes["missing cells"] = np.where(rng.random(genes.shape) < 0.1, np.nan, genes), time, event
    for name, shape in shapes.items():
        row(name, our_cost(shape, "weibull") / len(shape[1]) * 1e3, "ns a cell")
    table = {f"c{j}": rng.normal(size=240) for j in range(5)} | {"site": rng.integers(8, size=240)}
    adjusted = our_cost(data, "weibull", table, adjust=list(table)[:5])
    row("5 covariates", adjusted / 240 * 1e3, "ns a cell")
    row("8 strata", our_cost(data, "weibull", table, strata="site") / 240 * 1e3, "ns a cell")


def second_stage() -> None:
    """Ten paths of 1 to 15 components, as in one split of a comparison."""
    spans = np.array([(start, start + k) for start in range(0, 150, 15) for k in range(1, 16)])
    for n in (25, 160):
        components, time, event = simulate(n, 150, dtype=float)
        for model in AFT_MODELS:
            work = functools.partial(
                fit_aft, Outcome.plain(time, event), Model(model), components.T, spans
            )
            row(f"150 {model} fits, n = {n}", seconds(work) * 1e3, "ms")


if __name__ == "__main__":
    quick = options().quick
    with one_core():
        against_the_peer(20_000 if quick else 200_000)
        other_shapes(2_400_000 if quick else 24_000_000)
        second_stage()
