"""Putting a store in place: whole or not at all, and never over something that is not a store."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from daskdr.errors import DaskdrError, listing
from daskdr.storage.folder import DamagedStoreError, Folder, RemoteFolder, Url
from daskdr.storage.lock import LOCKS, refuse_if_held, run_lock
from daskdr.storage.manifest import (
    JOURNAL,
    MANIFEST,
    OWN,
    OWN_GROUP,
    declared_kind,
    read_contents,
)

UNFINISHED = f"{OWN}/unfinished"  # marks what an interrupted write in place left behind
_DRAFT = f"{OWN}/draft"
_LITTER = {".DS_Store", "Thumbs.db"}


def _own_files(folder: Folder) -> set[str]:
    return {f"{OWN}/{name}" for name in folder.names(OWN)}


def _is_vacant(folder: Folder) -> bool:
    own = _own_files(folder)
    if own & {MANIFEST, JOURNAL}:
        return False
    return UNFINISHED in own or not (folder.is_file() or set(folder.names()) - {OWN})


def store_kind(url: Url) -> str | None:
    """The kind of a store, or None where there is nothing. Anything else is a ``DaskdrError``."""
    folder = Folder.at(url)
    if folder.read(MANIFEST) is None and _is_vacant(folder):
        return None
    return read_contents(folder).manifest.kind


def check_target(url: Url, overwrite: bool, kind: str | None = None) -> None:
    """Raise, before any work is done, if a store cannot or may not be written at ``url``.

    A store of one ``kind`` never replaces one of another: that would be a slip of the pen.
    """
    folder = Folder.at(url)
    if not isinstance(folder, RemoteFolder):
        parent = next(path for path in Path(folder.url).parents if path.exists())
        if not (parent.is_dir() and os.access(parent, os.W_OK | os.X_OK)):
            raise DaskdrError(
                f"Cannot write {folder.name}: {parent} is not a folder that you can write to. "
                "Choose another path."
            )
    if _is_vacant(folder):
        return
    found = declared_kind(folder)
    if not (found or _own_files(folder) & {MANIFEST, JOURNAL}):
        raise DaskdrError(
            f"{folder.name} exists and is not a daskdr store, so it will not be replaced. "
            "Choose another path."
        )
    if kind and found and found != kind:
        raise DaskdrError(
            f"{folder.name} is a {found}, not a {kind}, so it will not be replaced. "
            "Choose another path."
        )
    if not overwrite:
        raise DaskdrError(
            f"{folder.name} exists. Choose another path, or replace it with --overwrite "
            "(overwrite=True)."
        )
    if others := _foreign(folder):
        raise DaskdrError(
            f"{folder.name} also holds {listing(others)}, which replacing it would delete. "
            "Move that out, or choose another path."
        )


def _foreign(folder: Folder) -> list[str]:
    """What someone has put in a store's folder, beside its variables."""
    names = set(folder.names()) - {OWN, "zarr.json", *_LITTER}
    try:
        return sorted(names - set(read_contents(folder).layouts))
    except DamagedStoreError:
        return sorted(name for name in names if not {"c", "zarr.json"} & {*folder.names(name)})


def clear(folder: Folder) -> None:
    """Empty a store for a new one, but for its lock and the draft of its successor."""
    folder.write({UNFINISHED: b"", **OWN_GROUP})
    for key in (JOURNAL, MANIFEST, *folder.names(), *_own_files(folder)):
        if key not in (OWN, LOCKS, UNFINISHED, _DRAFT, *OWN_GROUP):
            folder.remove(key)


def remove_store(url: Url) -> None:
    """Delete a store, if there is one. What is not a store is a ``DaskdrError``."""
    check_target(url, overwrite=True)
    folder = Folder.at(url)
    clear(folder)
    folder.remove()


@contextmanager
def staged(url: Url, *, overwrite: bool = False, kind: str | None = None) -> Iterator[str]:
    """Yield a place to write and ``seal`` a store, which then appears at ``url``.

    If the block fails, nothing is left, and a store that was at ``url`` is as it was.
    """
    check_target(url, overwrite, kind)
    folder = Folder.at(url)
    if isinstance(folder, RemoteFolder):
        with run_lock(url):
            yield from _staged_remotely(folder)
    else:
        yield from _staged_locally(folder, overwrite, kind)


def _staged_locally(folder: Folder, overwrite: bool, kind: str | None) -> Iterator[str]:
    """Write beside the target, then rename."""
    refuse_if_held(folder)
    target = Path(folder.url)
    prefix = f".{target.name}.draft-"
    for name in Folder.at(target.parent).names():
        if name.startswith(prefix):
            with suppress(DaskdrError):  # only what killed runs left is removed
                abandoned = Folder.at(target.with_name(name))
                if abandoned.names(LOCKS):
                    refuse_if_held(abandoned)
                    abandoned.remove()
    draft = Folder(str(target.with_name(prefix + uuid.uuid4().hex[:8])), folder.name)
    place = f"{draft.url}/new"
    try:
        with run_lock(draft.url), folder.explained("write"):
            yield place
            check_target(folder.name, overwrite, kind)
            refuse_if_held(folder)
            try:
                with suppress(FileNotFoundError):
                    target.rename(f"{draft.url}/old")
                os.rename(place, target)
            except BaseException:
                with suppress(OSError):
                    os.rename(f"{draft.url}/old", target)
                raise
    except DaskdrError as error:
        error.args = (str(error).replace(place, folder.name).replace(draft.url, folder.name),)
        raise
    finally:
        draft.remove()


def _staged_remotely(folder: RemoteFolder) -> Iterator[str]:
    """Object stores cannot rename: there, the manifest makes a store appear."""
    replacing = not _is_vacant(folder)
    draft = RemoteFolder(f"{folder.url}/{_DRAFT}", folder.name) if replacing else folder
    try:
        clear(draft)
        yield draft.url
    except BaseException:
        with suppress(DaskdrError):
            draft.remove()
        raise
    if replacing:
        contents = read_contents(draft)
        chunks = [a.key(index) for a in contents.layouts.values() for index in a.indices()]
        clear(folder)
        folder.copy_from(draft, [*chunks, *contents.metadata])
        folder.copy_from(draft, [MANIFEST])
        draft.remove()
    folder.remove(UNFINISHED)
