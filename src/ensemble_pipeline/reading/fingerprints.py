"""What a file held when a run began, and whether that is what was then read."""

import xxhash

from ensemble_pipeline.errors import UserError
from ensemble_pipeline.execution import storage
from ensemble_pipeline.execution.storage import Stamp, stamp_of
from ensemble_pipeline.reading.opening import DAMAGE, is_compressed, open_bytes

_HASHED_WHOLE = 256 * 2**20
_BLOCK_BYTES = 2**22
_END_BYTES = 2**20
# Two writes within one tick of the clock leave the same times, and only a small file is so quick.
_HASHED_AGAIN = 16 * 2**20


def fingerprint_of(url: str, stamp: Stamp) -> str:
    """A file with a tag is not read. Of another, hash the content or, if large, its head and stamp."""
    if stamp.tag:
        return xxhash.xxh3_64_hexdigest(f"{stamp.size} {stamp.tag}".encode())
    digest = xxhash.xxh3_64()
    with storage.reading(url) as file:
        while block := file.read(_BLOCK_BYTES):
            digest.update(block)
            if stamp.size > _HASHED_WHOLE:
                digest.update(repr(stamp).encode())
                break
    return digest.hexdigest()


def content_of(url: str, fingerprint: str, stamp: Stamp | None) -> str:
    """A fingerprint that a copy of the file shares: of a large one, its size and its two ends."""
    if stamp is None or stamp.tag or stamp.size <= _HASHED_WHOLE:
        return fingerprint
    digest = xxhash.xxh3_64(str(stamp.size).encode())
    for start in (0, stamp.size - _END_BYTES):
        with storage.reading(url, start) as file:
            digest.update(file.read(_END_BYTES))
    return digest.hexdigest()


def unpacked_content(url: str, stamp: Stamp | None) -> str | None:
    """What `content_of` was before the file was compressed, unless that was a large one."""
    if stamp is None or stamp.tag or stamp.size > _HASHED_WHOLE or not is_compressed(url):
        return None
    digest, size = xxhash.xxh3_64(), 0
    try:
        with open_bytes(url) as file:
            while size <= _HASHED_WHOLE and (block := file.read(_BLOCK_BYTES)):
                digest.update(block)
                size += len(block)
    except (*DAMAGE, UserError):  # Reading its rows names the fault.
        return None
    return digest.hexdigest() if size <= _HASHED_WHOLE else None


def check_unchanged(url: str, fingerprint: str, listed: Stamp, opened: Stamp) -> None:
    """Refuse a file that was just read, unless it held what was fingerprinted all the while.

    `listed` is its stamp when it was fingerprinted, and `opened` its stamp before it was read.
    """
    in_doubt = opened != listed or (storage.is_local(url) and opened.size <= _HASHED_AGAIN)
    if (in_doubt and fingerprint_of(url, opened) != fingerprint) or stamp_of(url) != opened:
        raise UserError(
            "it has changed since the run began. Run again once nothing writes to it, "
            "or name a copy."
        )
