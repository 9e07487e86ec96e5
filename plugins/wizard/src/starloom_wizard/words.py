"""Interprets the English words in the names of tables and columns."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache
from itertools import chain, count

from starloom import names

Words = tuple[str, ...]


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


IDS = vocabulary("id key no nr num number code ref uuid guid sku pk fk")
POSITIONS = vocabulary("line seq sequence position pos version revision")
PERIODS = vocabulary("year quarter month week day period hour")
MONEY = vocabulary("price amount total cost revenue sale salary fee tax freight balance paid net")
AMOUNTS = MONEY | vocabulary("quantity value count score payment bid")
RATIOS = vocabulary(
    "price rate ratio percent percentage pct discount average avg mean age score rating temperature"
)
_LAYERS = vocabulary("raw stg src dim fact fct tbl dbo export data list master")
_IRREGULAR = {"people": "person", "children": "child", "statuses": "status", "buses": "bus"}
_BOUNDARY = re.compile(r"[\W_]+|(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


@cache
def words_of(name: str) -> Words:
    """Split a name into singular words, so that `orderLines` and `Order Line` are equal."""
    written = re.sub(r"(?<=\w) ?#$", " no", name)
    return tuple(_singular(word.lower()) for word in _BOUNDARY.split(written) if word)


def subject_of(table: str) -> Words:
    """Return what one row of the table is, such as `order` for `raw_orders`."""
    return tuple(word for word in words_of(table) if word not in _LAYERS) or words_of(table)


def stem_of(column: str) -> Words:
    """Return what the column identifies, such as `customer` for `customer_id`."""
    return tuple(word for word in words_of(column) if word not in IDS)


def is_id(column: str) -> bool:
    words = words_of(column)
    return bool(words) and (words[-1] in IDS or words[0] in ("id", "pk", "fk"))


def is_named_for(column: str, table: str) -> bool:
    subject = "".join(subject_of(table))
    return "".join(stem_of(column)) == subject or column.lower() == f"{subject}id"


def has(column: str, some: frozenset[str]) -> bool:
    return not some.isdisjoint(words_of(column))


def free_name(taken: Iterable[str], *choices: str) -> str:
    """Return the first choice that is not taken, or else the last choice with a number."""
    folded = set(map(names.fold, taken))
    numbered = (f"{choices[-1]} {number}" for number in count(2))
    return next(n for n in chain(choices, numbered) if n.strip() and names.fold(n) not in folded)


def _singular(word: str) -> str:
    if word in _IRREGULAR or word.endswith(("ss", "us", "is")) or len(word) < 4:
        return _IRREGULAR.get(word, word)
    return re.sub(r"(?<=ss|sh|ch)es$|(?<=x)es$|s$", "", re.sub(r"(?<![vk])ies$", "y", word))
