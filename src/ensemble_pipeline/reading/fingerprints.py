"""What a file held when a run began, and whether that is what was then read."""

import xxhash

from ensemble_pipeline.errors import UserError
from ensemble_pipeline.execution import storage
from ensemble_pipeline.execution.storage import Stamp, stamp_of

_HASHED_WHOLE = 256 * 2**20
_BLOCK_BYTES = 2**22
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
