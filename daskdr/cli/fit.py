"""``daskdr fit``: one model on all samples, to take away."""

from typing import Any

import click

from daskdr.cli.options import (
    adjust_option,
    model_options,
    on_cluster,
    overwrite_option,
    reference_option,
    seed_option,
)
from daskdr.cli.printing import print_table

_GENES_SHOWN = 10


@click.command()
@click.argument("store")
@click.option("--method", default="auto", show_default=True, help="Any method of compare.")
@click.option("--k", metavar="1-15", help="Components, or a range to choose in.  [default: 1-15]")
@click.option("--model", default="cox", show_default=True, help="Survival model.")
@adjust_option
@reference_option
@click.option("--inner-folds", default=5, show_default=True, help="Folds that choose K.")
@click.option("--tune-by", default="c_index", show_default=True, help="What chooses K.")
@model_options
@seed_option
@click.option("--out", metavar="SIGNATURE", required=True, help="Where to store the signature.")
@click.option("--weights", metavar="TABLE", help="Also write the gene weights, as a table.")
@overwrite_option
@on_cluster
def fit(store: str, weights: str | None, overwrite: bool, **options: Any) -> None:
    """Fit a signature on the cohort in STORE."""
    import daskdr
    from daskdr.tables import check_table_path

    if weights is not None:
        check_table_path(weights, overwrite)
    signature = daskdr.fit(store, overwrite=overwrite, **options)
    if weights is not None:
        signature.export(weights, overwrite=overwrite)
    click.echo(signature)
    if len(heaviest := signature.weights(top=_GENES_SHOWN)):
        print_table(heaviest)
