"""Whether the workers see the client's stores, and what to do when they do not."""

import asyncio
import uuid
from functools import partial
from typing import Any

import dask.array as da

from daskdr.cluster import compute
from daskdr.cluster.joining import current_client
from daskdr.cluster.watching import explained, on_workers, ready_workers
from daskdr.errors import DaskdrError
from daskdr.notices import notice
from daskdr.storage.arrays import stored_sources
from daskdr.storage.folder import Folder, Url
from daskdr.storage.manifest import MANIFEST, OWN, digest, is_sealed

SENDABLE_BYTES = 250_000_000  # what is sent through the scheduler, if it must be


async def _digest(folder: Folder, key: str) -> str | None:
    try:
        file = await asyncio.to_thread(folder.read, key)
    except DaskdrError:
        return None
    return None if file is None else digest(file)


def reachable(url: Url) -> bool:
    """Whether every worker sees what the client sees at a store's path or URL.

    A finished store may be a copy on each worker. Any other place has to be shared, as a new file
    shows. Without a cluster the answer is yes.
    """
    client = current_client()
    if client is None:
        return True
    folder = Folder.at(url)

    def all_see(key: str, file: bytes) -> bool:
        with explained(client):
            seen = on_workers(client, partial(_digest, folder, key))
        return all(each == digest(file) for each in seen.values())

    ready_workers(client)
    if (manifest := folder.read(MANIFEST)) and is_sealed(folder, manifest):
        return all_see(MANIFEST, manifest)
    with folder.temporary(probe := f"{OWN}/probe-{uuid.uuid4().hex}"):
        folder.write({probe: b"probe"})
        return all_see(probe, b"probe")


def _unseen(collection: Any) -> Folder | None:
    if current_client() is None:
        return None
    folders = {source.folder.url: source.folder for source in stored_sources(collection).values()}
    return next((folder for url, folder in folders.items() if not reachable(url)), None)


def fetch(*collections: Any, label: str, locally: bool = False) -> tuple:
    """``cluster.compute``, but on the local cores if the workers cannot see a store it reads."""
    return compute(*collections, label=label, locally=locally or any(map(_unseen, collections)))


def portable(array: Any) -> Any:
    """An array that the workers can use: itself, or a copy if they cannot see its store.

    One too large to send is a ``DaskdrError``.
    """
    folder = _unseen(array)
    if folder is None:
        return array
    size = f"{array.nbytes / 1e6:,.0f} MB" if array.nbytes > 1e6 else "under 1 MB"
    if array.nbytes > SENDABLE_BYTES:
        raise DaskdrError(
            f"Not every worker can read {folder.name}, and it is too large to send ({size}). "
            "Put it on a file system that they share, or in object storage that they have the "
            "credentials for."
        )
    notice(f"Not every worker can read {folder.name}, so its values ({size}) are sent to them.")
    (values,) = compute(array, label="Reading", locally=True)
    return da.from_array(values, chunks=array.chunks, name=f"sent-{array.name}")
