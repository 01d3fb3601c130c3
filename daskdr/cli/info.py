"""``daskdr info``."""

import click


@click.command()
@click.argument("store")
def info(store: str) -> None:
    """Describe a stored cohort, and show the account of its ingest."""
    import daskdr

    click.echo(daskdr.info(store))
