"""What the answers say of errors and of further rows is used, and nothing else is taken for it."""

import pytest

from starloom import SourceError

from support.apis import ids
from support.http import Reply

pytestmark = pytest.mark.extended

ROWS = [{"id": number} for number in range(1, 6)]
ALL = [1, 2, 3, 4, 5]
PAGE, OFFSET = {"type": "page"}, {"type": "offset"}
TOKEN = {"type": "token", "param": "after", "next": "next"}


def page(first, end, headers=None, **envelope):
    return Reply({"data": ROWS[first:end], **envelope}, headers=headers or {})


def source(api, **options):
    return {"type": "rest", "url": api.url, "records": "data", **options}


@pytest.mark.quick
def test_an_error_in_the_middle_removes_no_row(api, bench):
    bench.table(source(api, paging=PAGE), "rows", key="id")
    api.on("/rows", page(0, 2), page(2, 4), page(4, 5), page(5, 5))
    bench.run()
    api.on("/rows", page(0, 2), {"data": None, "error": "rate limit"}, page(4, 5), page(5, 5))
    assert "with an error: 'error' is \"rate limit\"" in bench.fail("source")
    assert len(bench.rows()) == 5


@pytest.mark.quick
@pytest.mark.parametrize(
    "envelope",
    [
        {"errors": [{"message": "timeout", "path": ["orders", 2]}]},
        {"error": {"code": 17, "message": "busy"}},
        {"ok": False},
        {"success": False},
        {"status": "error"},
        {"errcode": 40001},
        {"meta": {"status": 500}},
        {"incomplete_results": True},
        {"timed_out": True},
    ],
)
def test_an_error_beside_the_records_stops_the_read(api, rest, envelope):
    api.on("/rows", page(0, 5, **envelope))
    with pytest.raises(SourceError, match="but with an error") as caught:
        ids(rest(records="data"))
    name = str(caught.value).split('["')[-1].split('"')[0]
    assert ids(rest(records="data", ignore_fields=name)) == ALL


@pytest.mark.quick
@pytest.mark.parametrize(
    "answer", [{"error": "busy", "code": 7}, {"items": ROWS, "has_more": True}, Reply([], 202)]
)
def test_a_refusal_or_a_first_page_does_not_pass_for_one_row(api, rest, answer):
    api.on("/rows", answer)
    with pytest.raises(
        SourceError, match=r"with an error|shows that there are more|does not have the rows"
    ):
        ids(rest())


@pytest.mark.quick
@pytest.mark.parametrize(
    ("answer", "name"),
    [
        (page(0, 2, total=5), "total"),
        (page(0, 2, id="request-1", total=5), "total"),
        (page(0, 2, count=5, next=None), "count"),
        (page(0, 2, meta={"pagination": {"totalItems": "5"}}), "meta.pagination.totalItems"),
        (page(0, 2, total={"value": 2, "relation": "gte"}), "total"),
        (page(0, 2, total_pages=3), "total_pages"),
        (page(0, 2, has_more=True), "has_more"),
        (page(0, 2, isLast=False), "isLast"),
        (page(0, 2, done=False), "done"),
        (page(0, 2, truncated=True), "truncated"),
        (page(0, 2, pageInfo={"hasNextPage": True}), "pageInfo.hasNextPage"),
        (page(0, 2, paging={"next": {"after": "b"}}), "paging.next"),
        (page(0, 2, **{"@odata.nextLink": "/b"}), "@odata.nextLink"),
        (page(0, 2, offset="itr1/rec2"), "offset"),
        (page(0, 2, {"X-Total-Count": "5"}), "X-Total-Count"),
        (page(0, 2, {"X-WP-TotalPages": "3"}), "X-WP-TotalPages"),
        (page(0, 2, {"Content-Range": "0-1/5"}), "Content-Range"),
        (page(0, 2, {"X-Next-Page-Token": "b"}), "X-Next-Page-Token"),
        (page(0, 2, {"Link": '</b>; rel="next"'}), "Link"),
    ],
)
def test_more_pages_than_the_model_fetches(api, rest, answer, name):
    api.on("/rows", answer)
    with pytest.raises(SourceError, match=f"'{name}' shows that there are more. Set `paging`"):
        ids(rest(records="data"))
    assert ids(rest(records="data", ignore_fields=name)) == [1, 2]


LINES = [{"id": 1, "amount": 70}, {"id": 2, "amount": 50}]


@pytest.mark.quick
@pytest.mark.parametrize("paging", [None, {"type": "link"}])
@pytest.mark.parametrize(
    ("answer", "records"),
    [
        ({"data": LINES, "error": None, "errors": [], "success": True, "status": "ok"}, "data"),
        ({"data": LINES, "error": {"code": 0, "message": "OK"}, "errcode": 0}, "data"),
        ({"data": LINES, "error": "", "code": 200, "next": None, "next_cursor": ""}, "data"),
        ({"data": LINES, "status": "NO_ERROR", "result": "success"}, "data"),
        ({"id": 7, "total": 150, "lines": LINES}, "lines"),
        ({"order": {"currency": "EUR", "total": 150, "lines": LINES}}, "order.lines"),
        ({"total": 120, "lines": LINES}, "lines"),
        ({"total": 150.5, "lines": LINES}, "lines"),
        ({"total": "150.00", "totalAmount": 150, "lines": LINES}, "lines"),
        ({"id": 7, "status": "failed", "error": "full", "done": False, "steps": LINES}, "steps"),
        ({"errors": LINES}, "errors"),
        ({"code": 450, "entries": LINES, "usageInfo": {"total": 9}}, "entries"),
        (Reply(LINES, headers={"X-RateLimit-Total": "100"}), None),
        ({"data": [line | {"total": 9, "error": "x", "next": 3} for line in LINES]}, "data"),
        ({"data": ROWS, "included": LINES, "total": 5}, "included"),
        ({"data": LINES, "paging": {"start": 0, "count": 10}}, "data"),
        ({"a": {"nodes": LINES}, "b": {"pageInfo": {"hasNextPage": True}}}, "a.nodes"),
        ({"orders": [{"lines": LINES}], "total": 9}, "orders.1.lines"),
        ({"data": LINES, "has_more": False, "next": "/b"}, "data"),
        ({"data": LINES, "total": 2, "next": "/b"}, "data"),
    ],
)
def test_a_field_that_only_has_such_a_name_stops_nothing(api, rest, answer, records, paging):
    api.on("/rows", answer)
    assert ids(rest(records=records, paging=paging)) == [1, 2]


@pytest.mark.quick
def test_an_echo_of_the_request_is_no_sign(api, rest):
    api.on("/rows", page(0, 5, status="failed", count=100))
    assert ids(rest(records="data", params={"status": "failed", "count": "100"})) == ALL


@pytest.mark.quick
def test_one_row_may_have_a_total_and_an_error(api, rest):
    api.on("/rows", {"id": 1, "total": 120, "error": "declined", "status": "failed"})
    assert ids(rest()) == [1]


def test_a_server_that_stops_short_of_its_total(api, bench):
    api.on("/rows", page(0, 2, total=5), page(2, 4, total=5), page(4, 4, total=5))
    bench.table(source(api, paging=OFFSET), "rows")
    assert "Only 4 of 5 rows came, going by 'total'. Check `paging`" in bench.fail("source")
    assert len(api.requests) == 3


@pytest.mark.quick
def test_a_total_with_an_unusual_name(api, rest):
    api.on("/rows", page(0, 4, anzahl=5), page(4, 4, anzahl=5), page(0, 4))
    with pytest.raises(SourceError, match="Only 4 of 5"):
        ids(rest(records="data", paging=PAGE | {"total": "anzahl"}))
    with pytest.raises(SourceError, match="no number at 'anzahl'"):
        ids(rest(records="data", paging=PAGE | {"total": "anzahl"}))


CURSOR = {"X-Next-Cursor": "b"}
NULL = {"data": None}


@pytest.mark.quick
@pytest.mark.parametrize(
    ("paging", "answers"),
    [
        (TOKEN | {"next": "x-next-cursor"}, [page(0, 2, CURSOR), page(2, 5)]),
        (TOKEN | {"next": None}, [page(0, 2, CURSOR), page(2, 5)]),
        (
            TOKEN | {"next": "Locator"},
            [page(0, 2, {"Locator": "b"}), page(2, 5, {"Locator": "null"})],
        ),
        (TOKEN, [page(0, 2, next="b", has_more=True), page(2, 5, next="b", has_more=False)]),
        (TOKEN, [page(0, 5, next="b", total=5), page(5, 5, next="b", total=5)]),
        (
            TOKEN,
            [page(0, 2, next="b", total=2), page(2, 2, next="c", total=0), page(2, 5, total=3)],
        ),
        (TOKEN, [page(0, 2, next="b", total=5), page(2, 5, total=3)]),
        (TOKEN, [page(0, 2, next="b", total=5), page(2, 5, total=6)]),
        (TOKEN | {"next": "data.-1.id"}, [page(0, 2, has_more=True), page(2, 5, has_more=False)]),
        (PAGE, [page(0, 2, has_more=True), page(2, 2, has_more=True), page(2, 5, has_more=False)]),
        (PAGE, [page(0, 2, pages=3), page(2, 2, pages=3), page(2, 5, pages=3), page(5, 5)]),
        (PAGE, [page(0, 2, next="/2"), page(2, 2, next="/3"), page(2, 5), page(5, 5)]),
        (PAGE, [page(0, 5, next="/2"), page(5, 5, next="/for-ever")]),
        (PAGE, [page(0, 3, total=3), page(3, 5, total=2), page(5, 5, total=0)]),
        (PAGE, [page(0, 3, count=3), page(3, 5, count=2), page(5, 5, count=0)]),
        (PAGE, [page(0, 2, total=4), page(2, 4, total=5), page(4, 5, total=5), page(5, 5)]),
        (PAGE, [page(0, 5, total=5), Reply(status=400)]),
        (PAGE, [page(0, 3, total=5), page(3, 5, total=5)]),
        (PAGE, [page(0, 5, total=5), NULL]),
        (TOKEN, [page(0, 2, next="b", done=True), page(2, 5, done=True)]),
        (
            TOKEN | {"next": "before"},
            [page(0, 2, before="b", hasNextPage=False), page(2, 5, hasNextPage=True)],
        ),
        (PAGE, [page(0, 3), page(3, 5), NULL]),
        (OFFSET | {"start": 10}, [page(0, 5, total=15), page(5, 5, total=15)]),
    ],
)
def test_the_end_is_found(api, rest, paging, answers):
    api.on("/rows", *answers)
    assert ids(rest(records="data", paging=paging)) == ALL


@pytest.mark.quick
def test_a_token_goes_back_in_the_header_that_gave_it(api, rest):
    name = "x-ms-continuation"
    api.on("/rows", lambda r: page(2, 5) if r.headers[name] == "b" else page(0, 2, {name: "b"}))
    assert ids(rest(records="data", paging={"type": "token", "param": name})) == ALL


@pytest.mark.quick
def test_a_graphql_connection(api, rest):
    def answer(request):
        first = int(request.json["variables"]["after"] or 0)
        info = {"hasNextPage": first + 2 < 5, "endCursor": str(min(first + 2, 5))}
        return {"data": {"orders": {"nodes": ROWS[first:][:2], "totalCount": 5, "pageInfo": info}}}

    api.on("/rows", answer)
    body = {"query": "…", "variables": {"after": None}}
    paging = TOKEN | {"param": "variables.after", "next": "data.orders.pageInfo.endCursor"}
    assert ids(rest(body=body, records="data.orders.nodes", paging=paging)) == ALL
    assert len(api.requests) == 3


@pytest.mark.quick
@pytest.mark.parametrize(
    ("paging", "answers", "message"),
    [
        (PAGE, [page(0, 2), NULL], "without a list of records"),
        (PAGE, [page(0, 2, truncated=True)], "is truncated"),
        (TOKEN, [page(0, 2, next="b"), NULL], "without a list of records"),
        (TOKEN, [page(0, 2, next="b"), Reply(status=204)], "without a list of records"),
        (PAGE, [page(0, 2, has_more=True), page(2, 2)], "'has_more' on the page before"),
        (PAGE | {"size": 3}, [page(0, 2, has_more=True), Reply(status=404)], "404"),
        (TOKEN, [page(0, 2, next="b"), page(2, 4, has_more=True)], "no next token, but 'has_more'"),
        (TOKEN, [page(0, 2, next=None, pages=3)], "no next token, but 'pages'"),
        (TOKEN, [page(0, 2, next="b", total=5), page(2, 4, has_more=False)], "Only 4 of 5"),
        (OFFSET, [page(0, 2), page(2, 2, has_more=True)], "is empty, but 'has_more'"),
    ],
)
def test_an_end_that_the_answers_belie(api, rest, paging, answers, message):
    api.on("/rows", *answers)
    with pytest.raises(SourceError, match=message):
        ids(rest(records="data", paging=paging))


@pytest.mark.quick
def test_an_api_whose_pages_end_in_null(api, rest):
    api.on("/rows", page(0, 5), NULL)
    assert ids(rest(records="data", paging=PAGE, ignore_fields="data")) == ALL


def shifting(api, rows, change, times=1, has_total=True):
    """Pages of two rows. In the first `times` reads, `change` comes before the second."""
    changes = [change] * times

    def answer(request):
        offset = int(request.query["offset"])
        if offset == 2 and changes:
            changes.pop()(rows)
        return {"data": rows[offset:][:2]} | ({"total": len(rows)} if has_total else {})

    api.on("/rows", answer)


def delete_first(rows):
    del rows[0]


def insert_first(rows):
    rows.insert(0, {"id": -len(rows)})


def move_first_to_end(rows):
    rows.append(rows.pop(0))


@pytest.mark.parametrize(
    ("change", "has_total", "key"),
    [
        (delete_first, True, "id"),
        (delete_first, True, None),
        (move_first_to_end, True, "id"),
        (move_first_to_end, False, None),
        (insert_first, True, None),
        (insert_first, False, None),
    ],
)
def test_rows_that_shift_between_pages_are_read_again(api, bench, change, has_total, key):
    rows = [{"id": number} for number in range(11)]
    bench.table(source(api, paging=OFFSET), "rows", key=key)
    shifting(api, rows, change, has_total=has_total)
    assert bench.run().warnings == []
    assert bench.rows() == sorted((row["id"],) for row in rows)
    shifting(api, rows, change, times=3, has_total=has_total)
    assert "The rows changed between pages" in bench.fail("source")


def test_a_feed_that_grows_during_every_read_is_loaded_by_its_key(api, bench):
    shifting(api, list(ROWS), insert_first, times=9)
    bench.table(source(api, paging=OFFSET), "rows", key="id")
    bench.run()
    assert bench.rows() == [(number,) for number in ALL]


def test_rows_that_are_really_alike_all_stay(api, bench):
    shifting(api, [{"item": name} for name in "abbca"], None, times=0)
    bench.table(source(api, paging=OFFSET), "rows")
    assert bench.run().warnings == []
    assert bench.rows() == [(name,) for name in "aabbc"]


def test_a_key_that_two_rows_of_one_page_share_is_wrong(api, bench):
    shifting(api, [{"of": {"No": 1}, "line": line} for line in (1, 2)], None, 0, has_total=False)
    bench.table(source(api, paging=OFFSET), "rows", key="of_no")
    assert "Rows 1 and 2 are in one page and differ, but have the same key" in bench.fail("source")
