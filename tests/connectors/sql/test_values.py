"""Each system's types, and the values in them that drivers tend to bend."""

from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest
import sqlalchemy as sa

from starloom_sql.systems import mysql

pytestmark = pytest.mark.extended

UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"


def check(bench, target, cases, *, queried=()):
    """Each case is a column's type, a value in SQL, and the type and value in the warehouse."""
    target.execute(
        f"CREATE TABLE t ({', '.join(f'c{n} {case[0]}' for n, case in enumerate(cases))})",
        f"INSERT INTO t VALUES ({', '.join(case[1] for case in cases)})",
        f"INSERT INTO t VALUES ({', '.join(['NULL'] * len(cases))})",
    )
    target.load(bench, T={"table": "t"}, Q={"sql": "SELECT * FROM t"})
    for name in ("T", *queried):
        values, nulls = bench.rows(name)
        found = zip(cases, bench.types(name).values(), values, strict=True)
        assert [(*case[:2], type_, value) for case, type_, value in found] == cases
        assert set(nulls) == {None}


def test_postgres(bench, each_postgres):
    each_postgres.execute(
        "CREATE TYPE mood AS ENUM ('glad')",
        "CREATE DOMAIN price AS numeric(9,3)",
        f"ALTER DATABASE {each_postgres.database.name} SET DateStyle = 'German'",
        f"ALTER DATABASE {each_postgres.database.name} SET TimeZone = 'Europe/Amsterdam'",
        f"ALTER DATABASE {each_postgres.database.name} SET extra_float_digits = -3",
    )
    zoned = "TIMESTAMP WITH TIME ZONE"
    cases = [
        ("smallint", "-7", "BIGINT", -7),
        ("numeric", "0.123456789012", "DECIMAL(18,12)", Decimal("0.123456789012")),
        ("numeric", "1.234", "DECIMAL(18,3)", Decimal("1.234")),
        ("numeric(50,2)", "1.5", "DECIMAL(18,2)", Decimal("1.5")),
        ("numeric", "1" * 45, "VARCHAR", "1" * 45),
        ("numeric(5,2)", "'NaN'", "DOUBLE", pytest.approx(float("nan"), nan_ok=True)),
        ("numeric", "'-Infinity'", "DOUBLE", float("-inf")),
        ("price", "1.5", "DECIMAL(18,3)", Decimal("1.5")),
        ("money", "1234.56", "DECIMAL(18,2)", Decimal("1234.56")),
        ("real", "0.1", "DOUBLE", 0.1),
        ("float8", "0.30000000000000004", "DOUBLE", 0.30000000000000004),
        ("boolean", "false", "BOOLEAN", False),
        ("text", "'0041'", "VARCHAR", "0041"),
        ("text", "''", "VARCHAR", ""),
        ("text", "repeat('é𝄞\n', 5000)", "VARCHAR", "é𝄞\n" * 5000),
        ("varchar(20)", "'2025-03-05'", "VARCHAR", "2025-03-05"),
        ("char(3)", "'a'", "VARCHAR", "a  "),
        ("date", "'0001-01-01'", "DATE", date(1, 1, 1)),
        ("date", "'infinity'", "VARCHAR", "infinity"),
        ("date", "'0044-03-15 BC'", "VARCHAR", "0044-03-15 BC"),
        ("timestamp", "'-infinity'", "VARCHAR", "-infinity"),
        ("timestamp", "'2025-03-05 8:00:00.000001'", "TIMESTAMP", datetime(2025, 3, 5, 8, 0, 0, 1)),
        ("timestamptz", "'1800-03-05 08:00+02'", zoned, datetime(1800, 3, 5, 6, tzinfo=UTC)),
        ("time", "'23:59:59.5'", "TIME", time(23, 59, 59, 500_000)),
        ("time", "'24:00'", "VARCHAR", "24:00:00"),
        ("interval", "'1 month 2 days'", "VARCHAR", "1 mon 2 days"),
        ("uuid", f"'{UUID}'", "VARCHAR", UUID),
        ("mood", "'glad'", "VARCHAR", "glad"),
        ("jsonb", "'[12345678901234567.89]'", "JSON", "[12345678901234567.89]"),
        ("int[]", "'{1,NULL}'", "JSON", "[1,null]"),
        ("bytea", r"'\x00ff'", "BLOB", b"\x00\xff"),
    ]
    check(bench, each_postgres, cases, queried="Q")


@pytest.mark.server
def test_mariadb(bench, mariadb):
    zoned = "TIMESTAMP WITH TIME ZONE"
    cases = [
        ("tinyint(1)", "5", "BIGINT", 5),
        ("bigint unsigned", str(2**64 - 1), "DECIMAL(20,0)", 2**64 - 1),
        ("decimal(6,2) zerofill", "1.5", "DECIMAL(18,2)", Decimal("1.5")),
        ("decimal(65,3)", "1.234", "DECIMAL(18,3)", Decimal("1.234")),
        ("float", "16777216", "DOUBLE", 16777216),
        ("float", "0.1", "DOUBLE", 0.1),
        ("double", "0.30000000000000004", "DOUBLE", 0.30000000000000004),
        ("bit(1)", "1", "BOOLEAN", True),
        ("bit(9)", "257", "BIGINT", 257),
        ("year", "2025", "BIGINT", 2025),
        ("varchar(20)", "'2025-03-05'", "VARCHAR", "2025-03-05"),
        ("text", "'é𝄞 '", "VARCHAR", "é𝄞 "),
        ("varchar(5) character set latin1", "'é'", "VARCHAR", "é"),
        ("enum('a','b')", "'b'", "VARCHAR", "b"),
        ("set('a','b')", "'a,b'", "VARCHAR", "a,b"),
        ("date", "'2025-03-05'", "DATE", date(2025, 3, 5)),
        ("date", "'0000-00-00'", "VARCHAR", "0000-00-00"),
        ("datetime(6)", "'2025-03-05 8:0:0.000001'", "TIMESTAMP", datetime(2025, 3, 5, 8, 0, 0, 1)),
        ("timestamp null", "'2025-03-05 08:00'", zoned, datetime(2025, 3, 5, 8, tzinfo=UTC)),
        ("time(3)", "'08:00:00.5'", "TIME", time(8, 0, 0, 500_000)),
        ("time", "'-100:00:00'", "VARCHAR", "-100:00:00"),
        ("uuid", f"'{UUID}'", "VARCHAR", UUID),
        ("inet6", "'::1'", "VARCHAR", "::1"),
        ("mediumblob", "x'00ff'", "BLOB", b"\x00\xff"),
    ]
    check(bench, mariadb, cases, queried="Q")


@pytest.mark.quick
def test_a_mysql_vector_is_fetched_as_bytes():
    """The tests' MariaDB has no such type. MySQL 9 describes it with the code 242."""
    column = mysql.MySql.column(None, "v", mysql._result_type(242, 8))
    fetched = column.fetched(sa.column("v")).compile(
        dialect=sa.make_url("mysql://").get_dialect()()
    )
    assert (str(column.type), str(fetched)) == ("binary", "CAST(v AS BINARY)")


def test_sqlite(bench, sqlite):
    zoned = "TIMESTAMP WITH TIME ZONE"
    cases = [
        ("integer", "7", "BIGINT", 7),
        ("integer", "2.5", "DOUBLE", 2.5),
        ("numeric(10,2)", "1", "DECIMAL(18,2)", 1),
        ("numeric(10,2)", "1.239", "DECIMAL(18,3)", Decimal("1.239")),
        ("numeric(4,2)", "123456.5", "DECIMAL(18,1)", Decimal("123456.5")),
        ("numeric(10,2)", "0.1 + 0.2", "DOUBLE", 0.30000000000000004),
        ("numeric", "0.000045", "DECIMAL(18,6)", Decimal("0.000045")),
        ("real", "0.1", "DOUBLE", 0.1),
        ("boolean", "1", "BOOLEAN", True),
        ("boolean", "2", "BIGINT", 2),
        ("text", "'0041'", "VARCHAR", "0041"),
        ("text", "'2025-03-05'", "VARCHAR", "2025-03-05"),
        ("", "'41'", "VARCHAR", "41"),
        ("date", "'2025-03-05'", "DATE", date(2025, 3, 5)),
        ("date", "'2025-03-05T08:00'", "TIMESTAMP", datetime(2025, 3, 5, 8)),
        ("datetime", "'2025-03-05 08:00:00+02:00'", zoned, datetime(2025, 3, 5, 6, tzinfo=UTC)),
        ("datetime", "'2025-03-05 08:00:00.0000006'", "VARCHAR", "2025-03-05 08:00:00.0000006"),
        ("datetime", "1741161600", "BIGINT", 1741161600),
        ("blob", "x'00ff'", "BLOB", b"\x00\xff"),
    ]
    check(bench, sqlite, cases)


@pytest.mark.quick
@pytest.mark.parametrize("batch_rows", [1, 100])
def test_sqlite_columns_that_mix_storage_classes(bench, sqlite, batch_rows):
    sqlite.execute(
        "CREATE TABLE t (id integer, size integer, price numeric(10,2), day datetime)",
        "INSERT INTO t VALUES (1, 5, 2, '2025-03-05'), (2, 'XL', 0.125, '2025-03-06T08:00:00')",
        "INSERT INTO t VALUES (3, 2.5, 9007199254740993, '')",
    )
    sqlite.load(bench, {"batch_rows": batch_rows}, T={"table": "t"})
    assert bench.rows() == [
        (1, "5", 2, datetime(2025, 3, 5)),
        (2, "XL", Decimal("0.125"), datetime(2025, 3, 6, 8)),
        (3, "2.5", 9007199254740993, None),
    ]


@pytest.mark.quick
def test_exact_numbers(bench, target):
    """SQLite can keep nineteen digits only as text."""
    wide = "text" if target.system == "sqlite" else "decimal(19,2)"
    target.execute(
        f"CREATE TABLE t (small decimal(10,6), wide {wide}, id bigint)",
        "INSERT INTO t VALUES (0.000045, '12345678901234567.89', 9007199254740993)",
    )
    target.load(
        bench, T={"table": "t", "types": {"wide": "decimal(19,2)"} if wide == "text" else {}}
    )
    assert bench.rows() == [
        (Decimal("0.000045"), Decimal("12345678901234567.89"), 9007199254740993)
    ]


@pytest.mark.server
def test_a_declared_type_makes_infinity_and_nan_bad_rows(bench, postgres):
    postgres.execute(
        "CREATE TABLE t (day date, amount numeric(5,2))",
        "INSERT INTO t VALUES ('2025-03-05', 1.5), ('infinity', 2), ('2025-03-06', 'NaN')",
    )
    types = {"day": "date", "amount": "decimal(5,2)"}
    postgres.load(bench, T={"table": "t", "types": types, "on_bad_row": "reject"})
    assert bench.rows() == [(date(2025, 3, 5), Decimal("1.5"))]
    assert bench.query("SELECT count(*) FROM _starloom.rejects") == [(2,)]


@pytest.mark.quick
def test_an_empty_table_keeps_its_types(bench, target):
    target.execute("CREATE TABLE t (id bigint, name varchar(9))")
    target.load(bench, T={"table": "t"})
    assert (bench.types(), bench.rows()) == ({"id": "BIGINT", "name": "VARCHAR"}, [])


@pytest.mark.server
def test_a_quotient_with_too_many_digits_is_a_stray(bench, postgres):
    long = "0." + "3" * 45
    postgres.execute("CREATE TABLE t (n numeric)", "INSERT INTO t VALUES (9), (100.5)")
    postgres.load(bench, T={"table": "t"})
    postgres.execute(f"INSERT INTO t VALUES ({long})")
    assert f"row 3: '{long}' in 'n' does not fit the type decimal(18,1)" in bench.fail("data")
    new = {"source": "s", "table": "t", "measures": {"Most": "max(n)"}}
    bench.model(sources={"s": {"type": "sql", **postgres.options()}}, pipelines={"New": new})
    message = bench.fail("model")
    assert f"because of '{long[:40]}'. No type holds so many digits" in message
