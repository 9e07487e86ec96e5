"""What the manual's examples leave out: other options, odd values and columns with no value."""

from decimal import Decimal as D
from hashlib import md5, sha256
from itertools import product

import pytest

from support.calculating import assert_values, calculate
from support.inline import inline

pytestmark = pytest.mark.extended


def of(type_, column="v", **options):
    return {"type": type_, "column": column, **options}


@pytest.mark.quick
def test_windows(bench):
    rows = [("a", 1), ("a", None), ("a", -1), (None, 3), (None, 3), ("b", None)]
    by = {"partition_by": "p"}
    cases = [
        (of("count", **by), [2, 2, 2, 2, 2, 0]),
        (of("distinct_count", **by), [2, 2, 2, 1, 1, 0]),
        (of("share_of_total", **by), [None, None, None, 0.5, 0.5, None]),
        (of("share_of_total", scale=1, **by), [None, None, None, D("0.5"), D("0.5"), None]),
        (of("running_total", order_by="v desc"), [7, 6, 6, 3, 6, 6]),
        (of("moving_average", rows=1), [1, None, -1, 3, 3, None]),
        (of("previous_value", skip_nulls=True), [None, 1, 1, -1, 3, 3]),
        (of("next_value", offset=2, otherwise=-9), [-1, 3, 3, None, -9, -9]),
        (of("last_value", **by), [-1, -1, -1, 3, 3, None]),
        (of("first_value", order_by="v nulls first", **by), [None, None, None, 3, 3, None]),
        ({"type": "rank", "order_by": ["p", "abs(v)"]}, [1, 3, 1, 5, 5, 4]),
        ({"type": "is_last_value", "order_by": "v", **by}, [False, True, False, False, True, True]),
    ]
    assert_values(bench, "p text; v bigint", rows, cases)


@pytest.mark.quick
def test_without_a_key_ties_break_by_all_columns(bench):
    step = {"calculations": {"n": {"type": "row_number", "order_by": "a"}}}
    bench.model(pipelines={"T": inline("a text; b text", ["xc", "xa", "xb"], steps=step)})
    bench.run()
    assert bench.rows(columns="b, n") == [("a", 1), ("b", 2), ("c", 3)]


@pytest.mark.duckdb
def test_text(bench):
    texts = ["\t é👍 \N{NO-BREAK SPACE}", "a'%.b.", "", None]

    def each(function):
        return [None if text is None else function(text) for text in texts]

    cases = [
        (of("trim"), each(str.strip)),
        (of("trim", side="left"), each(str.lstrip)),
        (of("length"), each(len)),
        (of("substring", start=4), each(lambda text: text[3:])),
        (of("right", length=0), each(lambda text: "")),
        (of("left", length=4), each(lambda text: text[:4])),
        (of("pad", length=3), each(lambda text: text.rjust(3))),
        (of("pad", length=8, side="right", character="é"), each(lambda t: t.ljust(8, "é"))),
        (of("replace", find="'%."), each(lambda text: text.replace("'%.", ""))),
        (of("split_part", separator=".", position=-1), each(lambda text: text.split(".")[-1])),
        (of("split_part", separator=".", position=3), [None, "", None, None]),
        (of("regex_extract", pattern=r"(?:\pL)[(']"), [None, "a'", None, None]),
        (of("regex_extract", pattern=r"(?P<x>\pL)(.)", group=2), ["👍", "'", None, None]),
        (of("hash", algorithm="md5"), each(lambda text: md5(text.encode()).hexdigest())),
        ({"type": "concatenate", "columns": ["v", "v"]}, each(lambda text: text * 2)),
    ]
    assert_values(bench, "v text", [(text,) for text in texts], cases)


@pytest.mark.quick
def test_numbers_and_bytes_as_text(bench):
    rows = [(-5, "0.50", "ab"), (123456, "-0.05", None)]
    cases = [
        (of("pad", length=4, character="0"), ["-005", "123456"]),
        ({"type": "concatenate", "columns": ["d", "b"], "separator": "'"}, ["0.50'6162", "-0.05"]),
        (of("hash", "b"), [sha256(b"ab").hexdigest(), None]),
    ]
    assert_values(bench, "v bigint; d decimal(2,2); b blob", rows, cases)


def test_json_paths(bench):
    document = r"""{"a": [{"n": 0.10}, {"n": 1e400}], "b.c": "x\"1.0", "it's": null, "2": 2.50}"""
    cases = [
        (of("json_value", path="a[0].n"), ["0.10", None]),
        (of("json_value", path="$.a[-1].n"), ["1e400", None]),
        (of("json_value", path='$."b.c"'), ['x"1.0', None]),
        (of("json_value", path="2"), ["2.50", None]),
        (of("json_value", path="[1]"), [None, "-0.0"]),
        (of("json_value", path="$.a[0]"), ['{"n":0.10}', None]),
        (of("json_value", path="it's"), [None, None]),
        (of("json_fragment", path="it's"), ["null", None]),
        (of("json_fragment", path='"b.c"'), [r'"x\"1.0"', None]),
        (of("json_fragment", path="a"), ['[{"n":0.10},{"n":1e400}]', None]),
        (of("json_length"), [None, 2]),
    ]
    assert_values(bench, "v text", [(document,), ("[1, -0.0]",)], cases)


def test_text_that_is_not_json_fails(bench):
    step = {"calculations": {"x": of("json_value", path="a")}}
    bench.model(pipelines={"T": inline("v text", [('{"a": 01}',)], steps=step)})
    assert '{"a": 01}' in bench.fail("data")


def test_coalesce_loses_nothing(bench):
    fine, columns = "0.12345678901234", "a decimal(38,7); b decimal(38,14); i bigint; f double"
    cases = [
        ({"type": "coalesce", "columns": ["a", "b"]}, [D(fine), D("1.5")]),
        ({"type": "coalesce", "columns": "i", "otherwise": 0.25}, [D("0.25"), 2]),
        ({"type": "coalesce", "columns": ["i", "f"]}, [0.5, 2.0]),
    ]
    assert_values(bench, columns, [(None, fine, None, 0.5), ("1.5", fine, 2, None)], cases)
    step = {"calculations": {"x": cases[2][0]}}
    bench.model(pipelines={"T": inline(columns, [(1, 1, 2**53 + 1, None)], steps=step)})
    assert "A value of 'i' does not fit float" in bench.fail("data")


def test_surrogate_keys_never_collide(bench):
    parts = [None, "", "-", "a", "aa", "1:a", "a1:", "0:", "--", "NULL"]
    rows = list(product(parts, repeat=2))
    key = {"type": "surrogate_key", "columns": ["a", "b"]}
    assert len(set(calculate(bench, "a text; b text", rows, {"k": key})["k"])) == len(rows)


def test_surrogate_keys_survive_wider_types_and_other_time_zones(bench):
    spellings = {
        "3:100": ["bigint 100", "decimal(9,2) 100", "double 100", "text 100"],
        "3:0.5": ["decimal(1,1) 0.5", "decimal(9,4) 0.5", "double 0.5"],
        "1:0": ["bigint 0", "decimal(2,2) 0", "double -0.0"],
        "6:-10.05": ["decimal(9,4) -10.05"],
        "10:2025-01-31": ["date 2025-01-31", "timestamp 2025-01-31"],
        "20:2025-01-31 00:00:00Z": ["timestamptz 2025-01-31T13:00:00+13"],
        "-": ["bigint", "null"],
    }
    given = [(text, *each.split(), None) for text, group in spellings.items() for each in group]
    columns = "; ".join(f"c{i} {each[1]}" for i, each in enumerate(given))
    cases = [
        ({"type": "surrogate_key", "columns": f"c{i}"}, [sha256(each[0].encode()).hexdigest()])
        for i, each in enumerate(given)
    ]
    assert_values(bench, columns, [[each[2] for each in given]], cases, timezone="Asia/Tokyo")


def test_a_column_that_has_had_no_value_suits_every_type(bench):
    plain = (
        "sum average min max share_of_total running_total previous_value first_value json_value "
        "json_fragment json_length is_json trim upper length hash"
    )
    nulls = [
        *map(of, plain.split()),
        of("pad", length=2),
        of("split_part", separator=",", position=1),
        of("date_add", amount="v"),
        of("date_part", part="hour"),
        of("end_of_period", period="month"),
        of("convert_timezone", to="UTC"),
        {"type": "date_difference", "start": "v", "end": "v"},
        {"type": "concatenate", "columns": "v"},
        {"type": "coalesce", "columns": "v"},
        {"type": "divide", "numerator": "v", "denominator": "v", "scale": 1},
    ]
    cases = [
        *((calculation, [None]) for calculation in nulls),
        (of("distinct_count"), [0]),
        (of("next_value", otherwise=5), [5]),
        ({"type": "coalesce", "columns": "v", "otherwise": "none"}, ["none"]),
    ]
    assert_values(bench, "v null", [(None,)], cases)


def test_types_build_on_other_calculations_of_their_step(bench):
    calculations = {
        "place": {"type": "rank", "order_by": "total desc"},
        "total": of("sum", partition_by="initial"),
        "initial": of("left", "name", length=1),
    }
    found = calculate(bench, "name text; v bigint", [("ab", 1), ("ac", 2), ("b", 4)], calculations)
    assert found["place"] == [2, 2, 1]
