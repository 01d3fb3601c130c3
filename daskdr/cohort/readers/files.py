"""Input files: local or behind a URL, compressed or not."""

import bz2
import gzip
import io
import lzma
import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import pyarrow as pa
from fsspec.core import url_to_fs
from fsspec.implementations.local import LocalFileSystem

from daskdr.errors import DaskdrError
from daskdr.storage import redact

_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda raw: pa.CompressedInputStream(raw, "zstd"),
}
_FORMATS = {
    "hdf5": rb"\x89HDF",
    "parquet": rb"PAR1",
    "excel": rb"PK\x03\x04.{26}(\[Content_Types\]|_rels/|docProps/|xl/)|\xd0\xcf\x11\xe0",
    "archive": rb"PK\x03\x04|.{257}ustar",
    "r": rb"RD[XA][23]\n|X\n\0\0\0",
    "geo": rb'(\xef\xbb\xbf)?\s*"?!(Series|Sample|series_matrix)_',
    "gct": rb"(\xef\xbb\xbf)?\s*#1\.[23]\s",
}
_CURES = {
    "archive": "is an archive. Unpack it, and give the folder or the files in it",
    "r": "is an R data file. Export the table from R with write.csv",
}


class File:
    """A file to read. It prints without any credentials that its URL holds."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.name = redact(path)
        self.size = 0
        self._raw: IO[bytes] | None = None
        with self._explained():
            if "://" in os.fspath(path):
                self.fs, self.path = url_to_fs(os.fspath(path))
            else:
                self.fs, self.path = LocalFileSystem(), os.path.realpath(os.path.expanduser(path))
            details = self.fs.info(self.path)
        if details["type"] != "file":
            raise DaskdrError(f"{self} is not a regular file. Give the path of a saved file.")
        self.size = details["size"] or 0

    def __str__(self) -> str:
        return self.name

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise DaskdrError(f"There is no file {self}. Check the path.") from None
        except UnicodeDecodeError:
            raise DaskdrError(f"{self} is not UTF-8 text. Save it again as UTF-8.") from None
        except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile, pa.ArrowException) as error:
            raise self.damaged(error) from None
        except DaskdrError:
            raise
        except (OSError, ImportError, ValueError) as error:
            cause = redact(str(getattr(error, "strerror", None) or error))
            raise DaskdrError(f"Cannot read {self}: {cause}. Check the path and file.") from None

    def damaged(self, cause: object) -> DaskdrError:
        """The error for a file that is not whole."""
        return DaskdrError(
            f"{self} is truncated or damaged: {str(cause).rstrip('.')}. Download or save it again."
        )

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        """The file's bytes, decompressed. A failure to read them is a ``DaskdrError``."""
        with self._explained(), self.fs.open(self.path, "rb") as raw:
            start = raw.read(8)
            raw.seek(0)
            self._raw = raw
            start = re.sub(rb"^BZh\d", b"BZh9", start)  # the digit is only the block size
            opener = next(
                (o for magic, o in _DECOMPRESSORS.items() if start.startswith(magic)), None
            )
            yield opener(raw) if opener else getattr(raw, "f", raw)

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        """The file's lines, whichever line ends it has."""
        with self.binary() as stream, io.TextIOWrapper(stream, encoding="utf-8-sig") as lines:
            yield lines

    def position(self) -> int:
        """How many of ``size`` bytes have been read."""
        return self._raw.tell() if self._raw and not self._raw.closed else self.size

    def format(self) -> str:
        """One of hdf5, parquet, excel, geo, gct and text."""
        with self.binary() as stream:
            start = stream.read(512)
        found = next(
            (n for n, mark in _FORMATS.items() if re.match(mark, start, re.DOTALL)), "text"
        )
        if found in _CURES:
            raise DaskdrError(f"{self} {_CURES[found]}.")
        return found
