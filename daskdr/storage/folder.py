"""The files of one store, on a local disk or behind an fsspec URL."""

import errno
import os
import re
import shutil
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote

from daskdr.errors import DaskdrError
from daskdr.notices import notice

Url = str | os.PathLike[str]
S = TypeVar("S")
T = TypeVar("T")

_REQUESTS = 16
_SLOW_SECONDS = 20.0
_USER = re.compile(r"(?<=://)[^\s]*@")
_QUERY = re.compile(r"(://[^\s?]*\?)[^\s'\"]+")


def redact(url: Url) -> str:
    """A URL, or a text with URLs, without the parts that may hold credentials.

    >>> redact("s3://key:secret@bucket/c.zarr?token=abc")
    's3://***@bucket/c.zarr?***'
    """
    return _QUERY.sub(r"\1***", _USER.sub("***@", os.fspath(url)))


class DamagedStoreError(DaskdrError):
    """A file of a store is not what was written."""


class Folder:
    """A local folder, addressed by keys such as ``"expression/c/0/0"``. Writes are atomic."""

    def __init__(self, url: str, name: str) -> None:
        self.url = url
        self.name = name  # for messages: as the user gave it, without credentials

    @staticmethod
    def at(url: Url) -> "Folder":
        """The folder at a path or URL."""
        text = os.fspath(url)
        if not text:
            raise DaskdrError("The store's path is empty. Give a path such as result.zarr.")
        path = text.removeprefix("file://")
        if "://" in path:
            return RemoteFolder(text.rstrip("/"), redact(text))
        return Folder(os.path.realpath(os.path.expanduser(path)), text)

    def __repr__(self) -> str:
        return f"<folder {self.name}>"

    def damaged(self, key: str, how: str, resumable: bool = False) -> DamagedStoreError:
        again = ", which redoes only what was lost" if resumable else " with --overwrite"
        return DamagedStoreError(
            f"The store {self.name} is damaged: {key} {how}. "
            f"Restore it from a copy, or rerun the command that made it{again}. "
            "(If it was replaced after you opened it, open it again.)"
        )

    @contextmanager
    def explained(self, action: str) -> Iterator[None]:
        """Turn the file system's failures into one message that names the store."""
        try:
            yield
        except OSError as error:
            full = error.errno in (errno.ENOSPC, errno.EDQUOT)
            cure = "Free some space and run again" if full else "Check the path and its permissions"
            cause = error.strerror or error
            raise DaskdrError(f"Cannot {action} {self.name}: {cause}. {cure}.") from None

    def read(self, key: str, last: int | None = None) -> bytes | None:
        """A file, or only its ``last`` bytes; None if there is none."""
        with (
            self.explained("read"),
            suppress(FileNotFoundError, NotADirectoryError),
            open(f"{self.url}/{key}", "rb", buffering=0) as file,
        ):
            if last is not None:
                file.seek(max(file.seek(0, os.SEEK_END) - last, 0))
            return file.readall()
        return None

    def read_all(self, keys: Iterable[str], last: int | None = None) -> list[bytes | None]:
        return list(self.each(lambda key: self.read(key, last), keys))

    def each(self, function: Callable[[S], T], items: Iterable[S]) -> Iterator[T]:
        """Map a function that reads files. Over a network, many requests go at once."""
        yield from map(function, items)

    def write(self, files: Mapping[str, bytes]) -> None:
        """Write files in any order. Each appears whole or not at all."""
        with self.explained("write"):
            for key, content in files.items():
                path = Path(self.url, key)
                path.parent.mkdir(parents=True, exist_ok=True)
                draft = path.with_name(f".{uuid.uuid4().hex}.partial")
                try:
                    draft.write_bytes(content)
                    draft.replace(path)
                except BaseException:
                    draft.unlink(missing_ok=True)
                    raise

    def names(self, key: str = "") -> list[str]:
        """What lies directly under a key, without the drafts of writes in progress."""
        with self.explained("read"), suppress(FileNotFoundError, NotADirectoryError):
            return [n for n in os.listdir(Path(self.url, key)) if not n.endswith(".partial")]
        return []

    def is_file(self) -> bool:
        return os.path.isfile(self.url)

    def remove(self, key: str = "") -> None:
        """Remove a file or a whole subfolder, if it is there."""
        path = Path(self.url, key)
        with self.explained("write"), suppress(FileNotFoundError):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()

    @contextmanager
    def temporary(self, key: str) -> Iterator[None]:
        """Afterwards remove a file, and the folders that were made only for it."""
        absent = [path for path in Path(self.url, key).parents if not os.path.exists(path)]
        try:
            yield
        finally:
            with suppress(DaskdrError, OSError):
                self.remove(key)
                for path in absent:
                    path.rmdir()


@cache
def _say_slow(name: str) -> None:
    """Said once: a file system that cannot be reached retries in silence for minutes."""
    notice(f"{name} is slow to answer. Still trying.")


class RemoteFolder(Folder):
    """A folder on any fsspec file system. Each process finds its own credentials for it."""

    def _locate(self, key: str) -> tuple[Any, str]:
        from fsspec.core import url_to_fs

        filesystem, root = url_to_fs(self.url)
        filesystem.invalidate_cache()  # other processes write here too
        return filesystem, f"{root}/{key}".rstrip("/")

    @contextmanager
    def explained(self, action: str) -> Iterator[None]:
        slow = threading.Timer(_SLOW_SECONDS, _say_slow, [self.name])
        slow.daemon = True
        slow.start()
        try:
            yield
        except DaskdrError:
            raise
        except ImportError as error:
            raise DaskdrError(
                f"Cannot {action} {self.name}: {error}. For S3, install daskdr's s3 extra."
            ) from None
        except Exception as error:  # each file system has errors of its own
            cause = redact(" ".join(str(error).split())) or type(error).__name__
            for user in _USER.findall(self.url):
                for secret in re.findall("[^:@/]+", f"{user}:{unquote(user)}"):
                    cause = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", cause)
            raise DaskdrError(
                f"Cannot {action} {self.name}: {cause.rstrip('.')}. Check the URL, the network "
                "and the credentials, on the workers too."
            ) from None
        finally:
            slow.cancel()

    def read(self, key: str, last: int | None = None) -> bytes | None:
        with self.explained("read"), suppress(FileNotFoundError):
            filesystem, path = self._locate(key)
            return filesystem.cat_file(path, start=last and -last)
        return None

    def each(self, function: Callable[[S], T], items: Iterable[S]) -> Iterator[T]:
        with ThreadPoolExecutor(_REQUESTS) as pool:
            yield from pool.map(function, items)

    def write(self, files: Mapping[str, bytes]) -> None:
        with self.explained("write"):
            filesystem, root = self._locate("")
            if not filesystem.async_impl:  # object stores, the asynchronous ones, have no folders
                for parent in {f"{root}/{key}".rpartition("/")[0] for key in files}:
                    filesystem.makedirs(parent, exist_ok=True)
            filesystem.pipe({f"{root}/{key}": content for key, content in files.items()})

    def names(self, key: str = "") -> list[str]:
        with self.explained("read"), suppress(FileNotFoundError):
            filesystem, path = self._locate(key)
            found = (
                entry["name"].rstrip("/")
                for entry in filesystem.ls(path, detail=True)
                if entry["type"] == "file"  # some object stores go on listing emptied folders
                or any(files for _, _, files in filesystem.walk(entry["name"]))
            )
            return [entry.rpartition("/")[2] for entry in found if entry != path]
        return []

    def is_file(self) -> bool:
        with self.explained("read"):
            filesystem, path = self._locate("")
            return filesystem.isfile(path)

    def remove(self, key: str = "") -> None:
        with self.explained("write"), suppress(FileNotFoundError):
            filesystem, path = self._locate(key)
            filesystem.rm(path, recursive=True)

    def copy_from(self, source: "RemoteFolder", keys: list[str]) -> None:
        """Copy files within one file system, which object stores do without a download."""
        with self.explained("write"):
            filesystem, root = self._locate("")
            _, origin = source._locate("")
            filesystem.copy([f"{origin}/{k}" for k in keys], [f"{root}/{k}" for k in keys])
