"""Stored cursors, through real runs."""

import re
from pathlib import Path

from support.http import Reply


def order(number, day):
    return {"id": number, "changed": f"2025-03-{day:02}T08:00:00Z"}


def test_rest_sends_the_cursor_of_the_last_good_run(api, bench):
    orders, broken = [order(1, 1), order(2, 5)], []

    def page(request):
        if broken and request.query["offset"] != "0":
            return Reply(status=400)
        wanted = [row for row in orders if row["changed"] >= request.query.get("since", "")]
        return wanted[int(request.query["offset"]) :][:2]

    def sent():
        values = {request.query.get("since") for request in api.requests}
        api.requests.clear()
        return values

    api.on("/orders", page)
    options = {"cursor_param": "since", "cursor_format": "%FT%TZ", "paging": {"type": "offset"}}
    bench.table({"type": "rest", "url": api.url, **options}, "orders", key="id", cursor="changed")
    bench.run()
    assert sent() == {None}

    orders += [order(3, 9), order(4, 5)]
    broken.append(True)
    bench.fail("source")
    broken.clear()
    assert bench.run().pipelines["T"].rows_read == 3
    assert sent() == {"2025-03-05T08:00:00Z"}

    assert bench.run().pipelines["T"].rows_written == 0
    assert sent() == {"2025-03-09T08:00:00Z"}
    assert bench.rows(columns="id") == [(1,), (2,), (3,), (4,)]


def test_odata_filters_by_the_stored_cursor(api, bench):
    orders = [order(1, 1), order(2, 5)]

    def answer(request):
        since = re.search(r"changed ge (\S+)|$", request.query.get("$filter", ""))[1] or ""
        return {"value": [row for row in orders if (row["changed"] or since) >= since]}

    api.on("/$metadata", Reply(Path(__file__).with_name("metadata.xml").read_text()))
    api.on("/orders", answer)
    source = {"type": "odata", "url": api.url}
    bench.table(source, "orders", columns=["id", "changed"], cursor="changed")
    bench.run()
    orders += [order(3, 5), {"id": 4, "changed": None}]
    assert bench.run().pipelines["T"].rows_read == 3
    assert [request.query.get("$filter") for request in api.asked("/orders")] == [
        None,
        "(changed ge 2025-03-05T08:00:00Z or changed eq null)",
    ]
    assert bench.rows(columns="id") == [(1,), (2,), (3,), (4,)]
