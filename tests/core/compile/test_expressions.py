"""Expressions, parameters and conditions."""

import random
from datetime import UTC, date, datetime
from decimal import Decimal
from fractions import Fraction

import pytest

pytestmark = pytest.mark.extended

CSV = {"type": "csv"}


def calculate(bench, calculations, **top):
    pipelines = {
        "T": {"sql": "select 1 as one", "steps": {"calculations": calculations, "drop": "one"}}
    }
    bench.model(pipelines=pipelines, **top)


@pytest.mark.quick
def test_division(bench):
    texts = ["7 / 2", "1 / 0", "1.5 / 0.0", "7 % 0", "7 // 0", "7 / (3 - 1) / 2", "divide(1, 0, 2)"]
    calculate(bench, {f"c{i}": text for i, text in enumerate(texts)})
    bench.run()
    assert bench.rows() == [(3.5, None, None, None, None, 1.75, None)]
    assert bench.types()["c0"] == "DOUBLE"


@pytest.mark.quick
def test_divide_is_exact_and_rounds_half_away_from_zero(bench):
    seeded = random.Random(1)
    pairs = [("1", "8"), ("-1", "8"), ("1", "-8"), ("12345678901234567.89", "3"), ("0", "5")]
    pairs += [
        (f"{seeded.uniform(-1e6, 1e6):.2f}", f"{seeded.uniform(-9, 9):.4f}") for _ in range(300)
    ]
    bench.write("t.csv", "i,a,b\n" + "".join(f"{i},{a},{b}\n" for i, (a, b) in enumerate(pairs)))
    calculations = {"q": "divide(a, b, 2)", "tiny": "divide(1e-7, 4e-8, 1)"}
    bench.table(CSV, "t.csv", steps={"calculations": calculations})
    bench.run()

    def expected(a, b):
        exact = Fraction(a) / Fraction(b) * 100
        return Decimal(int(abs(exact) + Fraction(1, 2)) * (-1 if exact < 0 else 1)).scaleb(-2)

    assert [q for _, q in bench.rows("T", "i, q")] == [expected(a, b) for a, b in pairs]
    assert bench.rows("T", "DISTINCT tiny") == [(Decimal("2.5"),)]


def test_wide_decimals_are_not_rounded_where_they_meet(bench):
    a, b = "cast(null as decimal(38,7))", "cast(1.12345678901234 as decimal(38,14))"
    calculate(bench, {"x": f"coalesce({a}, {b})", "y": f"case when false then {a} else {b} end"})
    bench.run()
    assert bench.rows() == [(Decimal("1.12345678901234"),) * 2]


def test_parameters_are_typed_literals(bench):
    parameters = {
        "Text": "x'); drop table t; --",
        "Marks": "[a] #Text# $T @IN",
        "Negative": -3,
        "Day": {"value": "2025-03-05", "type": "date"},
    }
    calculations = {
        "text": "#Text#",
        "marks": "#marks#",
        "power": "5-#Negative#",
        "next": "#Day# + 1",
        "zone": "#Timezone#",
        "quoted": "'#Text# [one]' -- #Nothing#",
    }
    calculate(bench, calculations, parameters=parameters, timezone="Pacific/Auckland")
    bench.run()
    expected = (parameters["Text"], parameters["Marks"], 8, date(2025, 3, 6))
    assert bench.rows() == [(*expected, "Pacific/Auckland", "#Text# [one]")]
    bench.run(params={"negative": "1.5", "Text": "7"})
    assert bench.rows("T", "power, text") == [(Decimal("3.5"), "7")]
    assert "takes a number, not '1 or 1'" in bench.fail("model", params={"Negative": "1 or 1"})
    assert "Did you mean 'Day'?" in bench.fail("model", params={"Dai": "2025-01-01"})


@pytest.mark.parametrize("owner", ["parameters", "sources: {s: {type: csv, parameters"])
@pytest.mark.parametrize(
    ("written", "text"),
    [
        ("01/02/2025", None),
        ("01-02-25", None),
        ("31-Jan-2025", None),
        ("'01/02/2025'", "01/02/2025"),
        ("40-47-84", "40-47-84"),
    ],
)
def test_a_parameter_that_may_be_a_date_or_text_must_say_which(bench, owner, written, text):
    sections = f"{owner}: {{P: {written}}}" + "}" * owner.count("{")
    sections += "" if "sources" in owner else "\nsources: {s: {type: csv}}"
    bench.write("t.csv", "id\n1\n")
    pipeline = "{source: s, table: t.csv, steps: {calculations: {x: '#P#'}}}"
    bench.model(f"{sections}\npipelines: {{T: {pipeline}}}")
    if text:
        assert bench.run().warnings == []
        assert bench.rows() == [(1, text)]
    else:
        assert f"'{written}', which may be a date or text" in bench.fail("model")


def test_a_sources_parameters_are_for_its_pipelines_only(bench):
    bench.write("t.csv", "id\n1\n")
    step = {"calculations": {"x": "#Rate#"}}
    bench.model(
        parameters={"Rate": 1},
        sources={"s": CSV | {"parameters": {"Rate": 2}}},
        pipelines={
            "T": {"source": "s", "table": "t.csv", "steps": step},
            "U": {"from": "T", "steps": step},
        },
    )
    bench.run()
    assert (bench.rows("T", "x"), bench.rows("U", "x")) == ([(2,)], [(1,)])


@pytest.mark.duckdb
def test_now_is_the_runs_clock_and_makes_a_table(bench):
    sql = "select now() as moment, current_date as day, localtimestamp as here"
    bench.model(timezone="Pacific/Auckland", pipelines={"T": {"sql": sql}})
    clock = datetime(2025, 3, 5, 23, 30, tzinfo=UTC)
    bench.run(as_of=clock)
    assert bench.rows() == [(clock, date(2025, 3, 6), datetime(2025, 3, 6, 12, 30))]
    kinds = "select table_type from information_schema.tables where table_schema = 'warehouse'"
    assert bench.query(kinds) == [("BASE TABLE",)]


def test_ties_in_an_ordering_break_by_key(bench):
    bench.write("t.csv", "id,g\n" + "".join(f"{i},1\n" for i in (3, 1, 4, 2)))
    calculations = {
        "n": "row_number() over (order by g)",
        "r": "rank() over (order by g)",
        "before": "lag(id) over (order by g)",
        "running": "sum(id) over (order by g rows unbounded preceding)",
        "peers": "sum(id) over (order by g)",
    }
    bench.table(CSV, "t.csv", key="id", steps={"calculations": calculations, "drop": "g"})
    bench.run()
    assert bench.rows() == [
        (1, 1, 1, None, 1, 10),
        (2, 2, 1, 1, 3, 10),
        (3, 3, 1, 2, 6, 10),
        (4, 4, 1, 3, 10, 10),
    ]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("1 +", "syntax error"),
        ("'open", "quote is not closed"),
        ("one; drop table x", "one expression or query, not 2"),
        ("Unit Price", "in brackets"),
        ("uper('a')", "upper"),
        ("sum(one)", "combines rows"),
        ("unnest(range(3))", "one value for each row"),
        ("Order.total", "add it under `lookups`"),
        ("(select 1 from T)", "Write $T"),
        ("(select 1 from $Nope)", "no pipeline 'Nope'"),
        ("interval 1 day", "INTERVAL"),
        ("divide(1, 2)", "divide(a, b, scale)"),
        ("?", "A parameter is #Name#"),
        ("'a' + true", "SQL is not valid"),
    ],
)
def test_a_broken_expression_is_one_model_error(bench, text, complaint):
    calculate(bench, {"x": text})
    assert complaint in bench.fail("model")


WORDS = """\
id,word,other,n,day
1,50%_off,50%,1,2025-01-01
2,Apple,apple,2.5,2025-01-02
3,,x,3,
4,NULL,,,2025-01-04
5,"a,b",b,10,2025-01-05
"""
CONDITIONS = [
    ({"column": "word", "value": "apple"}, []),
    ({"column": "WORD", "value": "apple", "ignore_case": True}, [2]),
    ({"column": "word", "value": "Apple", "not": True}, [1, 3, 5]),
    ({"column": "n", "operator": "equal", "value": "2.50"}, [2]),
    ({"column": "id", "operator": "greater_than", "value": "2.5"}, [3, 4, 5]),
    ({"column": "n", "operator": "greater_than_or_equal", "value": 3}, [3, 5]),
    ({"column": "day", "operator": "less_than", "value": "2025-01-02"}, [1]),
    ({"column": "day", "operator": "less_than", "value": "2025-01-02 08:00"}, [1, 2]),
    ({"column": "n", "operator": "less_than_or_equal", "other_column": "id"}, [1, 3]),
    ({"column": "n", "operator": "less_than_or_equal", "parameter": "Most"}, [1, 2]),
    ({"column": "word", "operator": "contains", "value": "%"}, [1]),
    ({"column": "word", "operator": "contains", "value": "A_p"}, []),
    ({"column": "word", "operator": "starts_with", "other_column": "other"}, [1]),
    ({"column": "word", "operator": "starts_with", "value": "A", "ignore_case": True}, [2, 5]),
    ({"column": "word", "operator": "ends_with", "value": "_off"}, [1]),
    ({"column": "word", "operator": "has_value"}, [1, 2, 5]),
    ({"column": "word", "operator": "has_value", "not": True}, [3, 4]),
    ({"column": "word", "operator": "is_null"}, [4]),
    ({"column": "word", "operator": "is_empty_text"}, [3]),
    ({"column": "word", "operator": "is_empty_text", "not": True}, [1, 2, 4, 5]),
    ({"column": "word", "operator": "is_any_of", "value": "Apple, a\\,b"}, [2, 5]),
    ({"column": "id", "operator": "is_any_of", "value": [1, 4]}, [1, 4]),
    ({"column": "id", "operator": "is_any_of", "parameter": "Some"}, [2, 3]),
    (
        {"any": ["id = 1", {"all": ["id > 2", {"column": "id", "value": 4, "not": True}]}]},
        [1, 3, 5],
    ),
    ({"all": ["id = 1 or id = 2", "id > 1"]}, [2]),
    ({"any": ["id = 1", "id = 2"], "not": True}, [3, 4, 5]),
    ("row_number() over (order by id desc) <= 2", [4, 5]),
    ("id > (select avg(id) from @IN)", [4, 5]),
]


def test_conditions(bench):
    bench.write("t.csv", WORDS)
    steps = {"calculations": {"word": "nullif(word, 'NULL')"}}
    pipelines = {"T": {"source": "s", "table": "t.csv", "key": "id", "steps": steps}}
    pipelines |= {
        f"P{i}": {"from": "T", "steps": {"filter": c}} for i, (c, _) in enumerate(CONDITIONS)
    }
    sources = {"s": CSV | {"null_values": []}}
    bench.model(parameters={"Most": 2.5, "Some": "2,3"}, sources=sources, pipelines=pipelines)
    bench.run()
    passed = [
        (c, [row[0] for row in bench.rows(f"P{i}", "id")]) for i, (c, _) in enumerate(CONDITIONS)
    ]
    assert passed == CONDITIONS


@pytest.mark.parametrize(
    ("condition", "complaint"),
    [
        ({"column": "n", "value": "many"}, "'many' does not fit a column of type decimal"),
        ({"column": "n", "operator": "contains", "value": 1}, "is for text"),
        ({"column": "n", "other_column": "word"}, "cannot be compared with text"),
        ({"column": "n", "operator": "equals", "value": 1}, "Did you mean 'equal'?"),
        ({"column": "n", "operator": "is_null", "value": 1}, "takes no value"),
        ({"column": "n"}, "needs one of"),
        ("n + 1", "must be true or false"),
        (["n > 1", "n < 3"], "under `all:` or `any:`"),
    ],
)
def test_a_wrong_condition_is_explained(bench, condition, complaint):
    bench.write("t.csv", WORDS)
    bench.table(CSV, "t.csv", steps={"filter": condition})
    assert complaint in bench.fail("model")
