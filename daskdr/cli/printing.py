"""Tables on standard output."""

from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    import pandas as pd


def print_table(table: "pd.DataFrame") -> None:
    """Print a table in aligned columns, with four significant digits and without its index."""
    click.echo(table.to_string(index=False, float_format="{:.4g}".format))
