"""What the experiments share: their options, where they run, their cohorts and their outputs."""

import argparse
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

import daskdr
from daskdr.cluster import connect
from daskdr.results.figures import Figure
from daskdr.results.figures.style import COLOURS, CONFIG, MARKERS


@dataclass(frozen=True)
class Run:
    """One run of an experiment."""

    quick: bool
    parts: list[str]
    data: Path | None
    cubes: Path
    out: Path

    def size(self, full: Any, quick: Any) -> Any:
        """The setting for this kind of run."""
        return quick if self.quick else full

    def cohort(self, name: str) -> xr.Dataset | None:
        """A public cohort: from its tables under ``--data``, or else from ``daskdr.datasets``.

        A quick run downloads nothing. It takes a few genes, or a simulated stand-in.
        """
        tables = self.data / "cohorts" / name if self.data else None
        if tables and tables.is_dir():
            files = tables / "expression.tsv.gz", tables / "clinical.csv"
            store = self.cubes / f"{name}.zarr"
            cohort = daskdr.ingest(*files, time="time", event="event", out=store, overwrite=True)
            return cohort.isel(gene=slice(self.size(None, 300))).compute()
        if self.quick:
            cohort = daskdr.designs.BairTibshirani(p=300).simulate()
            return cohort.assign(age=cohort["expression"][-1].drop_vars("gene_id"))
        if name in daskdr.datasets.DATASETS:
            return daskdr.datasets.load(name)
        print(f"Left out {name}: it is not among the datasets. Give --data.")
        return None

    def table(self, name: str, table: pd.DataFrame) -> None:
        """Keep a table."""
        table.to_csv(self.out / f"{name}.csv", index=False, float_format="%.4g")
        print(f"Wrote {self.out / name}.csv")

    def figure(self, name: str, table: pd.DataFrame, spec: dict[str, Any]) -> None:
        """Keep a Vega-Lite figure of a table."""
        values = table.round(4).astype(object).where(table.notna(), None).to_dict("records")
        figure = Figure({**spec, "data": {"values": values}, "config": CONFIG | {"aria": False}})
        figure.save(self.out / f"{name}.svg", overwrite=True)


def series(field: str, names: list[str]) -> dict[str, Any]:
    """The encoding that tells lines apart by colour and by marker, with one legend."""
    channels = {"color": COLOURS, "shape": MARKERS}
    return {
        channel: {"field": field, "scale": {"domain": names, "range": list(values)}}
        for channel, values in channels.items()
    }


@contextmanager
def experiment(script: str, *parts: str) -> Iterator[Run]:
    """Read the command line, and join or start the cluster."""
    name = Path(script).stem
    parser = argparse.ArgumentParser(prog=name)
    parser.add_argument("--only", choices=parts, help="run one part")
    parser.add_argument("--quick", action="store_true", help="a tiny run that keeps nothing")
    parser.add_argument("--scheduler", help="a Dask scheduler's address or file")
    parser.add_argument("--workers", type=int, help="local workers; one a core by default")
    parser.add_argument(
        "--data", type=Path, help="has cohorts/NAME/{expression.tsv.gz,clinical.csv}"
    )
    parser.add_argument("--cubes", type=Path, default=Path("cubes"), help="a rerun resumes these")
    options = parser.parse_args()
    default = None if options.scheduler or options.quick else os.cpu_count()
    with (
        tempfile.TemporaryDirectory() as scratch,
        connect(workers=options.workers or default, scheduler=options.scheduler),
    ):
        cubes = Path(scratch) if options.quick else options.cubes / name
        out = Path(scratch) if options.quick else Path(script).parent / "results" / name
        for folder in (cubes, out):
            folder.mkdir(parents=True, exist_ok=True)
        chosen = [options.only] if options.only else list(parts)
        yield Run(options.quick, chosen, options.data, cubes, out)
