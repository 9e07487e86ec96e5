"""Finds the fields of a response's envelope, and recognises those that report an error.

The envelope is the objects that enclose the records, and the objects beside them that have a name
such as `meta` or `paging`. A vague name such as `total` does not count in an object that is itself
a record, such as an order around its lines.

The patterns match names as `normalize` writes them, in lower-case letters only.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from starloom_rest import paths
from starloom_rest.response import Response

RECORDS_KEYS = ("data", "results", "records", "value")
_PAGING_OBJECT = re.compile(
    r".*(meta(data)?|paging|pagination|links)|(page|result)?info|pages?|cursors?"
    r"|pagecontext|additionaldata"
)
_PAGE_FIELD = re.compile(r"limit|offset|page|perpage|pagesize|startat|hasmore")
_RECORD_FIELD = re.compile(
    r"id|uuid|currency(code)?|subtotal|tax|(order|invoice|cart|customer)(id|no|number)?"
)
_VAGUE_FIELD = re.compile(
    r"total|count|pages|next|cursor|more|last|done|err.*|status|code|success|ok|result"
)
_ERROR_BODY_FIELD = re.compile(
    r"err.*|message|details?|code|status(code)?|ok|success|data|extensions|(request|trace)id"
)
_ERROR_FIELD = re.compile(r"(odata)?errors?|err(or)?(messages?|msg|code)|fault")
_INCOMPLETE_FIELD = re.compile(r"incomplete(results|search)?|timedout|partial(results)?")
_NO_ERROR_VALUES = ("", "0", "200", "ok", "none", "null", "false", "success")
_FAILED_STATUS = re.compile(
    r"(unknown_)?error|fail(ed|ure)?|[45]\d\d|over_\w+_limit|request_denied", re.IGNORECASE
)


@dataclass(frozen=True)
class Signal:
    """A value in a response that says something about the read, and where it was found."""

    name: str
    """A dotted path, or the name of a header."""
    value: Any

    def __str__(self) -> str:
        return f"'{self.name}'"


Field = tuple[str, Signal]
"""A normalized name, and its signal."""


def normalize(name: str) -> str:
    return re.sub(r"[^a-z]", "", name.lower())


def parse_literal(text: str) -> Any:
    return {"true": True, "false": False, "null": None}.get(text.lower(), text)


def whole_number(value: Any) -> int | None:
    is_number = isinstance(value, int | str) and re.fullmatch(r"[0-9]{1,18}", str(value))
    return int(value) if is_number else None


def find(response: Response, body: Any, name: str) -> Any:
    """Return the value at a dotted path, or else the value of the header of that name."""
    found = paths.find(body, name)
    if found is paths.MISSING and name in response.headers:
        return parse_literal(response.headers[name])
    links = _links_by_relation(found)
    return links.get("next") if links else found


def fields(body: Any, path: str | None, records: Any) -> Iterator[Field]:
    """Yield the envelope's fields, beginning with those nearest to the records."""
    if not path:
        if isinstance(body, dict):
            yield from _row_fields(body)
        return
    steps = path.split(".")
    is_inner_list = False
    for depth in reversed(range(len(steps))):
        prefix = "".join(f"{step}." for step in steps[:depth])
        node = paths.find(body, prefix[:-1]) if depth else body
        if isinstance(node, list) and len(node) == 2 and depth == len(steps) - 1:
            # The envelope is a pair: the records, and an object that describes their page.
            if not isinstance(records, dict):
                for number, item in enumerate(node, 1):
                    yield from _object_fields(item, f"{prefix}{number}.", records)
            continue
        is_inner_list |= isinstance(node, list)
        for word, signal in _object_fields(node, prefix, records):
            holds_records = f"{path}.".startswith(f"{signal.name}.")
            if not holds_records and (not is_inner_list or _ERROR_FIELD.fullmatch(word)):
                yield word, signal


def is_error(word: str, value: Any) -> bool:
    if word == "result":
        return value in ("error", "failure")
    if word in ("ok", "success"):
        return str(value).lower() == "false"
    if word == "status" and value is False:
        return True
    if word in ("status", "statuscode", "code"):
        return isinstance(value, str | int) and bool(_FAILED_STATUS.fullmatch(str(value)))
    if _INCOMPLETE_FIELD.fullmatch(word):
        return value is True
    is_count = word == "errors" and isinstance(value, int) and value is not True
    return bool(_ERROR_FIELD.fullmatch(word)) and not is_count and _holds_error(value)


def _holds_error(value: Any) -> bool:
    if isinstance(value, dict):
        is_fine = str(value.get("code")).lower() in ("0", "ok", "success")
        return not is_fine and any(value.values())
    return bool(value) and str(value).lower() not in _NO_ERROR_VALUES


def _row_fields(row: dict[str, Any]) -> Iterator[Field]:
    """A single row may have a column named `error`, so all its names must suggest a failure."""
    words = [normalize(key) for key in row]
    is_error_body = all(map(_ERROR_BODY_FIELD.fullmatch, words))
    for word, key in zip(words, row, strict=True):
        if is_error_body or word == "hasmore":
            yield word, Signal(key, row[key])


def _object_fields(node: Any, prefix: str, records: Any, depth: int = 2) -> Iterator[Field]:
    if not isinstance(node, dict):
        return
    words = [normalize(key) for key in node]
    is_page = any(map(_PAGE_FIELD.fullmatch, words))
    holds_records = bool(records) and any(node.get(key) is records for key in RECORDS_KEYS)
    is_record = not (is_page or holds_records) and any(map(_RECORD_FIELD.fullmatch, words))
    for word, (key, value) in zip(words, node.items(), strict=True):
        if is_record and _VAGUE_FIELD.fullmatch(word) and (records or not is_error(word, value)):
            continue
        if word == "total" and isinstance(value, dict) and "relation" in value:
            value = _elasticsearch_total(value)
        if word in ("total", "count") and not is_page and _is_other_total(value, node, records):
            continue
        if word in ("link", "links") and (following := _links_by_relation(value).get("next")):
            yield "next", Signal(prefix + key, following)
        yield word, Signal(prefix + key, value)
        if depth and _PAGING_OBJECT.fullmatch(word):
            yield from _object_fields(value, f"{prefix}{key}.", records, depth - 1)


def _elasticsearch_total(total: dict[str, Any]) -> int:
    """Elasticsearch stops counting at a limit, and then says `gte`: there are more rows."""
    count = whole_number(total.get("value")) or 0
    return count + 1 if total["relation"] == "gte" else count


def _links_by_relation(value: Any) -> dict[str, Any]:
    if not isinstance(value, list):
        return {}
    return {
        str(link.get("rel") or link["relation"]): link.get("href") or link.get("url")
        for link in value
        if isinstance(link, dict) and (link.get("rel") or link.get("relation"))
    }


def _is_other_total(total: Any, node: dict[str, Any], records: Any) -> bool:
    """Return True if `total` counts another list, or is the sum of the records' amounts."""
    if not isinstance(records, list) or not records or total == len(records):
        return False
    if any(isinstance(each, list) and each and len(each) == total for each in node.values()):
        return True
    if not isinstance(records[0], dict):
        return False
    amounts = [key for key in records[0] if re.search("amount|price|total|cost", key, re.I)]
    return any(_sum(records, key) == total for key in amounts)


def _sum(records: list[Any], key: str) -> int | Decimal:
    values = (each.get(key) for each in records if isinstance(each, dict))
    return sum(value for value in values if isinstance(value, int | Decimal))
