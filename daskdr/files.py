"""Single output files: checked before the work, and written whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from daskdr.errors import DaskdrError


def check_file(out: str | os.PathLike[str], suffixes: tuple[str, ...], overwrite: bool) -> Path:
    """Refuse, before any work starts, a path that ``new_file`` could not write."""
    if "://" in str(out):
        raise DaskdrError("This is written to a local file. Give a path in place of the URL.")
    path = Path(out).expanduser()
    if not path.name.lower().endswith(suffixes):
        raise DaskdrError(
            f"Cannot tell the format of {path}. End its name in one of {', '.join(suffixes)}."
        )
    if path.is_dir():
        raise DaskdrError(f"{path} is a folder. Choose another name for the file.")
    if path.exists() and not overwrite:
        raise DaskdrError(
            f"{path} already exists. Choose another name, or replace it with overwrite=True "
            "(--overwrite)."
        )
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise DaskdrError(f"Cannot write {path}: {folder} is not a writable folder.")
    return path


@contextmanager
def new_file(
    out: str | os.PathLike[str], suffixes: tuple[str, ...], overwrite: bool
) -> Iterator[Path]:
    """A path to write to, which becomes ``out`` if the block ends without an error."""
    path = check_file(out, suffixes, overwrite).resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        check_file(out, suffixes, overwrite)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
