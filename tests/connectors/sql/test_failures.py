"""What goes wrong has the right category, says what to do, and shows no password."""

import builtins
import sys

import pytest

from starloom import (
    EnvironmentFailure,
    ModelError,
    ReadRequest,
    SourceError,
    SourceOffline,
    SourceQuery,
)
from starloom_sql.source import SqlSource

from support.databases import PASSWORD, USER
from support.servers import free_port


def failure(source, sql=None, table="t"):
    request = ReadRequest(query=SourceQuery((sql,))) if sql else ReadRequest(table)
    with pytest.raises((SourceError, ModelError, EnvironmentFailure)) as caught:
        list(source.read(request))
    assert PASSWORD not in str(caught.value)
    return caught.type, str(caught.value)


def test_a_missing_file_is_not_created(bench):
    bench.table({"type": "sql", "url": "sqlite:///shop.db"}, "t")
    assert f"There is no file {bench.folder / 'shop.db'}" in bench.fail("source")
    assert not (bench.folder / "shop.db").exists()
    bench.write("shop.db", "id,name\n" * 100)
    assert "file is not a database" in bench.fail("source")


def test_a_locked_file_is_offline(sqlite):
    sqlite.execute("CREATE TABLE t (id int)")
    with sqlite.database.connect() as writer:
        writer.exec_driver_sql("BEGIN EXCLUSIVE")
        assert failure(sqlite.source(connect_args={"timeout": 0}))[0] is SourceOffline


def test_nothing_is_written(target):
    target.execute("CREATE TABLE t (id int)", "INSERT INTO t VALUES (1)")
    assert failure(target.source(), "DELETE FROM t")[0] is SourceError
    assert target.execute("SELECT id FROM t") == [(1,)]


def test_a_function_cannot_write_either(each_postgres):
    each_postgres.execute("CREATE SEQUENCE s")
    assert "read-only" in failure(each_postgres.source(), "SELECT nextval('s')")[1]


def test_wrong_sql(target):
    target.execute("CREATE TABLE t (id int)")
    kind, message = failure(target.source(), "SELECT nothing_here")
    assert (kind, "nothing_here" in message) == (SourceError, True)


def test_a_server_that_is_down(server):
    url = server.url.replace(f":{server.database.port}/", f":{free_port()}/")
    assert failure(SqlSource(url=url))[0] is SourceOffline


def test_a_wrong_password_or_database(server):
    kind, message = failure(server.source(password="not-the-one"))
    assert (kind, USER in message, "not-the-one" in message) == (SourceError, True, False)
    url = server.url.replace(server.database.name, "absent")
    assert failure(SqlSource(url=url))[0] is SourceError


@pytest.mark.server
def test_a_url_without_a_database(mariadb):
    mariadb.execute("CREATE TABLE t (id int PRIMARY KEY)")
    source = SqlSource(url=mariadb.url.rpartition("/")[0])
    assert failure(source) == (
        ModelError,
        "The source names no database. End `url` with it, or set `schema`.",
    )
    assert source.describe(f"{mariadb.database.name}.t").key == ("id",)


def test_a_user_who_may_read_one_column_and_a_view(bench, server):
    user, password = f"reader_{server.database.name}", "p@ss/w:rd; +%41}"
    login = "PASSWORD" if server.system == "postgresql" else "IDENTIFIED BY"
    server.execute(
        "CREATE TABLE t (id int PRIMARY KEY, salary int)",
        "CREATE TABLE hidden (id int)",
        "CREATE VIEW v AS SELECT salary FROM t",
        "INSERT INTO t VALUES (1, 2)",
        f"CREATE USER {user} {login} '{password}'",
        f"GRANT SELECT (id) ON t TO {user}",
        f"GRANT SELECT ON v TO {user}",
    )
    login = {"user": user, "password": password, "isolation_level": "repeatable read"}
    kind, message = failure(server.source(**login), "SELECT id FROM hidden")
    assert (kind, "denied" in message) == (SourceError, True)
    server.load(bench, login, T={"table": "t", "columns": "id"}, V={"table": "v"})
    assert (bench.rows(), bench.rows("V")) == ([(1,)], [(2,)])


def test_timeout(server):
    sleep = "pg_sleep(30)" if server.system == "postgresql" else "sleep(30) FROM seq_1_to_2"
    kind, message = failure(server.source(timeout=1), f"SELECT {sleep}")
    assert (kind, "`timeout`" in message) == (SourceError, True)


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        ("1 / (n - 30000) = 1", SourceError),
        ("pg_terminate_backend(pg_backend_pid())", SourceOffline),
    ],
)
def test_a_failure_after_many_rows(each_postgres, fault, kind):
    sql = (
        f"SELECT repeat('x', 400), CASE WHEN n = 30000 THEN {fault} END FROM generate_series(1, "
        "40000) n"
    )
    assert failure(each_postgres.source(batch_rows=5000), sql)[0] is kind


@pytest.mark.parametrize(
    ("options", "kind", "words"),
    [
        ({"url": f"postgresql://u:{PASSWORD}@127.0.0.1:port/d"}, ModelError, "kind://host"),
        ({"url": f"nosuch://u:{PASSWORD}@127.0.0.1/d"}, EnvironmentFailure, "'nosuch'"),
        ({"url": "sqlite://shop.db"}, ModelError, "three slashes"),
        ({"isolation_level": "strict"}, ModelError, "SERIALIZABLE"),
        ({"connect_args": {"colour": 1}}, ModelError, "colour"),
    ],
)
def test_wrong_options(sqlite, options, kind, words):
    sqlite.execute("CREATE TABLE t (id int)")
    found, message = failure(sqlite.source(**options))
    assert (found, words in message) == (kind, True), message


@pytest.mark.parametrize(
    ("system", "module", "extra"),
    [
        ("postgres", "psycopg", "postgres"),
        ("mysql", "pymysql", "mysql"),
        ("mssql", "pyodbc", "odbc"),
    ],
)
def test_a_missing_driver(monkeypatch, system, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    kind, message = failure(SqlSource(url=f"{system}://127.0.0.1:{free_port()}/d"))
    assert (kind, f"Install starloom-sql[{extra}]" in message) == (EnvironmentFailure, True)


def test_a_missing_odbc_library(monkeypatch):
    def importing(name, *rest, real=builtins.__import__, **named):
        if name == "pyodbc":
            raise ImportError("libodbc.so.2: cannot open shared object file", name="pyodbc")
        return real(name, *rest, **named)

    monkeypatch.setattr(builtins, "__import__", importing)
    kind, message = failure(SqlSource(url=f"mssql://127.0.0.1:{free_port()}/d"))
    assert (kind, "Install unixODBC" in message) == (EnvironmentFailure, True)


@pytest.mark.server
def test_a_missing_odbc_driver(postgres_by_odbc):
    url = f"mssql://u:{PASSWORD}@127.0.0.1:{free_port()}/d?driver=Absent"
    kind, message = failure(SqlSource(url=url))
    assert (kind, "odbcinst" in message) == (EnvironmentFailure, True)
