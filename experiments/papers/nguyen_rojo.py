"""Nguyen and Rojo (2009): rank-based PLS, under their protocol and then without its leak.

python -m experiments.papers.nguyen_rojo
"""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import daskdr
from experiments.running import Run, experiment, series

STUDY = Path(__file__).with_suffix(".toml")
SETTINGS = tomllib.loads(STUDY.read_text())
METHODS, MODELS = SETTINGS["methods"], SETTINGS["design"]["errors"]
COHORTS = {
    "DLBCL": "dlbcl_rosenwald2002",
    "Harvard": "lung_bhattacharjee2001",
    "Michigan": "lung_beer2002",
}
PUBLISHED = Path(__file__).with_name("nguyen_rojo_published.csv")
TOP_GENES = (25, 50, 100, 250, 500, 1000)


def against_pca(cube: xr.Dataset, k: str) -> pd.DataFrame:
    """Each method's fit error, and its paired difference from that of ``pca``."""
    means = cube.dr.summary("fit_error", k=k)
    keys = [dim for dim in ("p", "errors", "model") if dim in cube.dims] + ["method"]
    gaps = cube.dr.contrast(reference="pca", metrics="fit_error", k=k)
    gaps = gaps.rename(columns={"low": "difference_low", "high": "difference_high"})
    gaps = gaps[[*keys, "difference", "difference_low", "difference_high"]]
    table = means[[*keys, "k", "mean", "low", "high", "cells", "failed"]].merge(gaps, how="left")
    return table.assign(protocol=cube.attrs["protocol"])


def simulation(run: Run) -> None:
    """Figures 1 and 2: the three measures at the K with the least cross-validated error."""
    cube = daskdr.run_study(STUDY, replicates=run.size(None, 2), out=run.cubes / "simulation.zarr")
    best = against_pca(cube, "best")
    measures = cube.dr.summary(k="each").merge(best[["p", "errors", "method", "k"]])
    run.table("simulation", best)
    measures = measures[["errors", "p", "method", "k", "metric", "mean", "se", "cells"]]
    run.table("simulation_measures", measures)
    lines = {
        "mark": {"type": "line", "point": True, "strokeWidth": 1.5},
        "width": 220,
        "height": 170,
        "encoding": {
            "x": {"field": "p", "type": "quantitative", "title": "Genes"},
            "y": {"field": "mean", "type": "quantitative", "title": None}
            | {"scale": {"type": "log", "nice": False}, "axis": {"grid": False}},
            **series("method", METHODS),
        },
    }
    spec = {
        "title": {"text": "The Nguyen–Rojo simulation", "subtitle": cube.attrs["leak_warning"]},
        "facet": {"row": {"field": "errors", "sort": MODELS}, "column": {"field": "metric"}},
        "spec": lines,
        "resolve": {"scale": {"y": "independent"}},
    }
    run.figure("simulation", measures, spec)


def nested_simulation(run: Run) -> None:
    """The same design with everything, K included, learnt on the training half."""
    cube = daskdr.compare(
        daskdr.designs.NguyenRojo(p=run.size([100, 800, 1600], [100]), errors=MODELS),
        [*METHODS, "null"],
        replicates=run.size(400, 2),
        folds=2,
        tune_by="fit_error",
        metrics=["fit_error", "c_index"],
        out=run.cubes / "nested.zarr",
    )
    run.table("simulation_nested", against_pca(cube, "tuned"))


def cohorts(run: Run) -> None:
    """Tables 1 to 3, and tables 1 and 2 again under ``nested``."""
    errors, shared = [], []
    for title, name in COHORTS.items():
        cohort = run.cohort(name)
        for protocol, k, options in (
            ("reduce-first", "best", {"replicates": run.size(1000, 2), "inner_folds": 0}),
            ("nested", "tuned", {"replicates": run.size(20, 1), "tune_by": "fit_error"}),
        ):
            cube = daskdr.compare(
                cohort,
                [*METHODS, "null"],
                k=run.size("1-15", "1-3"),
                model=MODELS,
                protocol=protocol,
                metrics=["fit_error"],
                zero_time=0.001,
                out=run.cubes / f"{title}-{protocol}.zarr",
                **options,
            )
            errors.append(against_pca(cube, k).assign(cohort=title))
        shared += [{"cohort": title, **row} for row in shared_genes(cohort)]
    published = pd.read_csv(PUBLISHED, comment="#").assign(protocol="reduce-first")
    table = pd.concat(errors).merge(published, how="left")
    run.table("cohorts", table.set_index(["cohort", "model", "protocol"]).reset_index())
    run.table("shared_genes", pd.DataFrame(shared))
    run.figure("cohorts", table[table["method"] != "pca"], _advantage_figure())


def shared_genes(cohort: xr.Dataset) -> list[dict[str, object]]:
    """How many of the most important genes a PLS shares with its rank-based version."""
    rows: list[dict[str, object]] = []
    for method in ("mpls", "rwpls", "mipls"):
        fits = [
            daskdr.fit(cohort, name, k=1, model="exponential", zero_time=0.001)
            for name in (method, f"r{method}")
        ]
        plain, ranked = (np.argsort(-fit.genes["importance"].values) for fit in fits)
        counts = {f"top_{top}": len(np.intersect1d(plain[:top], ranked[:top])) for top in TOP_GENES}
        rows.append({"pair": f"{method}, r{method}", **counts})
    return rows


def _advantage_figure() -> dict[str, object]:
    place = {
        "y": {"field": "method", "type": "nominal", "sort": [*METHODS, "null"], "title": None},
        "yOffset": {"field": "protocol"},
        "color": {"field": "protocol", "scale": {"range": ["#0072B2", "#D55E00"]}},
    }
    axis = {"type": "quantitative", "title": "Fit error less that of pca"}
    interval = {"x": {"field": "difference_low", **axis}, "x2": {"field": "difference_high"}}
    layers = [
        {"mark": {"type": "rule", "color": "#999"}, "encoding": {"x": {"datum": 0}}},
        {"mark": "rule", "encoding": place | interval},
        {"mark": "circle", "encoding": place | {"x": {"field": "difference", **axis}}},
    ]
    return {
        "title": {
            "text": "Paired differences from pca, with 95% intervals. Lower is better.",
            "subtitle": "reduce-first learns the components from the test outcomes too.",
        },
        "facet": {"row": {"field": "cohort"}, "column": {"field": "model", "sort": MODELS}},
        "spec": {"layer": layers, "width": 170, "height": 190},
        "resolve": {"scale": {"x": "independent"}},
    }


if __name__ == "__main__":
    parts = {"simulation": simulation, "nested": nested_simulation, "cohorts": cohorts}
    with experiment(__file__, *parts) as run:
        for part in run.parts:
            parts[part](run)
