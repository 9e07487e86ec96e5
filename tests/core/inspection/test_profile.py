import json
import sqlite3
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest

import starloom

from support.reports import small_model

pytestmark = pytest.mark.extended


@pytest.mark.quick
def test_the_figures_of_each_kind_of_column(bench):
    rows = (
        f"{n // 2},{n % 2},{n}.5,2025-01-{n + 1:02},{'abc'[n % 7 // 3] * (n > 0)},"
        for n in range(20)
    )
    small_model(bench, {"T": {"rows": "order,line,amount,day,kind,empty;" + ";".join(rows)}})
    found = bench.project.profile("t")
    assert [
        (c.name, str(c.type), c.nulls, c.distinct, c.least, c.greatest) for c in found.columns
    ] == [
        ("order", "integer", 0, 10, 0, 9),
        ("line", "integer", 0, 2, 0, 1),
        ("amount", "decimal(18,1)", 0, 20, Decimal("0.5"), Decimal("19.5")),
        ("day", "date", 0, 20, date(2025, 1, 1), date(2025, 1, 20)),
        ("kind", "text", 1, 3, "a", "c"),
        ("empty", "null", 20, 0, None, None),
    ]
    amount, day, kind = (found.columns[n].histogram for n in (2, 3, 4))
    assert [bar.count for bar in amount] == [bar.count for bar in day] == [2] * 10
    assert [(bar.least, bar.count) for bar in kind] == [("b", 9), ("a", 8), ("c", 2)]
    assert (found.keys, found.is_sample) == ([("amount",), ("day",), ("order", "line")], False)


@pytest.mark.quick
@pytest.mark.parametrize(
    "values",
    [
        pa.array([float("nan"), float("inf"), -1e308, 1e308, *range(12)]),
        pa.array([2**63 - 1 - n for n in range(12)]),
        pa.array(range(12), pa.timestamp("us", "UTC")),
        pa.array([True, None, False]),
        pa.array([b"\0", b"a"]),
        pa.array([[1], [2]]),
        pa.array([], pa.int64()),
    ],
    ids=lambda values: str(values.type),
)
def test_awkward_values(bench, values):
    import pyarrow.parquet as pq

    pq.write_table(pa.table({"v": values}), bench.folder / "t.parquet")
    bench.table({"type": "parquet"}, "t.parquet")
    (found,) = bench.project.profile("T").columns
    assert (found.nulls, found.distinct) == (values.null_count, len(values) - values.null_count)
    assert sum(bar.count for bar in found.histogram) <= len(values)


@pytest.mark.quick
def test_only_the_sample_of_six_million_rows_is_read(bench):
    given = []

    class Endless(starloom.Source):
        type = "endless"

        def tables(self):
            return ["t"]

        def read(self, request):
            for first in range(0, 6_000_000, 4000):
                given.append(first)
                yield pa.record_batch({"n": pa.arange(first, first + 4000)})

    class Plugin:
        @starloom.hookimpl
        def starloom_sources(self):
            return [Endless]

    bench.plugins.append(Plugin())
    bench.model(sources={"s": {"type": "endless"}})
    found = bench.project.profile("s", "t")
    assert (len(found.rows), found.is_sample, len(given)) == (10_000, True, 3)


def test_a_repeated_key_and_a_sensitive_column(bench):
    table = {"rows": "id,card;1,4111;1,4222", "key": "id", "sensitive": "card"}
    small_model(bench, {"T": table | {"steps": {"drop": "card"}}})
    for subject in (["T"], ["files", "table1.csv"]):
        found = bench.project.profile(*subject)
        assert [each.distinct for each in found.columns] == [1, 2]
        assert "4111" not in repr(found) + repr(found.rows.to_pylist())
    bench.write("other.csv", "n\n1\n")
    assert bench.project.profile("files", "other.csv").keys == [("n",)]


@pytest.mark.parametrize("table", ["cards_1.csv", "cards_*.csv", "**/cards_*.csv"])
@pytest.mark.parametrize(
    ("text", "options"),
    [("Cards,Issued\nId,Card\n1,4111\n", {"header": 2}), ("Id|Card\n1|4111\n", {"delimiter": "|"})],
)
def test_a_sensitive_column_that_only_its_pipeline_s_options_name(bench, table, text, options):
    bench.write("cards_1.csv", text)
    bench.write("other.csv", "n\n1\n")
    bench.table({"type": "csv"}, table, options=options, sensitive="Card", steps={"drop": "Card"})
    found = bench.project.profile("s", "cards_1.csv")
    assert found.rows.column_names == ["Id", "Card"]
    assert "4111" not in repr(found) + repr(found.rows.to_pylist())
    assert bench.project.profile("s", "other.csv").rows.to_pylist() == [{"n": 1}]


def test_an_instant_is_in_the_model_s_zone(bench):
    bench.write("t.csv", "at\n2025-03-01T10:00:00+13:00\n")
    bench.model(sources={"s": {"type": "csv"}}, timezone="Pacific/Auckland")
    (column,) = bench.project.profile("s", "t.csv").columns
    assert column.least.isoformat() == "2025-03-01T10:00:00+13:00"


@pytest.mark.quick
def test_no_table_is_profiled_while_what_is_sensitive_cannot_be_read(bench):
    bench.write("cards.csv", "Id,Card\n1,4111\n")
    bench.table({"type": "csv"}, "cards.csv", sensitive="Card", load="ful")
    with pytest.raises(starloom.ModelError, match="ful"):
        bench.project.profile("s", "cards.csv")


def test_the_commands(bench):
    with sqlite3.connect(bench.folder / "shop.db") as database:
        database.execute("CREATE TABLE Item (id INTEGER PRIMARY KEY, name TEXT)")
        database.execute("CREATE TABLE Other (id INTEGER)")
        database.executemany("INSERT INTO Item VALUES (?, ?)", [(n, f"n{n % 5}") for n in range(9)])
    pipelines = {
        "Names": {"sql": "select distinct name from $I"},
        "I": {"source": "db", "table": "Item"},
    }
    bench.model(sources={"db": {"type": "sql", "url": "sqlite:///shop.db"}}, pipelines=pipelines)
    assert json.loads(bench.cli("tables", "--json").stdout) == {"db": ["Item", "Other"]}
    (found,) = json.loads(bench.cli("profile", "db", "Item", "--rows", "4", "--json").stdout)
    assert (found["rows"], found["is_sample"], found["declared_key"]) == (4, True, ["id"])
    assert found["candidate_keys"] == [["id"], ["name"]]
    assert "candidate keys" in found["rests_on_sample"]
    assert "inferred types" not in found["rests_on_sample"]
    assert "These rest on the sample" in bench.cli("profile", "I", "--rows", "4").stdout
    whole = bench.cli("profile").stdout
    assert ("I: 9 rows" in whole, "Candidate keys: id\n" in whole, "sample" in whole) == (
        True,
        True,
        False,
    )
    assert len(bench.project.profile("Names").rows) == 5
    assert "Did you mean 'Names'?" in bench.cli("profile", "Nams").stderr


@pytest.mark.quick
def test_a_model_that_cannot_be_read_is_named_as_the_cause(bench):
    bench.write("starloom.yaml", "pipelines:\n\tT: {}\n")
    for look in (bench.project.profile, bench.project.preview, bench.project.tables):
        with pytest.raises(starloom.StarloomError, match="tabs for indenting"):
            look("T")
