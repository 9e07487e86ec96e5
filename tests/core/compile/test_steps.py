"""The work that is common to all steps."""

from datetime import date
from decimal import Decimal

import pytest

pytestmark = pytest.mark.extended

CSV = {"type": "csv"}


@pytest.fixture(autouse=True)
def data(bench):
    bench.write("t.csv", "id,price,note,empty\n1,1.50,a,\n2,2.25,b,\n3,4,c,\n")


@pytest.mark.quick
def test_the_order_of_work_within_a_step(bench):
    step = {
        "drop": ["note", "half", "empty"],
        "filter": "half < 4",
        "calculations": {"label": "note || half", "half": "Amount / 2", "amount": "amount * 2"},
        "types": {"No": "text"},
        "rename": {"ID": "No", "price": "Amount"},
    }
    bench.table(CSV, "t.csv", key="id", steps=step)
    bench.run()
    assert list(bench.types()) == ["No", "amount", "label"]
    assert bench.rows() == [("1", Decimal("3.00"), "a1.5"), ("2", Decimal("4.50"), "b2.25")]


@pytest.mark.quick
def test_each_step_is_a_view_in_staging(bench):
    steps = [{"filter": "id > 1"}, {"name": "Double", "calculations": {"id": "id * 2"}}]
    bench.table(CSV, "t.csv", steps=steps)
    bench.run()
    assert bench.query('select id from staging."T (step 1)" order by 1') == [(2,), (3,)]
    assert bench.query('select id from staging."T (step 2: Double)" order by 1') == [(4,), (6,)]


@pytest.mark.quick
def test_awkward_names_work_everywhere(bench):
    key, amount, related = 'se"lect', "Größe [m.2]", "order's.table"
    bench.write("a.csv", f'"se""lect",{amount},from\n1,2,x\n')
    bench.write("b.csv", "from,No. of *items*\nx,7\n")
    steps = [
        {
            "lookups": {"group by": "to.do.No. of *items*", "again": "[to.do].[no. of *items*]"},
            "calculations": {"#1 @x": '[größe [m.2]]] * "group by" + again'},
        },
        {"type": "sql", "sql": f"select @IN.*, r.[from] as [a b] from @IN, $[{related}] r"},
        {"type": "aggregate", "group_by": [key, "a b"], "aggregates": {"#1 @x": "sum"}},
    ]
    relationships = {"to.do": {"to": related, "match": "from"}}
    pipelines = {
        related: {"source": "s", "table": "b.csv", "key": "from"},
        'T "1"': {
            "source": "s",
            "table": "a.csv",
            "key": key,
            "relationships": relationships,
            "steps": steps,
        },
    }
    bench.model(sources={"s": CSV}, pipelines=pipelines)
    bench.run()
    assert bench.rows('T "1"') == [(1, "x", 21)]


def test_a_column_without_values_takes_the_type_of_what_it_meets(bench):
    steps = [
        {"calculations": {"n": "coalesce(empty, price)", "copy": "empty"}},
        {
            "calculations": {"day": "coalesce(copy, date '2025-01-01')"},
            "filter": "empty is null or empty > 3",
        },
    ]
    bench.table(CSV, "t.csv", steps=steps)
    bench.run()
    types = bench.types()
    assert [types[name] for name in ("empty", "copy", "n", "day")] == [
        "VARCHAR",
        "VARCHAR",
        "DECIMAL(18,2)",
        "DATE",
    ]


def test_bookkeeping_columns_reach_the_result_once_named(bench):
    source = {"source": "s", "table": "t.csv", "columns": "id"}
    pipelines = {
        "Plain": source
        | {"steps": {"type": "sql", "sql": "select distinct * exclude (id), 1 as one from @IN"}},
        "Named": source | {"steps": {"calculations": {"place": "_file || ':' || _row"}}},
        "Keyed": source | {"key": "_row"},
    }
    bench.model(sources={"s": CSV}, pipelines=pipelines)
    bench.run()
    assert bench.rows("Plain") == [(1,)]
    assert bench.rows("Named", "place") == [("t.csv:2",), ("t.csv:3",), ("t.csv:4",)]
    assert list(bench.types("Keyed")) == ["id", "_row"]


FITS = [
    ("'0041'", "integer", 41),
    ("' 1.50 '", "decimal(3,1)", Decimal("1.5")),
    ("2.00", "integer", 2),
    ("0.1::double", "decimal(9,2)", Decimal("0.10")),
    ("'2025-03-05'", "date", date(2025, 3, 5)),
    ("timestamp '2025-03-05 00:00'", "date", date(2025, 3, 5)),
    ("1.50", "text", "1.50"),
    ("'abc'", "text(3)", "abc"),
    ("'\"7\"'::json", "integer", 7),
    ("null", "date", None),
    ("1", "boolean", True),
]


def test_types_convert_what_fits(bench):
    sql = "select " + ", ".join(f"{value} as c{i}" for i, (value, _, _) in enumerate(FITS))
    types = {f"c{i}": type_ for i, (_, type_, _) in enumerate(FITS)}
    bench.model(pipelines={"T": {"sql": sql, "steps": {"types": types}}})
    bench.run()
    assert bench.rows() == [tuple(expected for _, _, expected in FITS)]


@pytest.mark.parametrize(
    ("value", "type_", "shown"),
    [
        ("'1.5'", "integer", "'1.5'"),
        ("1.5", "integer", "1.5"),
        ("'0x1F'", "integer", "0x1F"),
        ("1.239", "decimal(9,2)", "1.239"),
        ("'1.239'", "decimal(9,2)", "1.239"),
        ("1000", "decimal(4,2)", "1000"),
        ("9007199254740993", "float", "9007199254740993"),
        ("'9007199254740993'", "float", "9007199254740993"),
        ("timestamp '2025-03-05 08:00'", "date", "08:00"),
        ("'2025-03-05 08:00+02'", "timestamp", "+02"),
        ("'infinity'", "date", "infinity"),
        ("'abcd'", "text(3)", "abcd"),
        ("2", "boolean", "2"),
        ("'{'", "json", "{"),
    ],
)
def test_types_refuse_to_round(bench, value, type_, shown):
    bench.model(pipelines={"T": {"sql": f"select {value} as x", "steps": {"types": {"x": type_}}}})
    message = bench.fail("data")
    assert f"do not fit the type {type_}" in message
    assert shown in message.partition("x = ")[2]


@pytest.mark.parametrize("kind", ["text", "timestamp"])
def test_types_do_not_guess_where_the_clocks_changed(bench, kind):
    def convert(*times):
        values = ", ".join(f"(cast('2025-{time}' as {kind}))" for time in times)
        pipeline = {"sql": f"select x from (values {values}) as v(x)"}
        pipeline["steps"] = {"types": {"x": "timestamptz"}}
        bench.model(timezone="Europe/Berlin", pipelines={"T": pipeline})

    convert("03-30 02:30:00", "10-26 02:30:00", "10-26 03:00:00")
    message = bench.fail("data")
    assert "(2 cases)" in message
    assert "skipped or showed twice" in message

    with_offset = ["10-26 02:30:00+02"] * (kind == "text")
    convert("03-30 03:00:00", "10-26 01:59:59", "10-26 03:00:00", *with_offset)
    bench.run()
    expected = ["03-30 01:00:00", "10-25 23:59:59", *["10-26 00:30:00"] * len(with_offset)]
    assert bench.rows(columns="strftime(x, '%m-%d %H:%M:%S')") == [
        (each,) for each in [*expected, "10-26 02:00:00"]
    ]


@pytest.mark.parametrize(
    ("step", "complaint"),
    [
        ({"calculations": {"a": "b + 1", "b": "c", "c": "a"}}, "a → b → c → a"),
        ({"calculations": {"a": "a + 1"}}, "a → a"),
        ({"drop": "id"}, "'id' is part of the key"),
        ({"rename": {"price": "NOTE"}}, "two columns are named"),
        ({"key": "idd"}, "Did you mean 'id'?"),
        ({"types": {"x": "text"}, "calculations": {"x": "1"}}, "Move it to the next step"),
        ({"type": "sql", "sql": "select id, id from @IN"}, "two columns named 'id'"),
        ({"type": "sql", "sql": "delete from @IN"}, "must be one SELECT"),
        ({"type": "sql", "sql": "select prize from @IN"}, 'Did you mean "price"?'),
        ({"type": "sql", "sql": "select * from read_csv('t.csv')"}, "SQL is not valid"),
        ({"type": "agregate"}, "Did you mean 'aggregate'?"),
    ],
)
def test_a_wrong_step_is_one_model_error(bench, step, complaint):
    bench.table(CSV, "t.csv", key="id", steps=step)
    assert complaint in bench.fail("model")


@pytest.mark.parametrize(
    ("more", "shown"),
    [
        ({"steps": {"calculations": {"id": "id // 2"}}}, "id = 1, number of rows = 2"),
        ({"steps": {"calculations": {"id": "nullif(id, 2)"}}}, "id = NULL"),
        ({"steps": {"calculations": {"k": "1"}, "key": "k"}, "materialize": "view"}, "k = 1"),
        ({"steps": [{"calculations": {"k": "1"}, "key": "k"}, {"key": "id"}]}, "after step 1"),
        ({"key": "empty"}, "empty = NULL"),
    ],
)
def test_keys_are_checked(bench, more, shown):
    bench.table(CSV, "t.csv", **{"key": "id"} | more)
    assert shown in bench.fail("data")


def test_a_repeated_source_key_names_its_rows(bench):
    bench.write("t.csv", "id,colour\n7,red\n8,red\n7,blue\n")
    bench.table(CSV, "t.csv", key="id")
    assert (
        "id = 7, number of rows = 2, first = 't.csv, row 2', last = 't.csv, row 4'"
        in bench.fail("data")
    )
    bench.table(CSV, "t.csv", key="id", unique_key=False)
    bench.run()
    assert len(bench.rows()) == 3


def test_a_pipeline_from_another_may_choose_rows_columns_types_and_key(bench):
    derived = {
        "from": "t",
        "columns": ["note", "price"],
        "where": "id > 1",
        "key": "note",
        "types": {"price": "float"},
    }
    bench.model(
        sources={"s": CSV},
        pipelines={"U": derived, "T": {"source": "s", "table": "t.csv", "key": "id"}},
    )
    bench.run()
    assert bench.rows("U") == [("b", 2.25), ("c", 4.0)]


def test_sql_that_fails_on_the_data_is_a_data_error(bench):
    bench.table(CSV, "t.csv", steps={"calculations": {"x": "cast(note as integer)"}})
    message = bench.fail("data")
    assert "T: The SQL failed on the data" in message
    assert "'a'" in message
