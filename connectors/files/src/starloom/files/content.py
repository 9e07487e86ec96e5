"""Looks at a file's raw bytes: whether it has any content, and which encoding it declares."""

from __future__ import annotations

import json
import re
from typing import BinaryIO

from starloom import ReadRequest, SourceError

_BYTE_ORDER_MARK = re.compile(rb"\A(?:\xef\xbb\xbf|\xff\xfe|(?:\0\0)?\xfe\xff)")
_BLANKS = b"\0\t\n\r\x1a "
_BLOCK_BYTES = 2**16

ONLY_NULS = "It holds only NUL bytes"


def marked_encoding(start: bytes) -> str | None:
    """Return the encoding that a byte-order mark in the first four bytes names, if there is one."""
    found = json.detect_encoding(start)
    # The other answers of `detect_encoding` are guesses.
    return found.removesuffix("-sig") if found in ("utf-8-sig", "utf-16", "utf-32") else None


def starts_with_content(file: BinaryIO) -> bool:
    """Check quickly whether the file starts with content, without moving its position."""
    return hasattr(file, "peek") and bool(_BYTE_ORDER_MARK.sub(b"", file.peek(1)).strip(_BLANKS))


def describe_blank(file: BinaryIO) -> str | None:
    """Describe a file that has no content, for a message. Return None if it has content."""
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
    """Report a file that holds no table. A run stops, while a sample only gets a warning.

    `fault` starts the message. With `may_be_meant`, such a file can mean "no rows", and a pipeline
    with `allow_empty` accepts it.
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
