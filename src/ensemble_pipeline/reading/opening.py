"""Open a file's bytes or lines, whatever its compression."""

import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import IO

import fsspec.compression
import pyarrow as pa

from ensemble_pipeline import limits
from ensemble_pipeline.errors import UserError
from ensemble_pipeline.reading import storage

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zip": "zip", ".zst": "zstd"}
DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


@contextmanager
def open_bytes(url: str) -> Iterator[IO[bytes]]:
    filesystem, path = storage.locate(url)
    compression = _COMPRESSIONS.get(PurePosixPath(path).suffix.lower())
    with filesystem.open(path, "rb") as raw:
        if compression == "zip":
            archive = zipfile.ZipFile(raw)
            names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
            if len(names) != 1:
                raise UserError(f"the archive holds {len(names)} files, not one. Unpack it first.")
            yield archive.open(names[0])
        elif compression == "zstd":
            yield pa.CompressedInputStream(raw, "zstd")
        else:
            yield fsspec.compression.compr[compression](raw, mode="rb")


def wrong_encoding(encoding: str) -> UserError:
    return UserError(
        f"it is not text in the encoding {encoding}. Name its encoding, as in --encoding cp1252 "
        "or --encoding utf-16, or save it as UTF-8."
    )


def read_lines(url: str, encoding: str, longest: int = limits.LINE_BYTES) -> Iterator[str]:
    number = 0
    try:
        with open_bytes(url) as raw:
            text = io.TextIOWrapper(
                raw, encoding.replace("utf-8", "utf-8-sig", encoding == "utf-8"), newline=""
            )
            while line := text.readline(longest + 1):
                number += 1
                if len(line) > longest:
                    raise UserError(
                        f"line {number:,} is longer than the limit of {longest // 2**20} MiB. "
                        "Write one row on each line."
                    )
                yield line
    except UnicodeError:
        raise wrong_encoding(encoding) from None
    except DAMAGE as error:
        raise UserError(
            f"it is cut off or damaged after line {number:,} ({error}). Fetch or save it again."
        ) from None
