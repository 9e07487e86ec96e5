"""Decides which numbers can be added up.

It errs on the side of leaving a total out, because users notice a missing total and not a wrong
one.
"""

from __future__ import annotations

from itertools import pairwise
from math import isclose

import pyarrow.compute as pc

from starloom_wizard.table import Table
from starloom_wizard.words import IDS, PERIODS, RATIOS, has, is_id, vocabulary, words_of

_AMOUNTS = vocabulary(
    "amount amt total subtotal sum net gross revenue sale turnover income profit loss earning cost "
    "cogs expense expenditure spend spending spent fee charge tax vat freight shipping tip "
    "commission salary wage bonus payment paid refund debit credit deposit withdrawal inflow "
    "outflow donation budget actual cash money quantity qty count sold duration click "
    "impression visit byte"
)
_PLURAL_AMOUNTS = ("hours", "minutes", "seconds", "units")
"""In the singular, these words name a time or a place, as in `Business Unit`."""
_LEADING = vocabulary("amount amt total quantity qty")
"""These words also mark an amount when they come first, as in `amount_untaxed`."""
_VALUED = vocabulary("order invoice line transaction sale net gross")
_UNITS = vocabulary("in out usd eur gbp chf jpy cny inr cad aud nzd lcy cent kg incl excl")
_NOT_ADDITIVE = vocabulary(
    "balance bal running cumulative cum accumulated ytd qtd mtd opening closing beginning ending "
    "stock inventory hand available remaining limit threshold min max minimum maximum median per "
    "index factor share margin growth rank level status type flag by uid is has "
    "asset liability equity"
)
_PER_UNIT = vocabulary("unit standard std list")
_SIDES = (("debit",), ("credit",))
_TAXES = (("tax",), ("vat",))
_MOST_TAX_RATES, _HIGHEST_TAX_RATE = 5, 30
_ROWS_COMPARED = 1_000


def numbers_of(table: Table) -> list[str]:
    identifying = {*table.key, *table.matched}
    return [n for n, type_ in table.types.items() if type_.is_number and n not in identifying]


def amounts_of(table: Table) -> list[str]:
    """Return the columns that are named like amounts, unless their values show otherwise."""
    named = [n for n in numbers_of(table) if _is_named_as_amount(n)]
    named = [n for n in named if not (_is_flag(table, n) or _is_tax_rate(table, n))]
    if any("amount" in words_of(name) for name in named):
        # In a journal that has an amount, `debit` and `credit` are account numbers.
        named = [n for n in named if words_of(n) not in _SIDES or table.types[n].kind != "integer"]
    rows = table.rows.slice(0, _ROWS_COMPARED)
    values = {name: rows[name].cast("float64", safe=False).to_pylist() for name in named}
    return [name for name in named if not _is_running_total(name, values)]


def _is_named_as_amount(column: str) -> bool:
    words = [word for word in words_of(column) if word not in _UNITS and not word.isdigit()]
    if (
        not words
        or is_id(column)
        or words[-1] in IDS
        or has(column, _NOT_ADDITIVE)
        or "%" in column
    ):
        return False
    if words[0] in _PER_UNIT and len(words) > 1 and words[-1] not in ("sold", "count"):
        return False
    is_total = not _LEADING.isdisjoint(words)
    if has(column, RATIOS - {"price", "discount"} if is_total else RATIOS):
        return False
    if words[-1] in PERIODS or column.lower().endswith(_PLURAL_AMOUNTS):
        return column.lower().endswith(_PLURAL_AMOUNTS)
    if words[-1] == "value" and not _VALUED.isdisjoint(words):
        return True
    return words[-1] in _AMOUNTS or words[0] in _LEADING


def _is_flag(table: Table, column: str) -> bool:
    is_whole = table.types[column].kind == "integer"
    return is_whole and pc.min_max(table.rows[column]).as_py() == {"min": 0, "max": 1}


def _is_tax_rate(table: Table, column: str) -> bool:
    """Return True for a column named only `VAT` or `tax`, with a few small values that repeat."""
    if words_of(column) not in _TAXES:
        return False
    values = table.rows[column].drop_null()
    distinct = values.unique()
    is_few = len(distinct) < len(values) and len(distinct) <= _MOST_TAX_RATES
    return is_few and all(0 <= each <= _HIGHEST_TAX_RATE for each in distinct.to_pylist())


def _is_running_total(column: str, values: dict[str, list[float | None]]) -> bool:
    """Return True if each row differs from the last by another amount, as a balance does.

    The oldest row may come first or last.
    """
    others = [each for name, each in values.items() if name != column]
    steps = [
        (row, abs(after - before))
        for row, (before, after) in enumerate(pairwise(values[column]))
        if before is not None and after is not None and before != after
    ]
    return len(steps) > 1 and any(
        all(
            any(isclose(step, abs(other[row + shift] or 0), rel_tol=1e-6) for other in others)
            for row, step in steps
        )
        for shift in (0, 1)
    )
