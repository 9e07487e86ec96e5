"""Short names for the Arrow functions that the readings are made of."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc


def matches(texts: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(texts, f"^(?:{pattern})$")


def all_lines_match(texts: pa.Array, pattern: str) -> bool:
    """One search through all the texts, which is several times quicker than one for each."""
    texts = texts.drop_null()
    joined = pc.binary_join(pa.ListArray.from_arrays([0, len(texts)], texts), "\n")
    return every(matches(joined, f"(?:(?:{pattern})(?:\n|$))*"))


def only(values: pa.Array, mask: pa.Array) -> pa.Array:
    """The values, with NULL wherever the mask is not true."""
    return pc.if_else(mask, values, None)


def every(mask: pa.Array) -> bool:
    return bool(pc.all(mask, min_count=0).as_py())


def some(mask: pa.Array) -> bool:
    return bool(pc.any(mask, min_count=0).as_py())


def greatest(numbers: pa.Array) -> int:
    return max(pc.max(numbers).as_py() or 0, 0)


def rewrite(texts: pa.Array, pattern: str, replacement: str) -> pa.Array:
    return pc.replace_substring_regex(texts, pattern, replacement)


def join(*pieces: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*pieces, "")


def groups(texts: pa.Array, pattern: str) -> dict[str, pa.Array]:
    """The named groups of each text; all NULL where it does not match."""
    found = pc.extract_regex(texts, f"^(?:{pattern})$")
    return dict(zip(found.type.names, found.flatten(), strict=True))


def or_else(texts: pa.Array, default: str) -> pa.Array:
    return pc.if_else(pc.equal(texts, ""), default, texts)
