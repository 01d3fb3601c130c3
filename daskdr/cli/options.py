"""Options that several commands share."""

import functools
import re
from collections.abc import Callable
from typing import Any

import click


def names(_ctx: click.Context, _param: click.Parameter, text: str | None) -> list[str] | None:
    """Callback for a comma-separated list."""
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]


def _levels(
    _ctx: click.Context, _param: click.Parameter, texts: tuple[str, ...]
) -> dict[str, str] | None:
    """Callback for ``COVARIATE=LEVEL``, which may be repeated or joined by commas."""
    pairs = [pair for text in texts for pair in re.split(r",(?=[^,]+=)", text)]
    if not all("=" in pair for pair in pairs):
        raise click.BadParameter("write it as COVARIATE=LEVEL, such as stage=I.")
    parts = (pair.partition("=") for pair in pairs)
    return {name.strip(): level.strip() for name, _, level in parts} or None


reference_option = click.option(
    "--reference",
    multiple=True,
    callback=_levels,
    metavar="A=LEVEL",
    help="A covariate's reference level.  [default: its first]",
)
adjust_option = click.option(
    "--adjust", callback=names, metavar="A,B", help="Covariates to adjust for."
)
seed_option = click.option(
    "--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Random seed."
)
overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Replace the output if it exists."
)


def model_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of a survival model. Those that are not given are None."""
    ties = click.option(
        "--ties", metavar="efron|breslow", help="Cox's tied deaths.  [default: efron]"
    )
    df = click.option("--df", type=float, help="Degrees of freedom of log-t.  [default: 4]")
    zero_time = click.option(
        "--zero-time", type=float, help="What a time of 0 becomes in a log-time model."
    )
    return ties(df(zero_time(command)))


def on_cluster(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command ``--workers`` and ``--scheduler``, and run it where they say."""

    @click.option("--workers", type=click.IntRange(min=1), help="Start this many local workers.")
    @click.option("--scheduler", metavar="ADDRESS", help="A Dask scheduler's address or file.")
    @functools.wraps(command)
    def run(workers: int | None, scheduler: str | None, **options: Any) -> None:
        from daskdr.cluster import connect

        with connect(workers=workers, scheduler=scheduler):
            command(**options)

    return run
