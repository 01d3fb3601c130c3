"""Farhadian et al. (2014): wavelets against supervised PCA and PLS-Cox on the top genes.

python -m experiments.papers.farhadian
"""

from typing import Any

import pandas as pd
import xarray as xr

import daskdr
from daskdr.methods import SPCA, CoxPLS, Wavelet
from experiments.running import Run, experiment

CRITERIA = ["r2", "cpe", "c_index", "lr", "ibs"]
CLINICAL = ["age", "sex", "stage", "t_stage", "n_stage"]


def compare(run: Run, name: str, source: Any, genes: int, **options: Any) -> xr.Dataset:
    """Fifty splits of 2:1. Haar halves the genes; the others stop at 75% of their variance."""
    methods = [
        Wavelet(label="wavelet"),
        Wavelet(align=True, label="wavelet, aligned"),
        SPCA(genes=genes, variance=0.75, label="spca"),
        CoxPLS(genes=genes, variance=0.75, label="coxpls"),
    ]
    cube = daskdr.compare(
        source,
        methods,
        k=[genes // 2, genes],
        replicates=run.size(50, 3),
        test_size=1 / 3,
        inner_folds=0,
        metrics=CRITERIA,
        out=run.cubes / f"{name}-{genes}.zarr",
        **options,
    )
    k = xr.DataArray([genes // 2, genes // 2, genes, genes], dims="method")
    return cube[[*CRITERIA, "status"]].sel(k=k).drop_vars("k").expand_dims(k=[genes], axis=-1)


def main(run: Run) -> None:
    """The means, the paired differences from ``wavelet``, and their box plots."""
    lung = run.cohort("lung_beer2002")
    assert lung is not None
    studies = {
        "simulated": (daskdr.designs.BairTibshirani(p=run.size(5000, 300)), None),
        "DLBCL": (run.cohort("dlbcl_rosenwald2002"), None),
        "lung": (lung, None),
        "lung with covariates": (lung, [name for name in CLINICAL if name in lung]),
    }
    means, contrasts, spreads = [], [], []
    for name, (source, adjust) in studies.items():
        for genes in run.size((6, 10, 20, 30), (6,)):
            cube = compare(run, name, source, genes, adjust=adjust)
            setting = {"data": name, "genes": genes}
            means.append(cube.dr.summary(k=genes).assign(**setting))
            contrasts.append(cube.dr.contrast("wavelet", k=genes).assign(**setting))
            gaps = cube[CRITERIA].sel({"method": "wavelet"}) - cube[CRITERIA].sel(
                {"method": ["spca", "coxpls"]}
            )
            quartiles = (
                gaps.to_dataarray("metric").compute().to_series().groupby(["metric", "method"])
            )
            spreads.append(
                quartiles.describe([0.05, 0.25, 0.75, 0.95]).reset_index().assign(**setting)
            )
    keys = ["data", "genes", "metric"]
    run.table(
        "means", pd.concat(means)[[*keys, "method", "mean", "low", "high", "cells", "failed"]]
    )
    columns = [*keys, "reference", "difference", "low", "high", "cells", "verdict"]
    run.table("wavelet_less_others", pd.concat(contrasts)[columns])
    run.figure("differences", pd.concat(spreads), _box_plots(list(studies)))


def _box_plots(studies: list[str]) -> dict[str, Any]:
    place = {
        "x": {"field": "genes", "type": "ordinal", "title": "Genes", "axis": {"labelAngle": 0}},
        "xOffset": {"field": "method"},
    }
    scale = {"range": ["#0072B2", "#E69F00"]}
    colour = {"color": {"field": "method", "title": "wavelet less", "scale": scale}}

    def height(low: str, high: str | None = None) -> dict[str, Any]:
        ends = {"y": {"field": low, "type": "quantitative", "title": None}}
        return place | ends | ({"y2": {"field": high}} if high else {})

    layers = [
        {"mark": {"type": "rule", "color": "#999"}, "encoding": {"y": {"datum": 0}}},
        {"mark": "rule", "encoding": height("5%", "95%")},
        {"mark": {"type": "bar", "size": 11}, "encoding": height("25%", "75%") | colour},
        {"mark": {"type": "tick", "color": "black", "size": 11}, "encoding": height("50%")},
    ]
    return {
        "title": [
            "Paired differences over 50 splits.",
            "Median, quartiles and 5% to 95%. Above 0 favours wavelet, except in ibs.",
        ],
        "facet": {
            "row": {"field": "data", "sort": studies, "title": None},
            "column": {"field": "metric", "sort": CRITERIA, "title": None},
        },
        "spec": {"layer": layers, "width": 150, "height": 120},
        "resolve": {"scale": {"y": "independent"}},
    }


if __name__ == "__main__":
    with experiment(__file__, "all") as run:
        main(run)
