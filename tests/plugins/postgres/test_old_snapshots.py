"""A transaction that began before a run sees the old rows or an error, and never an empty table."""

import secrets
import threading
import time
from contextlib import contextmanager

import pytest
from sqlalchemy.exc import DBAPIError

from starloom import EnvironmentFailure

from support.databases import PASSWORD, USER

pytestmark = pytest.mark.server

OLD, NEW, WIDER = "id,n\n1,5\n2,6\n", "id,n\n3,7\n", "id,more,n\n3,x,7\n"
COUNT = 'SELECT count(*) FROM warehouse."T"'
SERIALIZATION_FAILURE = "40001"


def run(bench, rows, scripts=None, **pipeline):
    bench.write("t.csv", rows)
    own = {"source": "s", "table": "t.csv", "key": "id"} | pipeline
    bench.model(sources={"s": {"type": "csv"}}, pipelines={"T": own}, scripts=scripts or {})
    bench.run()


@contextmanager
def transaction(server, isolation="REPEATABLE READ", role=USER):
    """It has its snapshot, and no lock. Gives a query's first value, or its error's code."""

    def ask(sql):
        try:
            return reader.exec_driver_sql(sql).scalar()
        except DBAPIError as error:
            return SERIALIZATION_FAILURE if "Begin a new one" in str(error) else str(error)

    with server.connect() as reader:
        reader.exec_driver_sql(f"SET ROLE {role}")
        reader.exec_driver_sql(f"BEGIN ISOLATION LEVEL {isolation}")
        ask("SELECT 1")
        yield ask


@pytest.mark.parametrize("has_own_view", [False, True])
@pytest.mark.parametrize("kind", ["table", "view"])
def test_every_change_of_shape_is_an_error(bench, server, kind, has_own_view):
    run(bench, OLD, materialize=kind)
    server.execute(*['CREATE VIEW mine AS SELECT id FROM warehouse."T"'] * has_own_view, "SELECT 1")
    count = "SELECT count(*) FROM mine" if has_own_view else COUNT
    other = "view" if kind == "table" else "table"
    for change in [
        {},
        {"types": {"n": "float"}},
        {"steps": {"calculations": {"one": "1"}}},
        {"materialize": other},
        {},
    ]:
        with transaction(server) as ask:
            run(bench, WIDER, **{"materialize": kind} | change)
            assert ask(count) == SERIALIZATION_FAILURE, change
        with transaction(server) as ask:
            assert ask(count) == 1


@pytest.mark.parametrize(
    ("before", "after", "table"),
    [
        ({}, {"physical_name": "U"}, 'warehouse."U"'),
        ({"materialize": "table"}, {"materialize": "table", "physical_name": "t"}, "warehouse.t"),
        ({}, {"types": {"n": "float"}}, 'staging."T"'),
        (
            {"materialize": "view", "steps": {"filter": "id < 3"}},
            {"materialize": "view", "steps": {"filter": "id >= 3"}},
            'warehouse."T"',
        ),
        (
            {"materialize": "table"},
            {
                "materialize": "table",
                "scripts": {"S": {"sql": "TRUNCATE $T; INSERT INTO $T (id, n) VALUES (3, 7)"}},
            },
            'warehouse."T"',
        ),
    ],
    ids=["renamed", "respelled", "staging", "redefined", "truncated"],
)
def test_so_is_every_other_replacement(bench, server, before, after, table):
    run(bench, OLD, **before)
    with transaction(server, "SERIALIZABLE") as ask:
        run(bench, NEW, **after)
        assert ask(f"SELECT count(*) FROM {table}") == SERIALIZATION_FAILURE
    assert server.execute(f"SELECT id FROM {table}") == [(3,)]


@pytest.mark.parametrize("kind", ["table", "view"])
def test_new_rows_leave_it_the_old_ones(bench, server, kind):
    run(bench, OLD, materialize=kind)
    with transaction(server) as ask:
        run(bench, NEW, materialize=kind)
        bench.run(full=True)
        assert ask(COUNT) == 2


def test_it_needs_no_right_but_to_read_the_table(bench, server):
    name = f"reader_{secrets.token_hex(4)}"
    server.execute(
        f"CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}'",
        "ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC",
    )
    run(bench, OLD, materialize="table")
    server.execute(f"GRANT USAGE ON SCHEMA warehouse TO {name}")
    server.execute(f'GRANT SELECT ON warehouse."T" TO {name}')
    with transaction(server, role=name) as ask:
        run(bench, WIDER, materialize="table")
        assert ask(COUNT) == SERIALIZATION_FAILURE
    with transaction(server, role=name) as ask:
        assert ask(COUNT) == 1


def test_a_query_that_waits_for_the_run_gets_the_new_rows_or_the_error(bench, server):
    """The script keeps the run's locks until both readers are waiting for them."""
    waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted"
    hold = f"DO $$ BEGIN WHILE ({waiting}) < 2 LOOP PERFORM pg_sleep(0.05); END LOOP; END $$"
    seen = {}

    def read(isolation):
        while not server.execute(
            "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep' "
            "AND datname = current_database()"
        ):
            time.sleep(0.02)
        with transaction(server, isolation) as ask:
            seen[isolation] = ask(COUNT)

    run(bench, OLD, materialize="table")
    expected = {"READ COMMITTED": 1, "REPEATABLE READ": SERIALIZATION_FAILURE}
    readers = [threading.Thread(target=read, args=[each], daemon=True) for each in expected]
    for each in readers:
        each.start()
    run(bench, WIDER, {"Hold": {"sql": hold}}, materialize="table")
    for each in readers:
        each.join()
    assert seen == expected


def test_a_guard_from_another_server_refuses_no_one(bench, server):
    run(bench, OLD)
    with transaction(server) as ask:
        assert ask("SELECT _starloom.snapshot_sees('4000000000')") is True


def test_starloom_s_own_reader_is_told_to_try_again(bench):
    run(bench, OLD, materialize="table", steps={"type": "history"})
    with bench.project.durable_tables() as tables:
        run(bench, WIDER, materialize="table", steps={"type": "history"})
        with pytest.raises(EnvironmentFailure, match="while they were read"):
            tables.count(*tables.all())
