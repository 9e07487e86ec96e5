"""What an answer says beside its records: an error, a total, or that there are more.

Only the headers and the envelope count: the objects on the way to the records, and those beside
them that are named for paging. A vague name such as `total` does not count in an object that is a
record itself, such as an order around its lines.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from starloom_rest import paths
from starloom_rest.addresses import query_of
from starloom_rest.paths import MISSING
from starloom_rest.transport import Answer

# Names are matched as `_word` spells them.
_ABOUT_PAGES = re.compile(
    r".*(meta(data)?|paging|pagination|links)|(page|result)?info|pages?|cursors?"
    r"|pagecontext|additionaldata"
)
_OF_A_PAGE = re.compile(r"limit|offset|page|perpage|pagesize|startat|hasmore")
ROWS_OF_AN_ENVELOPE = ("data", "results", "records", "value")
_OF_A_RECORD = re.compile(
    r"id|uuid|currency(code)?|subtotal|tax|(order|invoice|cart|customer)(id|no|number)?"
)
_VAGUE = re.compile(
    r"total|count|pages|next|cursor|more|last|done|err.*|status|code|success|ok|result"
)
_ROWS = "(count|results?|records?|items?|rows?|entries|elements|hits|size)"
_TOTAL = re.compile(
    rf"total({_ROWS}(count)?)?|(record|item|result)s?total(count)?|numfound|nbhits|odatacount"
)
_FILTERED = re.compile(rf"{_ROWS}filtered|filtered{_ROWS}|totalfiltered")
"""Where an answer has this, its total counts the rows that were not asked for too."""
_COUNT = re.compile(r"((record|item|result|row)s?)?count")
_PAGES = re.compile(r"(total|nb|num|numberof)?pages|(total)?pagecount|lastpage")
_MORE = re.compile(
    rf"(has)?more{_ROWS}?(incollection)?|has(next|more)(pages?)?|nextpage|istruncated"
)
_LAST = re.compile(r"(is)?last(page)?|endofstream")
_ONLY_FOR_MORE = (("done", False), ("truncated", True), ("exceededtransferlimit", True))
"""Their opposites do not say that a page is the last."""
_NEXT = re.compile(
    r"(odata)?next(page|records)?(token|cursor|link|ur[li]|href|offset|key|start|marker)?"
    r"|continuation(token)?|cursor|lastevaluatedkey"
)
_FIRST = re.compile(r"(is)?first(page)?")
_EARLIER = re.compile(r"hasprev(ious)?(page)?")
_ERROR = re.compile(r"(odata)?errors?|err(or)?(messages?|msg|code)|fault")
_CUT_SHORT = re.compile(r"incomplete(results|search)?|timedout|partial(results)?")
_ECHOED = ("count", "cursor", "offset", "status")
_NO_ERROR = ("", "0", "200", "ok", "none", "null", "false", "success")
_FAILED = re.compile(
    r"(unknown_)?error|fail(ed|ure)?|[45]\d\d|over_\w+_limit|request_denied", re.IGNORECASE
)
_OF_A_REFUSAL = re.compile(
    r"err.*|message|details?|code|status(code)?|ok|success|data|extensions|(request|trace)id"
)
_HEADER_PREFIX = re.compile(r"^(x-)?((wp|ms|amz|api|paging|pagination)-)?", re.IGNORECASE)
_RANGE = re.compile(r"(?!bytes)[^/]*/(\d+)")


@dataclass(frozen=True)
class Sign:
    name: str
    """A dotted path, or a header."""
    value: Any

    def __str__(self) -> str:
        return f"'{self.name}'"


@dataclass(frozen=True)
class Signs:
    error: Sign | None = None
    more: Sign | None = None
    """A flag, as whether there are more rows."""
    next: Sign | None = None
    """A link or a token."""
    total: Sign | None = None
    pages: Sign | None = None
    earlier: Sign | None = None
    """A flag that says that this is not the first page."""

    @classmethod
    def of(cls, answer: Answer, body: Any, path: str | None, ignored: Collection[str]) -> Signs:
        records = paths.find(body, path) if path else body
        unwanted = {name.lower() for name in ignored}
        echoes = {(_word(name), value) for name, value in query_of(answer.url)}
        fields = [
            (word, sign)
            for word, sign in (*_in_headers(answer), *_in_body(body, path, records))
            if sign.name.lower() not in unwanted
            and not (word in _ECHOED and (word, str(sign.value)) in echoes)
            and not (word == "code" and records and records is not body)
        ]
        errors = (sign for word, sign in fields if _is_error(word, sign.value))
        links = (sign for word, sign in fields if _is_link(word, sign.value))
        earlier = (sign for word, sign in fields if _is_not_first(word, sign.value))
        total = _total(fields, records)
        return cls(
            next(errors, None),
            next(_flags(fields), None),
            next(links, None),
            total,
            None if total else _number(fields, _PAGES),
            next(earlier, None),
        )


def find(answer: Answer, body: Any, name: str) -> Any:
    """The value at a dotted path, or else in the header of that name."""
    found = paths.find(body, name)
    if found is MISSING and name in answer.headers:
        return _typed(answer.headers[name])
    return _links_in(found).get("next") if _links_in(found) else found


def whole_number(value: Any) -> int | None:
    is_one = isinstance(value, int | str) and re.fullmatch(r"[0-9]{1,18}", str(value))
    return int(value) if is_one else None


def _word(name: str) -> str:
    return re.sub(r"[^a-z]", "", name.lower())


def _typed(header: str) -> Any:
    return {"true": True, "false": False, "null": None}.get(header.lower(), header)


def _links_in(value: Any) -> dict[str, Any]:
    """Relation → address, of a list of links."""
    return {
        str(link.get("rel") or link["relation"]): link.get("href") or link.get("url")
        for link in (value if isinstance(value, list) else ())
        if isinstance(link, dict) and (link.get("rel") or link.get("relation"))
    }


def _in_headers(answer: Answer) -> Iterator[tuple[str, Sign]]:
    if answer.next_link:
        yield "next", Sign("Link", answer.next_link)
    if whole := _RANGE.fullmatch(answer.headers.get("Content-Range", "")):
        yield "total", Sign("Content-Range", whole[1])
    for name, value in answer.headers.items():
        word = _word(_HEADER_PREFIX.sub("", name))
        if any(each.fullmatch(word) for each in (_TOTAL, _PAGES, _MORE, _NEXT)):
            yield word, Sign(name, _typed(value))


def _in_body(body: Any, path: str | None, records: Any) -> Iterator[tuple[str, Sign]]:
    """From the records outwards."""
    if not path:
        if isinstance(body, dict):
            yield from _in_row(body)
        return
    steps, is_inner_list = path.split("."), False
    for depth in reversed(range(len(steps))):
        prefix = "".join(f"{step}." for step in steps[:depth])
        node = paths.find(body, prefix[:-1]) if depth else body
        if isinstance(node, list) and len(node) == 2 and depth == len(steps) - 1:
            # The envelope is a pair: the records, and an object about their page.
            for number, each in enumerate(() if isinstance(records, dict) else node, 1):
                yield from _in_object(each, f"{prefix}{number}.", records)
            continue
        is_inner_list |= isinstance(node, list)
        for word, sign in _in_object(node, prefix, records):
            is_on_the_way = f"{path}.".startswith(f"{sign.name}.")
            if not is_on_the_way and (not is_inner_list or _ERROR.fullmatch(word)):
                yield word, sign


def _in_row(row: dict[str, Any]) -> Iterator[tuple[str, Sign]]:
    """An answer that is one row may well have a column named `error`."""
    words = [_word(key) for key in row]
    is_refusal = all(map(_OF_A_REFUSAL.fullmatch, words))
    for word, key in zip(words, row, strict=True):
        if is_refusal or word == "hasmore":
            yield word, Sign(key, row[key])


def _in_object(node: Any, prefix: str, records: Any, depth: int = 2) -> Iterator[tuple[str, Sign]]:
    if not isinstance(node, dict):
        return
    words = [_word(key) for key in node]
    is_page = any(map(_OF_A_PAGE.fullmatch, words))
    is_envelope = is_page or any(node.get(key) is records for key in ROWS_OF_AN_ENVELOPE if records)
    is_record = not is_envelope and any(map(_OF_A_RECORD.fullmatch, words))
    for word, (key, value) in zip(words, node.items(), strict=True):
        if is_record and _VAGUE.fullmatch(word) and (records or not _is_error(word, value)):
            continue
        if word == "total" and isinstance(value, dict) and "relation" in value:
            # Elasticsearch stops counting at a bound, and then says that there are more.
            value = (whole_number(value.get("value")) or 0) + (value["relation"] == "gte")
        if (
            word in ("total", "count")
            and not is_page
            and _is_of_something_else(value, node, records)
        ):
            continue
        if word in ("link", "links") and (following := _links_in(value).get("next")):
            yield "next", Sign(prefix + key, following)
        yield word, Sign(prefix + key, value)
        if depth and _ABOUT_PAGES.fullmatch(word):
            yield from _in_object(value, f"{prefix}{key}.", records, depth - 1)


def _is_of_something_else(total: Any, node: dict[str, Any], records: Any) -> bool:
    """Whether it counts another list, or is the sum of the records' amounts."""
    if not isinstance(records, list) or not records or total == len(records):
        return False
    if any(isinstance(each, list) and each and len(each) == total for each in node.values()):
        return True
    amounts = [
        key
        for key in (records[0] if isinstance(records[0], dict) else ())
        if re.search("amount|price|total|cost", key, re.IGNORECASE)
    ]
    return any(_sum(records, key) == total for key in amounts)


def _sum(records: list[Any], key: str) -> int | Decimal:
    values = (each.get(key) for each in records if isinstance(each, dict))
    return sum(value for value in values if isinstance(value, int | Decimal))


def _total(fields: list[tuple[str, Sign]], records: Any) -> Sign | None:
    """A plain `count` may be that of the page, or its size."""
    if total := _number(fields, _FILTERED) or _number(fields, _TOTAL):
        return total
    count, named = _number(fields, _COUNT), dict(fields)
    if not count or not isinstance(records, list) or "start" in named:
        return None
    is_last = "next" in named and named["next"].value is None
    return count if count.value != len(records) or (is_last and records) else None


def _number(fields: list[tuple[str, Sign]], pattern: re.Pattern[str]) -> Sign | None:
    for word, sign in fields:
        if pattern.fullmatch(word) and (number := whole_number(sign.value)) is not None:
            return Sign(sign.name, number)
    return None


def _flags(fields: list[tuple[str, Sign]]) -> Iterator[Sign]:
    for word, sign in fields:
        flag = _typed(sign.value) if isinstance(sign.value, str) else sign.value
        is_flag = isinstance(flag, bool) or (word.startswith("has") and flag in (0, 1))
        if is_flag and (_MORE.fullmatch(word) or _LAST.fullmatch(word)):
            yield Sign(sign.name, bool(flag) == bool(_MORE.fullmatch(word)))
        elif is_flag and (word, flag) in _ONLY_FOR_MORE:
            yield Sign(sign.name, True)


def _is_not_first(word: str, value: Any) -> bool:
    return isinstance(value, bool) and bool((_EARLIER if value else _FIRST).fullmatch(word))


def _is_link(word: str, value: Any) -> bool:
    if word == "offset":  # Airtable's name for a token.
        return isinstance(value, str) and value[:1].isalpha()
    if isinstance(value, dict):
        value = word != "cursor" and any(value.values())
    return bool(_NEXT.fullmatch(word) and value and value not in ("0", -1))


def _is_error(word: str, value: Any) -> bool:
    if word == "result":
        return value in ("error", "failure")
    if word in ("ok", "success"):
        return str(value).lower() == "false"
    if word == "status" and value is False:
        return True
    if word in ("status", "statuscode", "code"):
        return isinstance(value, str | int) and bool(_FAILED.fullmatch(str(value)))
    if _CUT_SHORT.fullmatch(word):
        return value is True
    is_count = word == "errors" and isinstance(value, int) and value is not True
    return bool(_ERROR.fullmatch(word)) and not is_count and _tells_of_error(value)


def _tells_of_error(value: Any) -> bool:
    if isinstance(value, dict):
        is_fine = str(value.get("code")).lower() in ("0", "ok", "success")
        return not is_fine and any(value.values())
    return bool(value) and str(value).lower() not in _NO_ERROR
