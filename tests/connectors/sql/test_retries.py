"""An error that passes is tried again, and no row is lost or doubled by that."""

from types import SimpleNamespace

import pytest
import sqlalchemy as sa

from starloom import SourceError, SourceOffline
from starloom_sql.failures import explained
from starloom_sql.source import SqlSource

from support.servers import absent, free_port

ROWS = 70_000
"""More than are read before the first is written."""
DRIVER = "[Microsoft][ODBC Driver 18 for SQL Server][SQL Server]"


@pytest.fixture
def waits(monkeypatch):
    """The waits that were asked for. `meanwhile` happens in each."""
    found = SimpleNamespace(seconds=[], meanwhile=lambda: None)

    def sleep(seconds):
        found.seconds.append(seconds)
        found.meanwhile()

    monkeypatch.setattr("tenacity.nap.time", SimpleNamespace(sleep=sleep))
    return found


@pytest.fixture
def pyodbc():
    try:
        import pyodbc
    except ImportError:
        absent("unixODBC")
    return pyodbc


def assert_whole(bench):
    counted = "SELECT count(*), count(DISTINCT n), sum(n) FROM warehouse.T"
    assert bench.query(counted) == [(ROWS, ROWS, ROWS * (ROWS + 1) // 2)]


def failing_postgres(target, state):
    target.execute(
        "CREATE TABLE faults AS SELECT true AS is_on",
        f"""CREATE FUNCTION checked(n int) RETURNS int LANGUAGE plpgsql AS $$ BEGIN
            IF (SELECT is_on FROM faults) THEN RAISE 'not now' USING ERRCODE = '{state}'; END IF;
            RETURN n; END $$""",
        f"CREATE VIEW t AS SELECT CASE WHEN n = {ROWS - 5} THEN checked(n) ELSE n END AS n, "
        f"repeat('x', 200) AS wide FROM generate_series(1, {ROWS}) n",
    )


def test_a_conflict_late_in_a_read(bench, each_postgres, waits):
    failing_postgres(each_postgres, "40001")
    waits.meanwhile = lambda: each_postgres.execute("UPDATE faults SET is_on = false")
    each_postgres.load(bench, T={"table": "t"})
    assert waits.seconds == [1]
    assert_whole(bench)


@pytest.mark.server
def test_another_error_is_not_tried_again(bench, postgres, waits):
    failing_postgres(postgres, "22012")
    bench.table(postgres.options(), "t")
    assert "The database answered" in bench.fail("source")
    assert waits.seconds == []


@pytest.mark.server
def test_a_deadlock_late_in_a_read(bench, mariadb, waits):
    mariadb.execute(
        "CREATE TABLE faults AS SELECT true AS is_on",
        """CREATE FUNCTION checked(n int) RETURNS int READS SQL DATA BEGIN
            IF (SELECT is_on FROM faults) THEN SIGNAL SQLSTATE '40001' SET MYSQL_ERRNO = 1213;
            END IF; RETURN n; END""",
        f"CREATE VIEW t AS SELECT if(seq = {ROWS - 5}, checked(seq), seq) AS n "
        f"FROM seq_1_to_{ROWS}",
    )
    waits.meanwhile = lambda: mariadb.execute("UPDATE faults SET is_on = false")
    mariadb.load(bench, T={"table": "t"})
    assert waits.seconds == [1]
    assert_whole(bench)


@pytest.mark.server
def test_a_user_with_too_many_connections(bench, mariadb, waits):
    user = f"few_{mariadb.database.name}"
    mariadb.execute(
        "CREATE TABLE t AS SELECT 1 AS n",
        f"CREATE USER {user} IDENTIFIED BY 'word' WITH MAX_USER_CONNECTIONS 1",
        f"GRANT SELECT ON t TO {user}",
    )
    url = sa.make_url(mariadb.url).set(drivername="mariadb+pymysql", username=user, password="word")
    with sa.create_engine(url, poolclass=sa.NullPool).connect():
        bench.table(mariadb.options(user=user, password="word"), "t")
        message = bench.fail("source")
    assert ("For now" in message, "`password`" in message) == (True, False)
    assert waits.seconds == [5, 10]


def test_a_locked_file_is_waited_for_in_sight(bench, sqlite, waits):
    sqlite.execute("CREATE TABLE t AS SELECT 1 AS n")
    bench.table(sqlite.options(connect_args={"timeout": 0}), "t")
    events = []
    with sqlite.database.connect() as writer:
        writer.exec_driver_sql("BEGIN EXCLUSIVE")
        waits.meanwhile = lambda: writer.exec_driver_sql("ROLLBACK")
        bench.run(on_event=events.append)
    said = [event.message for event in events if event.kind == "progress" and event.message]
    assert [each.endswith("is locked. Trying again in 1 s (1 of 2).") for each in said] == [True]
    assert bench.rows() == [(1,)]


def test_the_read_of_all_keys_is_tried_again_too(bench, sqlite, waits, monkeypatch):
    sqlite.execute("CREATE TABLE t (n int PRIMARY KEY)", "INSERT INTO t VALUES (1), (2), (3)")
    sqlite.load(bench, T={"table": "t", "cursor": "n", "sync_deletes": True})
    sqlite.execute("DELETE FROM t WHERE n = 1")

    def read(source, request, real=SqlSource.read):
        yield from real(source, request)
        if request.cursor is None and not waits.seconds:
            raise SourceOffline("Not now.")

    monkeypatch.setattr(SqlSource, "read", read)
    bench.run()
    assert (bench.rows(), waits.seconds) == ([(2,), (3,)], [0.5])


@pytest.mark.parametrize(
    ("state", "number", "words", "seconds"),
    [
        ("HY000", 40613, "Database 'd' on server 's' is not currently available.", [20, 40]),
        ("42000", 40197, "The service has encountered an error.", [20, 40]),
        ("42000", 40501, "The service is currently busy.", [20, 40]),
        ("42000", 49918, "Cannot process request.", [20, 40]),
        ("40001", 1205, "Transaction (Process ID 52) was deadlocked.", [1, 2]),
        ("28000", 18456, "Login failed for user 'u (40613) x'.", []),
    ],
)
def test_sql_server_as_it_connects(
    bench, pyodbc, monkeypatch, waits, state, number, words, seconds
):
    def connect(*_, **__):
        said = f"[{state}] {DRIVER}{words} ({number}) (SQLDriverConnect)"
        raise pyodbc.Error(state, f"{said}; [01S00] {DRIVER}Invalid attribute (0)")

    monkeypatch.setattr(pyodbc, "connect", connect)
    bench.table({"type": "sql", "url": f"mssql://127.0.0.1:{free_port()}/d?driver=Any"}, "t")
    message = bench.fail("source")
    assert (waits.seconds, words in message) == (seconds, True)
    assert ("`password`" in message) == (not seconds)


def raised(error, connecting=False):
    source = SqlSource(url="any://")
    with (
        pytest.raises(SourceError) as caught,
        explained(source.settings, sa.make_url("any://"), connecting),
    ):
        raise sa.exc.DBAPIError(None, None, error)
    return getattr(caught.value, "wait", None)


def test_sql_server_as_it_reads(pyodbc):
    assert raised(pyodbc.Error("42000", f"[42000] {DRIVER}Failover. (40197) (SQLFetch)")) == 20
    assert raised(pyodbc.Error("42S02", f"[42S02] {DRIVER}No such. (208) (SQLExecDirectW)")) is None


@pytest.mark.parametrize(
    ("words", "is_recoverable", "wait"),
    [
        ("ORA-00060: deadlock detected while waiting for resource", False, 1),
        ("ORA-12516: Listener does not have a protocol handler ready", False, 5),
        ("ORA-00376: file 4 cannot be read at this time", True, 5),
        ("DPY-6005: cannot connect to database", False, 5),
        ("ORA-01017: invalid credential or not authorized; logon denied", False, None),
        ("ORA-00942: table or view does not exist", False, None),
    ],
)
def test_oracle(words, is_recoverable, wait):
    """The driver's error has one argument, whose text is the message."""
    detail = type("Detail", (), {"isrecoverable": is_recoverable, "__str__": lambda _: words})
    error = type("DatabaseError", (Exception,), {"__module__": "oracledb.exceptions"})
    assert raised(error(detail())) == wait
