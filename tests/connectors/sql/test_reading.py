"""Tables, names, queries and batches."""

from datetime import date
from decimal import Decimal

import pytest

from starloom import ColumnInfo, DataType, ForeignKey, ReadRequest, SourceError, Test

ORDERS = (
    'CREATE TABLE "Order" ("No" int, "Year" int, PRIMARY KEY ("Year", "No"))',
    'CREATE TABLE line (id int PRIMARY KEY, n int, y int, "Net %" decimal(9,2), '
    'FOREIGN KEY (y, n) REFERENCES "Order" ("Year", "No"))',
    "CREATE VIEW lines_seen AS SELECT id FROM line",
    'INSERT INTO "Order" VALUES (1, 2025)',
    "INSERT INTO line VALUES (7, 1, 2025, 1.5)",
)


def test_keys_and_foreign_keys(target):
    target.execute(*ORDERS)
    source = target.source()
    assert source.tables() == ["Order", "line", "lines_seen"]
    assert source.describe("ORDER").key == ("Year", "No")
    line = source.describe("Line")
    assert (line.name, line.key) == ("line", ("id",))
    assert line.columns[0] == ColumnInfo("id", DataType("integer"))
    assert line.foreign_keys == (ForeignKey(("y", "n"), "Order", ("Year", "No")),)


def test_a_user_who_may_only_select_sees_the_keys(server):
    user = f"reader_{server.database.name}"
    login = "PASSWORD" if server.system == "postgresql" else "IDENTIFIED BY"
    server.execute(
        *ORDERS, f"CREATE USER {user} {login} 'secret'", f"GRANT SELECT ON line TO {user}"
    )
    line = server.source(user=user, password="secret").describe("line")
    assert (line.key, [key.table for key in line.foreign_keys]) == (("id",), ["Order"])


def test_tables_that_differ_in_case_alone(server):
    server.execute("CREATE TABLE t (a int PRIMARY KEY)", 'CREATE TABLE "T" (b int PRIMARY KEY)')
    table = server.source().describe("T")
    assert ([column.name for column in table.columns], table.key) == (["b"], ("b",))


def test_comments(server):
    if server.system == "mariadb":
        server.execute("CREATE TABLE t (net decimal(9,2) COMMENT 'Before tax') COMMENT 'Sales'")
    else:
        server.execute(
            "CREATE TABLE t (net decimal(9,2))",
            "COMMENT ON TABLE t IS 'Sales'",
            "COMMENT ON COLUMN t.net IS 'Before tax'",
        )
    table = server.source().describe("t")
    assert table.description == "Sales"
    assert table.columns == (ColumnInfo("net", DataType("decimal", 9, 2), "Before tax"),)


def test_names_in_any_letter_case(bench, target):
    target.execute(*ORDERS)
    target.load(bench, T={"table": "LINE", "columns": ["net %"]}, V={"table": "Lines_Seen"})
    assert (bench.rows(), bench.rows("V")) == ([(Decimal("1.5"),)], [(7,)])


def test_the_nearest_name(bench, sqlite):
    sqlite.execute(*ORDERS)
    bench.table(sqlite.options(), "Orders")
    assert "no table 'Orders'. Did you mean 'Order'?" in bench.fail("source")
    bench.table(sqlite.options(), "SELECT id FROM line")
    assert "Give a query in `sql`." in bench.fail("source")
    bench.table(sqlite.options(), "Order", columns=["Yaer"])
    assert "no column 'Yaer'. Did you mean 'Year'?" in bench.fail("model")


def test_quoted_names(sqlite):
    sqlite.execute('CREATE TABLE "a.b" (id int)', 'CREATE TABLE "[c]" (id int)')
    spellings = ["a.b", '"a.b"', "[main].[a.b]", "main.`a.b`", "[c]"]
    found = [sqlite.source().describe(name).name for name in spellings]
    assert found == ["a.b", "a.b", "main.a.b", "main.a.b", "[c]"]


def test_schema_holds_for_sql_and_is_suggested_for_a_table(bench, server):
    schema = f"Other {server.database.name} 5%"
    server.execute(
        f'CREATE SCHEMA "{schema}"',
        "CREATE TABLE t AS SELECT 1 AS id",
        f'CREATE TABLE "{schema}".t AS SELECT 2 AS id',
        f'CREATE TABLE "{schema}".only_{server.database.name} (id int)',
    )
    server.load(bench, {"schema": schema}, T={"sql": "SELECT id, '; --' FROM t; -- That's all."})
    assert bench.rows() == [(2, "; --")]
    with pytest.raises(SourceError, match=f"another schema. Write {schema}.only_"):
        server.read(f"only_{server.database.name}")


@pytest.mark.server
def test_a_schema_that_cannot_hold_for_sql(bench, any_odbc):
    any_odbc.execute(
        "CREATE SCHEMA other",
        "CREATE TABLE other.t AS SELECT 2 AS id",
        "CREATE TABLE t AS SELECT 1 AS id",
        "CREATE TABLE alone AS SELECT 3 AS id",
    )
    for schema, sql, expected in [
        ("other", "SELECT id FROM other.t", 2),
        ("other", "WITH t AS (SELECT id + 2 AS id FROM other.t) SELECT id FROM t", 4),
        ("public", "SELECT id FROM alone", 3),
    ]:
        assert any_odbc.load(bench, {"schema": schema}, T={"sql": sql}).warnings == []
        assert bench.rows() == [(expected,)]
    for sql in ("SELECT id FROM t", 'SELECT b.id FROM other.t AS a, "t" AS b'):
        bench.model(
            sources={"s": any_odbc.options(schema="other")},
            pipelines={"T": {"source": "s", "sql": sql}},
        )
        assert "'t' may be other.t or public.t" in bench.fail("source")


def test_schemas_and_names_that_differ_in_case_alone(bench, each_postgres):
    each_postgres.execute(
        'CREATE SCHEMA "Sales"',
        'CREATE TABLE "Sales".t AS SELECT 1 AS a, 2 AS "A"',
        'CREATE TABLE "Sales"."T" AS SELECT 3 AS a',
        "CREATE MATERIALIZED VIEW m AS SELECT 4",
    )
    each_postgres.load(
        bench,
        {"schema": "sales"},
        T={"table": "t", "columns": ["A_2"], "where": "a = 1"},
        U={"table": "T"},
        M={"table": "public.M"},
    )
    assert [bench.rows(name) for name in "TUM"] == [[(2,)], [(3,)], [(4,)]]


def test_sql_with_parameters(bench, target):
    target.execute(
        "CREATE TABLE t (id int, name varchar(30), price decimal(9,2), day date)",
        "INSERT INTO t VALUES (1, 'O''Neil %s :a', 1.5, '2025-03-05'), (2, 'x', 1.5, '2025-03-05')",
    )
    sql = """
        SELECT id, day, '%(a)s :b ? #Name# 5%' AS plain, id FROM t
        WHERE name = #Name# AND name LIKE 'O%' AND price = #Price# AND day >= #From#
        AND id < #Most# -- and no more
    """
    parameters = {"Name": "O'Neil %s :a", "Price": 1.5, "Most": 9}
    parameters["From"] = {"value": "2025-03-05", "type": "date"}
    plain = "SELECT '%(a)s :b ? 5%' AS plain;"
    target.load(bench, {"parameters": parameters}, T={"sql": sql}, P={"sql": plain})
    assert bench.rows() == [(1, date(2025, 3, 5), "%(a)s :b ? #Name# 5%", 1)]
    assert bench.rows("P") == [("%(a)s :b ? 5%",)]


def test_batches_are_no_larger_than_asked(target):
    target.execute("CREATE TABLE t (id int)", "INSERT INTO t VALUES (1), (2), (3), (4), (5)")
    batches = target.source(batch_rows=2).read(ReadRequest("t"))
    assert [len(batch) for batch in batches] == [2, 2, 1]


def test_rows_come_before_the_query_ends(each_postgres):
    each_postgres.execute(
        "CREATE VIEW endless AS SELECT n, repeat('x', 1000) AS filler "
        "FROM (SELECT generate_series(1, 9e15::bigint) AS n) numbers"
    )
    source = each_postgres.source(batch_rows=10, timeout=20)
    batches = source.read(ReadRequest("endless", filter=Test("n", ">", ("5",))))
    assert next(batches)["n"].to_pylist() == list(range(6, 16))
    batches.close()


@pytest.mark.server
def test_postgres_is_read_by_copy(postgres):
    postgres.execute("CREATE VIEW t AS SELECT 1 AS id, current_query() AS statement")
    [batch] = postgres.read("t", filter=Test("id", "<", ("4711",)))
    assert batch["statement"][0].as_py().startswith("COPY")
    assert "4711" not in batch["statement"][0].as_py()


def test_a_relative_path_starts_at_the_model(bench, sqlite):
    sqlite.execute("CREATE TABLE t (id int)", "INSERT INTO t VALUES (1)")
    (bench.folder / "my #1 data").mkdir()
    sqlite.database.path.rename(bench.folder / "my #1 data/shop é.db")
    bench.table({"type": "sql", "url": "sqlite:///my #1 data/shop é.db"}, "t")
    bench.run()
    assert bench.rows() == [(1,)]
