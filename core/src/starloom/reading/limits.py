"""The limits beyond which input is refused. Each is well above what real data needs."""

from __future__ import annotations

from starloom.errors import DataError

MEGABYTE = 2**20
"""The number of bytes in a megabyte."""

FIELD_BYTES = 64 * MEGABYTE
"""The most bytes that one value may have."""
COLUMNS = 10_000
"""The most columns that a table may have."""
SPARSE_COLUMNS = 1_000
"""The most columns that a sparse table may have."""
SPARSE_RATIO = 100
"""A table is sparse if fewer than one in this many cells has a value."""
SPARSE_ALLOWANCE = 1_000_000
"""A table of up to this many cells is accepted, however sparse it is."""
NESTING = 100
"""The most levels that a record may be nested."""
EXPANSION_RATIO = 200
"""How many times larger a file may become when it is unpacked."""
EXPANSION_ALLOWANCE = 256 * MEGABYTE
"""A file may always be unpacked to this many bytes, whatever the ratio."""


def check_columns(count: int) -> None:
    """Raise DataError if there are too many columns."""
    if count > COLUMNS:
        raise DataError(f"It has more than {COLUMNS:,} columns, which is the limit.")


def check_sparsity(columns: int, rows: int, values: int) -> None:
    """Raise DataError if a table is too wide and too sparse.

    If each record has keys of its own, the number of cells grows as the square of the input.
    """
    if columns > SPARSE_COLUMNS and columns * rows > max(SPARSE_ALLOWANCE, values * SPARSE_RATIO):
        raise DataError(
            f"Its records have more than {SPARSE_COLUMNS:,} different fields, and each has fewer "
            f"than 1 in {SPARSE_RATIO} of them, which is the limit. If the names of an object's "
            "fields are data, such as ids, declare that object as json in `types`."
        )


def check_value(size: int) -> None:
    """Raise DataError if a value has too many bytes."""
    if size > FIELD_BYTES:
        megabytes = FIELD_BYTES // MEGABYTE
        raise DataError(f"It has a value of more than {megabytes} MB, which is the limit.")


def check_expansion(packed: int, unpacked: int) -> None:
    """Raise DataError if a file grows too much when it is unpacked."""
    if unpacked > max(EXPANSION_ALLOWANCE, packed * EXPANSION_RATIO):
        raise DataError(
            f"It expands to more than {EXPANSION_RATIO} times its size and past "
            f"{EXPANSION_ALLOWANCE // MEGABYTE} MB, which is the limit. If you trust it, unpack it."
        )


def too_deep() -> DataError:
    """Return the error to raise for a record that is nested too deeply."""
    return DataError(f"It is nested more than {NESTING} levels deep, which is the limit.")
