"""What the PostgreSQL and Trino plugins do before a server answers."""

import pytest
import sqlglot
from sqlglot import exp

from starloom import Column, DataType
from starloom.portable import Stored, Translator
from starloom_postgres.dialect import PostgresDialect
from starloom_trino.dialect import TrinoDialect

from support.bench import Bench
from support.servers import free_port

POSTGRES, TRINO = PostgresDialect(""), TrinoDialect("")


def translated(dialect, query):
    """The engine's SQL for a query on a table with a text, as SQLGlot's parser reads that SQL."""
    table = Stored("customers", [Column("name", DataType.parse("text"))], ["name"])
    translator = Translator(dialect, "UTC", lambda _: table)
    rendered = translator.query(sqlglot.parse_one(query, "duckdb"))
    return sqlglot.parse_one(rendered.sql, dialect.warehouse)


@pytest.mark.parametrize("dialect", [POSTGRES, TRINO], ids=["postgres", "trino"])
def test_quotes_in_a_text_or_a_name_stay_inside_it(dialect):
    query = translated(dialect, """SELECT name AS "a""b" FROM s.t WHERE name = 'x''; --'""")
    assert query.named_selects == ['a"b']
    assert [each.this for each in query.find_all(exp.Literal)] == ["x'; --"]
    assert [each.name for each in query.find_all(exp.Table)] == ["customers"]


def test_postgres_compares_text_by_its_bytes_whatever_the_locale_of_the_database():
    query = translated(POSTGRES, "SELECT name FROM s.t WHERE name < 'a'")
    assert query.find(exp.LT).find(exp.Collate).expression.name == "C"


def test_long_names_stay_distinct_within_the_63_bytes_that_postgres_keeps():
    names = {POSTGRES.name("é" * 40 + ending) for ending in "ab"}
    assert len(names) == 2
    assert all(len(name.encode()) <= 63 for name in names)


def test_a_timestamp_keeps_its_microseconds_though_trino_defaults_to_milliseconds():
    query = translated(TRINO, "SELECT TIMESTAMP '2024-01-02 03:04:05.678901' AS moment")
    assert {each.sql("trino") for each in query.find_all(exp.DataType)} == {"TIMESTAMP(6)"}
    assert exp.Literal.string("2024-01-02 03:04:05.678901") in query.find_all(exp.Literal)


def test_a_postgres_that_is_down_is_named_without_its_password(tmp_path):
    place = f"127.0.0.1:{free_port()}/shop"
    bench = Bench(tmp_path, {"type": "postgres", "url": f"postgresql://me:sesame-7@{place}"})
    bench.model(pipelines={"T": {"sql": "SELECT 1 AS n"}})
    (error,) = bench.project.run().errors
    assert error.category == "environment"
    assert f"Cannot connect to postgresql://{place}" in error.message
    assert "sesame-7" not in error.message
