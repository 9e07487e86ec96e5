"""Tells a file that holds no table, such as one that is not written yet, from an empty table."""

from __future__ import annotations

import re
from typing import BinaryIO

from starloom import ReadRequest, SourceError

_BYTE_ORDER_MARK = re.compile(rb"\A(?:\xef\xbb\xbf|\xff\xfe|(?:\0\0)?\xfe\xff)")
_BLANKS = b"\0\t\n\r\x1a "
_BLOCK_BYTES = 2**16

ONLY_NULS = "It holds only NUL bytes"


def starts_with_content(file: BinaryIO) -> bool:
    """It leaves the file at its start."""
    return hasattr(file, "peek") and bool(_BYTE_ORDER_MARK.sub(b"", file.peek(1)).strip(_BLANKS))


def blankness(file: BinaryIO) -> str | None:
    """What to say of a file that has no content; None if it has some."""
    if not (block := file.read(_BLOCK_BYTES)):
        return "It is empty"
    has_only_nuls = not block.strip(b"\0")
    block = _BYTE_ORDER_MARK.sub(b"", block)
    while block:
        if block.strip(_BLANKS):
            return None
        has_only_nuls &= not block.strip(b"\0")
        block = file.read(_BLOCK_BYTES)
    return ONLY_NULS if has_only_nuls else "It holds only white space"


def no_table(fault: str, request: ReadRequest, *, may_be_meant: bool = True) -> None:
    """For a file that holds no table: stops a run, and warns in a sample.

    If it `may_be_meant` as no rows, `allow_empty` accepts it.
    """
    if may_be_meant and request.allow_empty:
        return
    message = (
        f"{fault}, so its export may be unfinished or have failed. Wait until it is written, "
        "delete it, or list it under `exclude`."
    )
    if may_be_meant:
        message += " If such a file means no rows, set `allow_empty: true`."
    if request.limit is None:
        raise SourceError(message)
    request.warn(f"A run will stop at this file. {message}")
