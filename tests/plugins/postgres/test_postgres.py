"""What is particular to PostgreSQL. The conformance suite has the rest."""

import json
import secrets
from dataclasses import replace

import pytest

from support.bench import Bench
from support.databases import PASSWORD, USER
from support.memory import Memory
from support.servers import free_port

pytestmark = pytest.mark.server

CONSTRAINTS = """
    SELECT conrelid::regclass::text, pg_get_constraintdef(oid) FROM pg_constraint
    WHERE connamespace = 'warehouse'::regnamespace ORDER BY 1, 2
"""


def star(bench, item=None, sale=None, items="1,2.50\n2,4.00", sales="1,1\n2,2", **relationship):
    bench.write("items.csv", f"id,price\n{items}\n")
    bench.write("sales.csv", f"no,item\n{sales}\n")
    own = {"source": "s", "materialize": "table"}
    related = {"Item": {"match": "item", "report": True, **relationship}}
    pipelines = {
        "Item": own | {"table": "items.csv", "key": "id"} | (item or {}),
        "Sale": own | {"table": "sales.csv", "key": "no", "relationships": related} | (sale or {}),
    }
    bench.model(sources={"s": {"type": "csv"}}, pipelines=pipelines)


def role(server, *grants):
    name = f"role_{secrets.token_hex(4)}"
    server.execute(
        f"CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}'", *(g.format(name) for g in grants)
    )
    return name


def test_keys_joins_indexes_and_comments_follow_the_model(bench, server):
    def declared():
        indexes = server.execute(
            "SELECT indexdef FROM pg_indexes WHERE indexname LIKE '%% index %%'"
        )
        ((comment,),) = server.execute("""SELECT obj_description('warehouse."Sale"'::regclass)""")
        return (
            [d for _, d in server.execute(CONSTRAINTS)],
            [d.split()[-1] for (d,) in indexes],
            comment,
        )

    star(bench, sale={"indexes": "item", "description": "It's a sale."})
    bench.run()
    join = 'FOREIGN KEY (item) REFERENCES warehouse."Item"(id) DEFERRABLE INITIALLY DEFERRED'
    whole = (["PRIMARY KEY (id)", join, "PRIMARY KEY (no)"], ["(item)"], "It's a sale.")
    assert declared() == whole
    wider = {"steps": {"calculations": {"one": "1"}}}
    star(bench, wider, {"indexes": "item", "description": "It's a sale."}, "1,9\n3,1", "1,1\n2,3")
    bench.run()
    assert declared() == whole
    analysed = "SELECT count(*) FROM pg_stats WHERE (schemaname, tablename) = ('warehouse', 'Item')"
    assert server.execute(analysed) == [(3,)]
    star(bench, wider, items="1,9", sales="1,1\n2,3", unmatched="keep")
    bench.run()
    assert declared() == (["PRIMARY KEY (id)", "PRIMARY KEY (no)"], [], None)


def test_a_partial_run_cannot_leave_a_foreign_key_without_its_row(bench):
    star(bench)
    bench.run()
    star(bench, items="1,2.50", sales="1,1")
    assert "must also cover the pipelines that report" in bench.fail("data", "Item")
    bench.run()


@pytest.mark.parametrize("kind", ["table", "view"])
def test_grants_and_peoples_views_survive_every_change(bench, server, kind):
    star(bench, {"materialize": kind})
    bench.run()
    reader = role(server, 'GRANT SELECT ON warehouse."Item" TO {}')
    server.execute('CREATE VIEW mine WITH (security_barrier) AS SELECT id FROM warehouse."Item"')
    other = "view" if kind == "table" else "table"
    changes = [
        {},
        {"steps": {"calculations": {"a": "1"}}},
        {"steps": {"calculations": {"b": "1", "a": "1"}}},
        {"types": {"price": "float"}},
        {"steps": {"drop": "price"}},
        {"materialize": other},
    ]
    for number, change in enumerate(changes, 3):
        star(bench, {"materialize": kind} | change, items=f"1,1.5\n2,2.5\n{number},0")
        bench.run(full=not change)
        assert server.execute("SELECT max(id) FROM mine") == [(number,)]
        granted = f"""SELECT has_table_privilege('{reader}', 'warehouse."Item"', 'SELECT')"""
        assert server.execute(granted) == [(True,)]
    assert server.execute("SELECT reloptions FROM pg_class WHERE relname = 'mine'") == [
        (["security_barrier=true"],)
    ]


@pytest.mark.parametrize("kind", ["table", "view"])
def test_what_a_persons_view_needs_is_not_taken_away(bench, server, kind):
    star(bench, sale={"materialize": kind})
    bench.run()
    server.execute('CREATE VIEW mine AS SELECT item FROM warehouse."Sale"')
    star(bench, sale={"materialize": kind, "steps": {"drop": "item"}, "relationships": {}})
    assert "'view mine'. Drop or change that" in bench.fail("environment")
    star(bench, sale={"materialize": kind, "physical_name": "Other"})
    assert "is no longer in the model" in bench.fail("environment")
    assert server.execute("SELECT count(*) FROM mine") == [(2,)]


@pytest.mark.parametrize("kind", ["table", "view"])
def test_a_change_of_shape_leaves_exactly_the_rights_that_were_there(bench, server, kind):
    star(bench, {"materialize": kind})
    bench.run()
    reader = role(
        server,
        "ALTER DEFAULT PRIVILEGES IN SCHEMA warehouse GRANT SELECT ON TABLES TO {}",
        'GRANT SELECT (id) ON warehouse."Item" TO {}',
    )
    star(bench, {"materialize": kind, "types": {"price": "float"}})
    bench.run()
    may = f"""has_column_privilege('{reader}', 'warehouse."Item"', name, 'SELECT')"""
    assert server.execute(f"SELECT {may} FROM unnest(ARRAY['id', 'price']) AS name") == [
        (True,),
        (False,),
    ]


def test_a_persons_rows_and_indexes_are_never_lost_on_the_side(bench, server):
    star(bench)
    bench.run()
    key = 'ALTER TABLE notes ADD CONSTRAINT mine FOREIGN KEY (id) REFERENCES warehouse."Item"'
    server.execute("CREATE TABLE notes AS SELECT 1::bigint AS id", f"{key} ON DELETE CASCADE")
    star(bench, items="1,9.00\n2,4.00")
    assert "would change your table notes" in bench.fail("environment")
    server.execute("ALTER TABLE notes DROP CONSTRAINT mine", f"{key} DEFERRABLE")
    bench.run()
    server.execute(
        "ALTER TABLE notes DROP CONSTRAINT mine", 'CREATE INDEX cheap ON warehouse."Item" (price)'
    )
    star(bench, {"steps": {"drop": "price"}})
    assert "index warehouse.cheap" in bench.fail("environment")
    assert server.execute("SELECT * FROM notes") == [(1,)]


def test_a_user_who_is_no_superuser_can_add_a_column_under_anothers_view(bench, server):
    loader = role(server, f"GRANT CREATE ON DATABASE {server.name} TO {{}}")
    bench.warehouse["url"] = server.url.replace(USER, loader)
    star(bench, {"materialize": "view"})
    bench.run()
    server.execute('CREATE VIEW mine AS SELECT id, no FROM warehouse."Item", warehouse."Sale"')
    wider = {"steps": {"calculations": {"one": "1"}}}
    star(bench, wider | {"materialize": "view"}, wider)
    bench.run()
    assert server.execute("SELECT count(*) FROM mine") == [(4,)]


def test_readers_are_not_blocked_and_an_open_transaction_holds_up_only_a_change_of_shape(
    bench, server
):
    memory, seen = Memory(), []
    bench.plugins, bench.warehouse["lock_timeout"] = [memory], 0.5

    def write(**calculations):
        steps = {"calculations": calculations}
        pipelines = {
            "A": {"source": "m", "table": "t", "key": "id"},
            "T": {"from": "A", "steps": steps},
        }
        bench.model(sources={"m": {"type": "memory"}}, pipelines=pipelines)

    def read(event):
        both = 'SELECT count(*) FROM warehouse."A", warehouse."T"'
        if event.kind == "finished":
            seen.append(server.execute("SET lock_timeout = 100", both)[0][0])

    memory["t"] = [{"id": 1}]
    write(x="1")
    bench.run()
    memory["t"] = [{"id": 1}, {"id": 2}]
    with server.connect() as reader:
        reader.exec_driver_sql("BEGIN ISOLATION LEVEL REPEATABLE READ")
        count = 'SELECT count(*) FROM warehouse."T" JOIN warehouse."A" USING (id)'
        assert reader.exec_driver_sql(count).scalar() == 1
        assert bench.run(full=True, on_event=read).warnings == []
        assert (seen, reader.exec_driver_sql(count).scalar()) == ([1, 1, 1], 1)
        write(x="1", y="2")
        assert "raise `lock_timeout`" in bench.fail("environment")
    bench.run()


def test_models_share_a_database_by_prefix_and_nothing_of_others_is_dropped(bench, server):
    star(bench)
    server.execute("CREATE SCHEMA warehouse", 'CREATE TABLE warehouse."Item" AS SELECT 7 AS n')
    assert "Starloom did not create it" in bench.fail("environment")
    server.execute('ALTER TABLE warehouse."Item" RENAME TO mine')
    bench.run()
    other = Bench(bench.folder / "other", dict(bench.warehouse))
    other.model(pipelines={"One": {"sql": "SELECT 1 AS n"}})
    assert "has none of these pipelines" in other.fail("environment")
    other.warehouse["schema_prefix"] = "dev_"
    other.model(pipelines={"One": {"sql": "SELECT 1 AS n"}})
    assert "in the schema `dev_warehouse`" in other.cli("run").stderr
    bench.run(full=True)
    assert server.execute('SELECT * FROM dev_warehouse."One", warehouse.mine') == [(1, 7)]


def test_long_names_stay_distinct_and_stable(bench, server):
    stem = "Umsätze nach Gebiet und Warengruppe im laufenden Geschäftsjahr, Teil "
    pipelines = {
        stem + each: {
            "sql": f'SELECT 1 AS "{stem}x", {n} AS "{stem}y", 0 AS xmin',
            "key": stem + "y",
        }
        | {"materialize": "table"}
        for n, each in enumerate("AB")
    }
    bench.model(pipelines=pipelines)
    names = "SELECT table_name, column_name FROM information_schema.columns "
    names += "WHERE table_schema = 'warehouse' ORDER BY 1, 2"
    bench.run()
    first = server.execute(names)
    assert len(set(first)) == 6
    assert {each.status for each in bench.run().pipelines.values()} == {"skipped"}
    bench.run(full=True)
    assert (server.execute(names), bench.rows(stem + "B")) == (first, [(1, 1, 0)])


def test_what_was_dropped_by_hand_is_made_again(bench, server):
    star(bench, {"materialize": "view"})
    bench.run()
    server.execute('DROP TABLE staging."Item", warehouse."Sale" CASCADE')
    bench.run()
    assert (len(bench.rows("Item")), len(bench.rows("Sale"))) == (2, 2)


def test_query_prints_as_on_duckdb_and_cannot_write(bench):
    star(bench)
    bench.run()
    sql = "SELECT sum(price) total, sum(id) ids, DATE '2025-01-31' AS day FROM warehouse.\"Item\";"
    printed = json.loads(bench.cli("query", sql, "--json").stdout)
    assert printed == [{"total": "6.50", "ids": 3, "day": "2025-01-31"}]
    assert "Result" in bench.cli("query", "EXPLAIN SELECT 1").stdout
    for sql in ('DELETE FROM warehouse."Sale" RETURNING *', "SELECT nothing", "", "SELEC 1"):
        finished = bench.cli("query", sql)
        assert (finished.returncode, "Traceback" in finished.stderr) == (2, False)
    assert len(bench.rows("Sale")) == 2


def test_bad_conditions_are_named_and_show_no_password(bench, server):
    star(bench)
    bench.run()
    before, lowly = bench.stored_bytes(), role(server)
    for url, category, words in [
        (replace(server, port=free_port()).url, "environment", "that the server is running"),
        (server.url.replace(PASSWORD, f"x{PASSWORD}"), "environment", "the user and the password"),
        (replace(server, name="absent").url, "environment", '"absent" does not exist'),
        (server.url.replace(USER, lowly), "environment", "lacks a privilege"),
        (server.url.replace(PASSWORD, f"{PASSWORD}%zz"), "model", "cannot read `url`"),
        (server.url.replace(PASSWORD, f"{PASSWORD}?x"), "environment", "the user and the password"),
        (server.url.replace(PASSWORD, f"{PASSWORD}/x"), "model", "%2F"),
        ("mysql://host/database", "model", "such as postgresql://"),
    ]:
        star(other := Bench(bench.folder, {"type": "postgres", "url": url}))
        ((error,),) = [other.project.run().errors]
        assert (error.category, words in error.message) == (category, True), error
        assert PASSWORD not in error.message
    assert bench.stored_bytes() == before


@pytest.mark.parametrize("phase", ["load", "transform"])
def test_a_connection_that_is_lost_leaves_the_last_good_state(bench, server, phase):
    def cut(event):
        if (event.kind, event.phase, event.pipeline) == ("started", phase, "Sale"):
            server.execute(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
                "WHERE datname = current_database() AND application_name = 'starloom'"
            )

    star(bench)
    bench.run()
    star(bench, items="1,1\n2,2\n3,3", sales="1,3")
    assert "was lost" in bench.fail("environment", on_event=cut)
    assert len(bench.rows("Item")) == 2
    bench.run()
