"""The cube: its dimensions, variables and attributes, and which stored cube a study may extend."""

import json
import os
from typing import Any

import numpy as np
import xarray as xr

from daskdr.errors import DaskdrError, listing
from daskdr.grid.selection import select_methods_by_keyword
from daskdr.grid.study import CELL_DIMS, Study
from daskdr.kernels.metrics import METRICS
from daskdr.kernels.status import STATUS_ATTRS, Status
from daskdr.storage import blank, open_dataset, redact, unfinished
from daskdr.version import versions

LEAK_WARNING = (
    "reduce-first: the components were learnt on all samples, test outcomes included, so these "
    "scores are too good. Use them only to reproduce published work."
)

select_methods_by_keyword()


def open_cube(path: str | os.PathLike[str]) -> xr.Dataset:
    """Open a stored cube, finished or not. Values are read, and checked, when they are used.

    Parameters
    ----------
    path
        A local path or an fsspec URL.

    Returns
    -------
    xarray.Dataset
        The cube that ``compare`` describes, as it was when opened. Cells that are not finished
        are NaN, with the status ``pending``.
    """
    return open_dataset(path, kind="cube")


def blanks(metrics: Any) -> dict[str, Any]:
    """Each variable of a cube, with the value that its unfinished cells hold."""
    by_k = dict.fromkeys(metrics, np.nan) | {"status": np.int8(Status.PENDING)}
    return by_k | {f"{name}_tuned": value for name, value in (by_k | {"k": np.nan}).items()}


def template(study: Study, fingerprint: str, stored: xr.Dataset | None = None) -> xr.Dataset:
    """A cube with no cell finished, in no memory. It has room for all that ``stored`` holds."""
    settings, first = study.recorded_settings(), study.points[0]
    has_k = {method.label: method.has_k for method in study.settings.methods}
    if stored is not None:
        before = json.loads(stored.attrs["settings"])
        labels = stored["method"].values.tolist()
        has_k = dict(zip(labels, stored["has_k"].values.tolist(), strict=True)) | has_k
        settings["methods"] = list((_by_label(before) | _by_label(settings)).values())
        settings["replicates"] = max(before["replicates"], settings["replicates"])

    cells = (range(settings["replicates"]), range(first.folds), list(has_k), settings["k"])
    axes = study.swept | dict(zip(CELL_DIMS, cells, strict=True))
    coords = {dim: _coordinate(values) for dim, values in axes.items()}
    labelled = {"protocol": settings["protocol"]}
    variables = {}
    for name, value in blanks(study.metrics).items():
        dims = list(axes)[:-1] if name.endswith("_tuned") else list(axes)
        shape = [len(axes[dim]) for dim in dims]
        variables[name] = blank(dims, shape, value, _attrs_of(name) | labelled)
    attrs = labelled | {
        "daskdr_kind": "cube",
        "source": "cohort" if study.design is None else "design",
        "test_fraction": first.test_size or 1 / first.folds,
        "n_genes": max(point.shape[0] for point in study.points),
        "n_samples": max(point.shape[1] for point in study.points),
        "fingerprint": fingerprint,
        "settings": json.dumps(settings),
        "versions": json.dumps(versions()) if stored is None else stored.attrs["versions"],
    }
    if settings["protocol"] == "reduce-first":
        attrs["leak_warning"] = LEAK_WARNING
    return xr.Dataset(variables, coords | {"has_k": ("method", list(has_k.values()))}, attrs)


def _coordinate(values: Any) -> np.ndarray:
    if isinstance(values, range):
        return np.arange(len(values))
    return np.array(values, dtype=object if isinstance(values[0], str) else None)


def _attrs_of(name: str) -> dict[str, Any]:
    plain = name.removesuffix("_tuned")
    if plain == "status":
        return dict(STATUS_ATTRS)
    if plain == "k":
        return {"long_name": "Tuned K"}
    return {"long_name": METRICS[plain].title + (" at the tuned K" if plain != name else "")}


def _by_label(settings: dict[str, Any]) -> dict[str, Any]:
    return {method["label"]: method for method in settings["methods"]}


def check_same_study(study: Study, stored: xr.Dataset, path: Any) -> None:
    """Refuse to add a study's cells to a cube of other data or settings, and name what differs."""
    there, here = json.loads(stored.attrs["settings"]), study.recorded_settings()
    there["daskdr"] = json.loads(stored.attrs["versions"])["daskdr"]
    here["daskdr"] = versions()["daskdr"]
    methods = _by_label(there)
    pairs = {
        name: (there.get(name), here[name]) for name in here.keys() - {"methods", "replicates"}
    }
    pairs |= {label: (methods.get(label, new), new) for label, new in _by_label(here).items()}
    found = [text for name in sorted(pairs) for text in _differences(name, *pairs[name])]
    drawn_differently = study.design is not None and found
    if not drawn_differently and stored.attrs["fingerprint"] != study.fingerprint:
        found.insert(0, "the data differ (expression, outcomes or covariates)")
    if found:
        raise DaskdrError(
            f"{redact(path)} holds another study: {'; '.join(found)}. Only replicates and methods "
            "can be added to a cube. Choose another path, or replace it with --overwrite "
            "(overwrite=True)."
        )
    absent = [label for label in methods if label not in _by_label(here)]
    if absent and (here["replicates"] > there["replicates"] or unfinished(path)):
        raise DaskdrError(
            f"{redact(path)} also holds {listing(absent)}, which would be left unfinished. "
            f"Add {listing(absent)} to the methods, or choose another path."
        )


def _differences(name: str, there: Any, here: Any) -> list[str]:
    if isinstance(there, dict) and isinstance(here, dict):
        return [
            text
            for key in there | here
            for text in _differences(f"{name}.{key}", there.get(key), here.get(key))
        ]
    return [] if there == here else [f"{name} is {there!r} there and {here!r} here"]
