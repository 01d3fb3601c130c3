"""``daskdr compare``: score methods on held-out samples."""

from typing import Any

import click

from daskdr.cli.options import (
    adjust_option,
    model_options,
    names,
    on_cluster,
    overwrite_option,
    reference_option,
    seed_option,
)
from daskdr.cli.printing import print_summary


@click.command()
@click.argument("store")
@click.option("--methods", callback=names, metavar="A,B", help="[default: a short useful set]")
@click.option("--k", metavar="1-15", help="Numbers of components.  [default: 1-15]")
@click.option(
    "--model", callback=names, metavar="A,B", help="Survival model, or several.  [default: cox]"
)
@click.option("--replicates", type=int, help="Times to split the cohort.  [default: 10]")
@click.option("--folds", type=int, help="Folds in each replicate.  [default: 3]")
@click.option("--test-size", type=float, help="Hold out this share once, in place of folds.")
@click.option(
    "--protocol",
    metavar="nested|reduce-first",
    help="reduce-first leaks the test outcomes, as one paper did.  [default: nested]",
)
@adjust_option
@reference_option
@click.option("--inner-folds", type=int, help="Folds that choose K; 0 skips it.  [default: 5]")
@click.option("--tune-by", metavar="METRIC", help="What chooses K.  [default: c_index]")
@click.option("--metrics", callback=names, metavar="A,B", help="[default: all that apply]")
@click.option(
    "--horizon", type=float, help="Where uno_c and ibs end.  [default: 90th percentile of times]"
)
@model_options
@seed_option
@click.option("--out", metavar="CUBE", help="Store the cube; the same command resumes it.")
@overwrite_option
@on_cluster
def compare(store: str, model: list[str] | None, **options: Any) -> None:
    """Compare reduction methods on the cohort in STORE, by repeated cross-validation."""
    import daskdr
    from daskdr.grid.scheduling import may_start_workers

    options["model"] = model[0] if model and len(model) == 1 else model
    given = {name: value for name, value in options.items() if value is not None}
    with may_start_workers():
        print_summary(daskdr.compare(store, **given))
