"""How far input may go before it is refused. Each is well above real use."""

from __future__ import annotations

from starloom.errors import DataError

MEGABYTE = 2**20

FIELD_BYTES = 64 * MEGABYTE
COLUMNS = 10_000
SPARSE_COLUMNS = 1_000
SPARSE_RATIO = 100
SPARSE_ALLOWANCE = 1_000_000
NESTING = 100
EXPANSION_RATIO = 200
EXPANSION_ALLOWANCE = 256 * MEGABYTE


def check_columns(count: int) -> None:
    if count > COLUMNS:
        raise DataError(f"It has more than {COLUMNS:,} columns, which is the limit.")


def check_sparsity(columns: int, rows: int, values: int) -> None:
    """Where each record has keys of its own, the cells grow as the square of the input."""
    if columns > SPARSE_COLUMNS and columns * rows > max(SPARSE_ALLOWANCE, values * SPARSE_RATIO):
        raise DataError(
            f"Its records have more than {SPARSE_COLUMNS:,} different fields, and each has fewer "
            f"than 1 in {SPARSE_RATIO} of them, which is the limit. If the names of an object's "
            "fields are data, such as ids, declare that object as json in `types`."
        )


def check_value(size: int) -> None:
    if size > FIELD_BYTES:
        megabytes = FIELD_BYTES // MEGABYTE
        raise DataError(f"It has a value of more than {megabytes} MB, which is the limit.")


def check_expansion(packed: int, unpacked: int) -> None:
    if unpacked > max(EXPANSION_ALLOWANCE, packed * EXPANSION_RATIO):
        raise DataError(
            f"It expands to more than {EXPANSION_RATIO} times its size and past "
            f"{EXPANSION_ALLOWANCE // MEGABYTE} MB, which is the limit. If you trust it, unpack it."
        )


def too_deep() -> DataError:
    return DataError(f"It is nested more than {NESTING} levels deep, which is the limit.")
