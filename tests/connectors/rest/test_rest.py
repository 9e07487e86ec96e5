import gzip
import subprocess
import sys
from datetime import date
from decimal import Decimal

import pytest

from starloom import ModelError, SourceError, Test

from support.apis import ids
from support.http import Reply

pytestmark = pytest.mark.extended

CHUNKED = {"Transfer-Encoding": "chunked", "Content-Length": None}


@pytest.mark.quick
def test_records_become_typed_columns(api, bench):
    order = {"id": 1, "code": "0041", "on": "05.03.2025", "to": {"city": "Łódź"}, "tags": ["a"]}
    api.on("/v1/orders", {"data": [order, {"id": 2, "code": "n/a", "to": None}]})
    bench.model(f"""
        sources:
          s:
            type: rest
            url: {api.url}/v1/?region=nz
            records: data
            params: {{code: 0041, open: true, tag: [a&b, c d]}}
            headers: {{X-Version: 1.10}}
            date_format: "%d.%m.%Y"
            null_values: n/a
        pipelines:
          T: {{source: s, table: /orders?all=1}}
          Whole: {{source: s, table: orders, options: {{flatten: false}}, columns: [id, to]}}
    """)
    bench.run()
    assert bench.rows() == [
        (1, "0041", date(2025, 3, 5), "Łódź", '["a"]'),
        (2, None, None, None, None),
    ]
    assert list(bench.types()) == ["id", "code", "on", "to_city", "tags"]
    assert bench.rows("Whole") == [(1, '{"city":"Łódź"}'), (2, None)]
    query = "/v1/orders?region=nz&code=0041&open=true&tag=a%26b&tag=c%20d"
    assert {request.target for request in api.requests} == {query, f"{query}&all=1"}
    assert api.requests[0].headers["X-Version"] == "1.10"


def test_every_digit_is_kept(api, bench):
    api.on("/n", Reply('[{"id": 9007199254740993, "a": 0.000045, "b": 12345678901234567.89}]'))
    bench.table({"type": "rest", "url": api.url}, "n")
    bench.run()
    assert bench.rows() == [
        (9007199254740993, Decimal("0.000045"), Decimal("12345678901234567.89"))
    ]


def test_schema_drift_widens_adds_and_warns(api, bench):
    first, second = {"id": 1, "size": 5}, {"id": 2, "size": 5.5, "note": "n"}
    bench.table({"type": "rest", "url": api.url}, "rows", key="id")
    api.on("/rows", [first])
    bench.run()
    api.on("/rows", [first, second])
    warnings = " ".join(map(str, bench.run().warnings))
    assert bench.rows() == [(1, 5, None), (2, 5.5, "n")]
    assert "new column 'note'" in warnings
    api.on("/rows", [first, second | {"size": "XL"}])
    assert "'XL' in 'size' does not fit" in bench.fail("data")


def test_a_reload_whose_second_page_fails_leaves_the_old_rows(api, bench):
    bench.table({"type": "rest", "url": api.url, "retries": 0, "paging": {"type": "page"}}, "rows")
    api.on("/rows", [{"id": 1}, {"id": 2}], [{"id": 3}], [])
    bench.run()
    api.on("/rows", [{"id": 8}, {"id": 9}], Reply(status=500))
    done = bench.cli("run")
    assert done.returncode == 1
    assert "500 Internal Server Error" in done.stderr
    assert bench.rows() == [(1,), (2,), (3,)]


def test_an_api_that_suddenly_has_no_rows(api, bench):
    source = {"type": "rest", "url": api.url}
    bench.table(source, "rows")
    api.on("/rows", [{"id": 1}], [])
    bench.run()
    assert "suddenly has no rows" in bench.fail("source")
    bench.table(source, "rows", allow_empty=True)
    bench.run()
    assert (bench.rows(), bench.types()) == ([], {"id": "BIGINT"})


@pytest.mark.quick
@pytest.mark.parametrize(
    ("answer", "records", "expected"),
    [
        ({"id": 1}, None, [1]),
        ([{"pages": 1}, [{"id": 1}]], "2", [1]),
        (Reply(status=204), "rows", []),
        (Reply(b'2\r\n[{\r\n9\r\n"id": 1}]\r\n0\r\n\r\n', headers=CHUNKED), None, [1]),
        (Reply(b'\xef\xbb\xbf[{"id": 1}]', headers={"Content-Type": "text/plain"}), None, [1]),
        (Reply(gzip.compress(b'[{"id": 1}]'), headers={"Content-Encoding": "gzip"}), None, [1]),
    ],
)
def test_shapes_of_answers(api, rest, answer, records, expected):
    api.on("/rows", answer)
    assert ids(rest(records=records)) == expected


@pytest.mark.quick
@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (
            {"data": {"itmes": []}},
            "no list of records at 'data.items'; it has lists at 'data.itmes'",
        ),
        ({"data": None, "notes": "x"}, "no list of records at 'data.items'; it has 'data', 'not"),
        ({"data": {"items": 3}}, "no list of records"),
        (
            Reply("<h1>Log in</h1>", headers={"Content-Type": "text/html"}),
            "Log in.*html.*not valid",
        ),
        (Reply(""), "not valid JSON"),
        (Reply(b'{"a": "\xe9"}'), "not valid JSON"),
        (Reply('{"a": 1, "a": 2}'), "key 'a' twice"),
    ],
)
def test_an_answer_without_records_is_an_error(api, rest, answer, message):
    api.on("/rows", answer)
    with pytest.raises(SourceError, match=message):
        ids(rest(records="data.items"))


@pytest.mark.quick
def test_broken_rows_are_not_quoted_since_they_may_be_sensitive(api, rest):
    api.on("/rows", Reply('[{"salary": 98765},'))
    with pytest.raises(SourceError, match="not valid JSON") as caught:
        ids(rest())
    assert "98765" not in str(caught.value).replace(api.url, "")


@pytest.mark.quick
@pytest.mark.parametrize(
    ("value", "options", "sent"),
    [
        ("9007199254740993", {}, "9007199254740993"),
        ("2025-03-05", {}, "2025-03-05"),
        ("2025-03-05 08:00:00.0000006", {}, "2025-03-05T08:00:00.0000006"),
        ("2025-03-05 08:00:00+13:00", {}, "2025-03-05T08:00:00+13:00"),
        ("2025-03-05 23:59:59.9999999", {"cursor_format": "%d/%m/%Y"}, "05/03/2025"),
        (
            "2025-03-05 08:00:00.9999999",
            {"cursor_format": "%F %T.%f"},
            "2025-03-05 08:00:00.999999",
        ),
        ("2025-03-05 08:00:00+13:00", {"cursor_format": "%FT%TZ"}, "2025-03-04T19:00:00Z"),
        (
            "2025-03-05 08:00:00Z",
            {"cursor_format": "%F %T", "timezone": "America/New_York"},
            "2025-03-05 03:00:00",
        ),
        ("2001-09-09 01:46:40.9999999Z", {"cursor_format": "unix"}, "1000000000"),
        ("2001-09-09 01:46:40.9999999", {"cursor_format": "unix_ms"}, "1000000000999"),
        ("1969-12-31 23:59:59.5", {"cursor_format": "%s"}, "-1"),
        ("1000000000.5", {"cursor_format": "unix"}, "1000000000.5"),
    ],
)
def test_a_cursor_is_never_rounded_up(api, rest, value, options, sent):
    api.on("/rows", [{"id": 1}], [])
    source = rest(cursor_param="since", params={"since": "0"}, paging={"type": "page"}, **options)
    ids(source, cursor=Test("changed", ">=", (value,)))
    assert [(each.target.count("since"), each.query["since"]) for each in api.requests] == [
        (1, sent)
    ] * 2


@pytest.mark.quick
def test_a_cursor_needs_a_parameter_and_a_format_that_fits(api, rest):
    api.on("/rows", [])
    ids(rest(), cursor=Test("id", ">", ("5",)))
    assert api.requests[0].target == "/rows"
    with pytest.raises(ModelError, match="is for dates and times"):
        ids(rest(cursor_param="since", cursor_format="%F"), cursor=Test("id", ">", ("5",)))


def test_wrong_options_are_all_named(api, bench):
    wrong = {
        "Give an address such as": {"url": "127.0.0.1/v1"},
        "A user and a password go in `auth`": {"url": "http://ann:hunter22@127.0.0.1"},
        "`auth` needs a `type`, one of: bearer, basic": {"auth": {"type": "baerer"}},
        "no key 'tokn' here. Did you mean 'token'": {"auth": {"type": "bearer", "tokn": "a"}},
        "The key `user` is missing": {"auth": {"type": "basic"}},
        "either `header` or `param`": {"auth": {"type": "api_key", "api_key": "hunter22"}},
        "cannot hold a line break": {"headers": {"X": "hunter22\r\nY: 1"}},
        "one word without a colon": {"headers": {"X:": "1"}},
        "needs the `param`": {"paging": {"type": "token"}},
        "`start` is a whole number": {"paging": {"type": "page", "start": "a"}},
        "Did you mean 'offset'": {"paging": {"type": "ofset"}},
        "is unix, unix_ms, or": {"cursor_param": "a", "cursor_format": "YYYY-MM-DD"},
    }
    sources = {
        f"s{number}": {"type": "rest", "url": api.url, **options}
        for number, options in enumerate(wrong.values())
    }
    bench.model(sources=sources)
    errors = bench.errors()
    assert len(errors) == len(wrong), errors
    for error, expected in zip(errors, wrong, strict=True):
        assert expected in error
        assert "hunter22" not in error


def test_offering_the_types_imports_no_heavy_library():
    code = (
        "import sys, starloom_rest, starloom_singer;"
        "starloom_rest.starloom_sources(), starloom_singer.starloom_sources();"
        "print(sorted({'requests', 'pyarrow', 'tenacity'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
