"""Open a file's bytes or text, whatever its compression."""

import io
import lzma
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import fsspec.compression
import pyarrow as pa

from ensemble_pipeline import limits
from ensemble_pipeline.errors import UserError
from ensemble_pipeline.execution import storage
from ensemble_pipeline.reading.pieces import WHOLE, Piece

DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
# Larger blocks would not stay in the processor's cache.
BLOCKS_IN_LONGEST_LINE = 4
_COMPRESSION = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<bz2>BZh[1-9](1AY&SY|\x17rE8P\x90))|(?P<xz>\xfd7zXZ\x00)"
    rb"|(?P<zstd>\x28\xb5\x2f\xfd|\x50\x2a\x4d\x18)|(?P<lz4>\x04\x22\x4d\x18)|(?P<zip>PK\x03\x04)"
)
_MARK_BYTES = 10
_PARTS_OF_WORKBOOKS = {"[Content_Types].xml", "mimetype"}


def _unzipped(raw: IO[bytes]) -> IO[bytes]:
    """The one file in an archive. A workbook is an archive too, and stays whole."""
    archive = zipfile.ZipFile(raw)
    names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
    if _PARTS_OF_WORKBOOKS.intersection(names):
        raw.seek(0)
        return raw
    if len(names) != 1:
        raise UserError(f"the archive holds {len(names)} files, not one. Unpack it first.")
    return archive.open(names[0])


def is_compressed(url: str) -> bool:
    with storage.reading(url) as raw:
        return bool(_COMPRESSION.match(raw.read(_MARK_BYTES)))


@contextmanager
def open_bytes(url: str) -> Iterator[IO[bytes]]:
    """A file's content. Its first bytes tell the compression, whatever its name says."""
    with storage.reading(url) as raw:
        mark = _COMPRESSION.match(raw.read(_MARK_BYTES))
        raw.seek(0)
        if mark is None:
            yield raw
        elif mark.lastgroup == "zip":
            yield _unzipped(raw)
        elif mark.lastgroup in ("zstd", "lz4"):
            yield pa.CompressedInputStream(raw, mark.lastgroup)
        else:
            yield fsspec.compression.compr[mark.lastgroup](raw, mode="rb")


@contextmanager
def open_seekable(url: str) -> Iterator[IO[bytes]]:
    """A file's content, for a format that is read from its end."""
    with open_bytes(url) as file:
        if file.seekable():
            yield file
            return
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(file, copy)
            copy.seek(0)
            yield copy


def wrong_encoding(encoding: str) -> UserError:
    return UserError(
        f"it is not text in the encoding {encoding}. Name its encoding, as in --encoding cp1252 "
        "or --encoding utf-16, or save it as UTF-8."
    )


@contextmanager
def open_text(url: str, encoding: str, piece: Piece = WHOLE) -> Iterator[IO[str]]:
    """A file's text, with its own line ends and without a byte-order mark."""
    codec = encoding.removesuffix("-sig")
    if codec == "utf-8" and not piece.start:
        codec = "utf-8-sig"
    opening = open_bytes(url) if piece == WHOLE else storage.reading(url, piece.start, piece.stop)
    try:
        with opening as raw:
            yield io.TextIOWrapper(raw, codec, newline="")
    except UnicodeError:
        raise wrong_encoding(encoding) from None


def read_lines(url: str, encoding: str, piece: Piece = WHOLE) -> Iterator[str]:
    number = 0
    try:
        with open_text(url, encoding, piece) as text:
            while line := text.readline(limits.LINE_BYTES + 1):
                number += 1
                if len(line) > limits.LINE_BYTES:
                    raise UserError(
                        f"line {number:,} is longer than the limit of "
                        f"{limits.LINE_BYTES // 2**20} MiB. Write one row on each line."
                    )
                yield line
    except DAMAGE as error:
        raise UserError(
            f"it is cut off or damaged after line {number:,} ({error}). Fetch or save it again."
        ) from None


def read_blocks(url: str, encoding: str, start: int = 0, piece: Piece = WHOLE) -> Iterator[str]:
    """The text from the character `start` on, in blocks of whole lines.

    Lines are not counted. After a fault, `read_lines` meets it again and names its line.
    """
    try:
        with open_text(url, encoding, piece) as text:
            text.read(start)
            while block := text.read(limits.LINE_BYTES // BLOCKS_IN_LONGEST_LINE):
                rest = text.readline(limits.LINE_BYTES + 1)
                last_line_end = max(block.rfind("\n"), block.rfind("\r"))
                if len(block) - last_line_end - 1 + len(rest) > limits.LINE_BYTES:
                    line_at(url, encoding, start + len(block), piece)
                start += len(block) + len(rest)
                yield block + rest
    except DAMAGE:
        line_at(url, encoding, start + 2 * limits.LINE_BYTES, piece)
        raise


def line_at(url: str, encoding: str, position: int, piece: Piece = WHOLE) -> int:
    """The number of the line that holds the character at this position."""
    number = 1
    for line in read_lines(url, encoding, piece):
        position -= len(line)
        if position < 0:
            break
        number += 1
    return number
