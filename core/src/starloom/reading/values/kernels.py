"""Short names for the Arrow functions that text is read with."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

FEW = 64
"""Python is quicker than Arrow on up to so many values, as each call of Arrow has a fixed cost."""


def matches(texts: pa.Array, pattern: str) -> pa.Array:
    """Test whether each whole text matches the pattern."""
    return pc.match_substring_regex(texts, f"^(?:{pattern})$")


def all_lines_match(texts: pa.Array, pattern: str) -> bool:
    """Test whether all texts match, in one search, which is quicker than one for each text."""
    texts = texts.drop_null()
    joined = pc.binary_join(pa.ListArray.from_arrays([0, len(texts)], texts), "\n")
    return every(matches(joined, f"(?:(?:{pattern})(?:\n|$))*"))


def has_empty(texts: pa.Array) -> bool:
    """Test whether one of the texts is the empty text."""
    if len(texts) <= FEW:
        return "" in texts.to_pylist()
    return bool(pc.min(pc.binary_length(texts)).as_py() == 0)


def only(values: pa.Array, mask: pa.Array) -> pa.Array:
    """Keep the values where the mask is true, and put NULL elsewhere."""
    return pc.if_else(mask, values, None)


def every(mask: pa.Array) -> bool:
    """Test whether the mask has no false value."""
    if isinstance(mask, pa.BooleanArray):
        return not mask.false_count
    return bool(pc.all(mask, min_count=0).as_py())


def some(mask: pa.Array) -> bool:
    """Test whether the mask has a true value."""
    if isinstance(mask, pa.BooleanArray):
        return bool(mask.true_count)
    return bool(pc.any(mask, min_count=0).as_py())


def greatest(numbers: pa.Array) -> int:
    """Return the largest number, or 0 if none is above it."""
    return max(pc.max(numbers).as_py() or 0, 0)


def rewrite(texts: pa.Array, pattern: str, replacement: str) -> pa.Array:
    """Replace each match of the pattern."""
    return pc.replace_substring_regex(texts, pattern, replacement)


def join(*pieces: pa.Array | str) -> pa.Array:
    """Join the pieces row by row."""
    return pc.binary_join_element_wise(*pieces, "")


def groups(texts: pa.Array, pattern: str) -> dict[str, pa.Array]:
    """Extract the named groups of each text. They are all NULL where it does not match."""
    found = pc.extract_regex(texts, f"^(?:{pattern})$")
    return dict(zip(found.type.names, found.flatten(), strict=True))


def or_else(texts: pa.Array, default: str) -> pa.Array:
    """Replace each empty text by the default."""
    return pc.if_else(pc.equal(texts, ""), default, texts)
