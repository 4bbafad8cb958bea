"""Fetch a file from the web."""

import os
from pathlib import PurePosixPath
from urllib.parse import urlsplit

import fsspec

from ensemble_pipeline.errors import UserError
from ensemble_pipeline.execution import storage
from ensemble_pipeline.urls import file_address

STALL_SECONDS = 120


def download(url: str, folder: str) -> str:
    """Fetch once, so that the URL's credentials go no further, and give the copy's address."""
    import aiohttp  # It takes a fifth of a second, and few runs need it.

    url = file_address(url)
    copy = f"{folder}/{os.urandom(8).hex()}/{PurePosixPath(urlsplit(url).path).name or 'table'}"
    filesystem, path = storage.locate(copy)
    timeout = aiohttp.ClientTimeout(total=None, connect=STALL_SECONDS, sock_read=STALL_SECONDS)
    try:
        web = fsspec.filesystem("http", client_kwargs={"trust_env": True, "timeout": timeout})
        with web.open(url, block_size=0) as remote, filesystem.open(path, "wb") as local:
            while block := remote.read(2**22):
                local.write(block)
    except Exception as error:  # aiohttp's errors share no base with OSError.
        cause = error.__cause__ or error
        if isinstance(error, TimeoutError) or isinstance(cause, TimeoutError):
            raise UserError(
                f"{url} cannot be fetched: nothing came for {STALL_SECONDS} s. Try again."
            ) from None
        why = f"HTTP {cause.status}" if hasattr(cause, "status") else type(cause).__name__
        raise UserError(
            f"{url} cannot be fetched ({why}). Check the address, and any password."
        ) from None
    return copy
