"""A service fails in every way at every page, and the read gives all rows or stops."""

import json
import random
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import pytest

from starloom import SourceError
from starloom_rest.odata.source import ODataSource
from starloom_rest.source import RestSource

from support.apis import ids
from support.http import HANG_UP, Reply

pytestmark = pytest.mark.extended

PAGES = 3
TOKEN = {"type": "token", "param": "at"}


@dataclass
class Style:
    """How a service pages. `answer` gets the rows, the total, and the next row's place or None."""

    options: dict
    answer: object
    has_total: bool = True


def graphql(rows, total, at):
    info = {"hasNextPage": bool(at), "endCursor": str(at or total)}
    return Reply({"data": {"orders": {"nodes": rows, "totalCount": total, "pageInfo": info}}})


def in_headers(rows, total, at):
    return Reply(rows, headers={"X-Total-Count": total, "X-Next-Token": at})


def by_link_header(rows, total, at):
    return Reply(rows, headers={"X-Total": total, "Link": at and f'<?at={at}>; rel="next"'})


def odata(rows, total, at):
    link = {"@odata.nextLink": f"orders?at={at}"} if at else {}
    return Reply({"@odata.count": total, "value": rows, **link})


STYLES = {
    "page": Style(
        {"records": "data", "paging": {"type": "page"}},
        lambda rows, total, at: Reply({"data": rows, "meta": {"total": total}}),
    ),
    "offset": Style(
        {"records": "data", "paging": {"type": "offset", "param": "at"}},
        lambda rows, total, at: Reply({"data": rows, "total": total, "has_more": bool(at)}),
    ),
    "token": Style(
        {"records": "data", "paging": TOKEN | {"next": "next"}},
        lambda rows, total, at: Reply({"data": rows, "next": at, "has_more": bool(at)}),
        has_total=False,
    ),
    "header": Style({"paging": TOKEN}, in_headers),
    "link": Style({"paging": {"type": "link"}}, by_link_header),
    "graphql": Style(
        {
            "records": "data.orders.nodes",
            "paging": TOKEN | {"next": "data.orders.pageInfo.endCursor"},
        },
        graphql,
    ),
    "odata": Style({}, odata),
}


def cut(reply, **headers):
    text = json.dumps(reply.body)
    return Reply(text[: len(text) // 2], headers=reply.headers | headers)


def with_error(reply):
    body = reply.body if isinstance(reply.body, dict) else {}
    return replace(reply, body=body | {"error": {"message": "busy"}, "errors": [{"message": "x"}]})


# Each gets the right answer's maker, and what it would be given.
PASSING = {
    "hang up": lambda *_: HANG_UP,
    "500": lambda *_: Reply(status=500),
    "429": lambda *_: Reply(status=429),
    "403 with a wait": lambda *_: Reply(status=403, headers={"Retry-After": "20"}),
    "cut connection": lambda make, *given: cut(make(*given), **{"Content-Length": 9999}),
}
LASTING = {
    **{str(status): lambda *_, s=status: Reply(status=s) for status in (202, 204, 400, 401, 404)},
    "html": lambda *_: Reply("<h1>Log in</h1>"),
    "no content": lambda *_: Reply(""),
    "empty object": lambda *_: Reply({}),
    "only an error": lambda *_: Reply({"data": None, "error": "rate limit"}),
    "cut text": lambda make, *given: cut(make(*given)),
    "error beside rows": lambda make, rows, *rest: with_error(make(rows[:1], *rest)),
    "null rows": lambda make, rows, *rest: make(None, *rest),
}
SEEN_BY_A_TOTAL = {
    "no rows": lambda make, rows, *rest: make([], *rest),
    "a row less": lambda make, rows, *rest: make(rows[:-1], *rest),
    "early end": lambda make, rows, total, at: make(rows, total, None),
    "another row twice": lambda make, rows, *rest: make([{"id": 0}, *rows[1:]], *rest),
}


def serve(api, style, count, size, faulty_page, fault, times):
    rows, faults = [{"id": number} for number in range(count)], [fault] * times

    def answer(request):
        first = int(request.query.get("at", 0)) + (int(request.query.get("page", 1)) - 1) * size
        given = rows[first:][:size], count, first + size if first + size < count else None
        is_due = faults and first // size == faulty_page and first < count
        return faults.pop()(style.answer, *given) if is_due else style.answer(*given)

    api.on("/orders", answer)


@pytest.mark.parametrize("name", STYLES)
def test_all_rows_or_a_stop(api, name):
    style, chance = STYLES[name], random.Random(name)
    api.on("/$metadata", Reply(Path(__file__).with_name("metadata.xml").read_text()))
    source = (ODataSource if name == "odata" else RestSource)(url=api.url, **style.options)
    faults = PASSING | LASTING | (SEEN_BY_A_TOTAL if style.has_total else {})
    for (fault, make), number in product(faults.items(), range(PAGES)):
        is_empty_table = (fault, number) == ("204", 0)
        is_empty_end = (fault, number, style.has_total) == ("null rows", PAGES - 1, False)
        if is_empty_table or is_empty_end:
            continue  # A sound service gives these very answers.
        size, times = chance.randint(2, 4), chance.choice([1, 1, 99])
        count = size * PAGES - chance.randrange(size)
        serve(api, style, count, size, number, make, times)
        try:
            outcome = ids(source, "orders", key=("id",))
        except SourceError as error:
            outcome = error
        may_stop = isinstance(outcome, SourceError) and not (fault in PASSING and times == 1)
        assert may_stop or outcome == list(range(count)), (fault, number, times, count, size)


@pytest.mark.parametrize("number", range(PAGES))
def test_a_run_leaves_the_warehouse_whole(api, bench, number):
    style = STYLES["page"]
    bench.table({"type": "rest", "url": api.url, "retries": 0, **style.options}, "orders", key="id")
    serve(api, style, 6, 2, number, None, 0)
    bench.run()
    for fault in ["204", "only an error", "null rows", "a row less"]:
        serve(api, style, 6, 2, number, (LASTING | SEEN_BY_A_TOTAL)[fault], 99)
        bench.fail("source")
    assert len(bench.rows()) == 6
