"""Members of a role log in, and look for what it hides."""

import secrets

import psycopg
import pytest

from support.databases import PASSWORD, USER
from support.distributions import uninstalled
from support.reports import reported, small_model

pytestmark = pytest.mark.server

SCHEMAS = ["warehouse", "semantic", "staging", "history", "_starloom"]
HIDDEN = ["Bay", "Bruno", "7777", "5555", "Bonus run"]
STAFF = "id,company,site,name,salary;1,NZ,a,Aroha,5555;2,AU,a,Bruno,7777"


@pytest.fixture
def login(server):
    def make(options=""):
        name = f"User {secrets.token_hex(4)}@example.com"
        server.execute(f"""CREATE ROLE "{name}" LOGIN PASSWORD '{PASSWORD}' {options}""")
        return name

    return make


def model(bench, roles, staff=STAFF, manager="nobody"):
    pipelines = {
        "Company": {"rows": f"code,name,manager;NZ,Harbour,;AU,Bay,{manager}", "key": "code"},
        "Site": {"rows": "company,site;NZ,a;AU,a", "key": ["company", "site"]},
        "Staff": {"rows": staff, "key": "id", "steps": {"type": "history"}},
        "Hours": {"rows": "staff,note,hours;1,Aroha's,8;2,Bruno's,9"},
        "Payroll": {"rows": "run;Bonus run", "modules": "Pay"},
        "Names": {"sql": "SELECT string_agg(name, ', ') AS names FROM $Staff"},
        "Holiday": {"rows": "name;Matariki"},
    }
    pipelines["Site"]["relationships"] = {"Company": reported("company")}
    pipelines["Staff"]["relationships"] = {"Site": reported(["company", "site"])}
    pipelines["Staff"]["measures"] = {"Cost": "sum(salary + 0)"}
    pipelines["Hours"]["relationships"] = {"Staff": reported("staff")}
    return small_model(bench, pipelines, roles=roles)


def nz(*members):
    rows = {"Company": "lower(code) = 'nz'"}
    return {"NZ": {"members": members, "rows": rows, "hide": ["Pay", "Names", "Staff.salary"]}}


def connect(server, user):
    place = {"host": "127.0.0.1", "port": server.port, "dbname": server.name}
    return psycopg.connect(**place, user=user, password=PASSWORD, autocommit=True)


def readable(server, user):
    """Every value of every column in Starloom's schemas that the user gets, by table."""
    columns = server.execute(
        "SELECT table_schema, table_name, column_name FROM information_schema.columns"
    )
    found = {}
    with connect(server, user) as connection:
        for schema, table, column in (each for each in columns if each[0] in SCHEMAS):
            try:
                rows = connection.execute(f'SELECT "{column}"::text FROM {schema}."{table}"')
            except psycopg.errors.InsufficientPrivilege:
                continue
            found.setdefault(f"{schema}.{table}", []).extend(value for (value,) in rows)
    return found


def exposed(server, user):
    text = repr(readable(server, user))
    return [each for each in HIDDEN if each in text]


def test_a_member_reaches_no_hidden_row_or_column(bench, server, login):
    ana = login()
    assert model(bench, nz(ana)).run().warnings == []
    assert exposed(server, USER) == HIDDEN
    seen = readable(server, ana)
    assert sorted(seen) == [
        *(f"semantic.{name}" for name in ("Company", "Holiday", "Hours", "Site", "Staff")),
        "warehouse.Holiday",
    ]
    assert "Aroha's" in seen["semantic.Hours"]
    assert exposed(server, ana) == []
    assert readable(server, login()) == {}

    wider = (
        STAFF.replace("salary", "salary,grade").replace("5555", "5555,A").replace("7777", "7777,B")
    )
    model(bench, nz(ana), wider).run()
    assert "A" in readable(server, ana)["semantic.Staff"]
    assert exposed(server, ana) == []


def test_a_members_own_function_is_shown_no_hidden_row(bench, server, login):
    model(bench, nz(ana := login())).run()
    said = []
    with connect(server, ana) as connection:
        connection.add_notice_handler(lambda notice: said.append(notice.message_primary))
        connection.execute(
            "CREATE FUNCTION pg_temp.note(text) RETURNS bool COST 0.0001 LANGUAGE plpgsql "
            "AS $$ BEGIN RAISE NOTICE '%', $1; RETURN true; END $$"
        )
        connection.execute('SELECT 1 FROM semantic."Hours" WHERE pg_temp.note(note)')
        with pytest.raises(psycopg.Error):
            connection.execute('DELETE FROM semantic."Holiday"')
    assert said == ["Aroha's"]


def test_the_reader_and_several_roles(bench, server, login):
    ana, ben, carl = login(), login(), login()
    managers = {"members": [ben, carl], "rows": {"Company": "manager = #User#"}, "hide": "Pay"}
    model(bench, nz(ana, ben) | {"Managers": managers}, manager=ben).run()
    assert exposed(server, carl) == []
    with connect(server, ben) as connection:
        staff = connection.execute('SELECT name, salary FROM semantic."Staff" ORDER BY 1')
        assert staff.fetchall() == [("Aroha", None), ("Bruno", 7777)]


def test_members_grants_and_roles_follow_the_model(bench, server, login):
    ana, ben = login(), login()
    model(bench, {"NZ": {"members": ana}}).run()
    assert exposed(server, ana) == HIDDEN
    server.execute(f'GRANT USAGE ON SCHEMA staging TO "{server.name}.NZ"')
    server.execute(f'GRANT SELECT ON ALL TABLES IN SCHEMA staging TO "{server.name}.NZ"')
    model(bench, nz(ana)).run()
    assert exposed(server, ana) == []
    (warning,) = model(bench, nz(ben, "nobody@example.com")).run().warnings
    assert "no user or role 'nobody@example.com'" in warning.message
    assert (readable(server, ana), bool(readable(server, ben))) == ({}, True)
    model(bench, {}, STAFF + ";2,AU,a,Twice,1").fail("data")
    assert readable(server, ben)
    model(bench, {}).run()
    assert readable(server, ben) == {}
    assert server.execute(f"SELECT 1 FROM pg_roles WHERE rolname = '{server.name}.NZ'") == []


def test_a_run_without_the_reporting_package_widens_no_access(bench, server, login):
    ana = login()
    model(bench, nz(ana)).run()
    before = readable(server, ana)
    with uninstalled("starloom-reporting"):
        assert "starloom-reporting" in model(bench, nz(ana)).fail("model")
        assert "starloom-reporting" in model(bench, {}).fail("environment")
        assert readable(server, ana) == before
        for (view,) in server.execute(
            "SELECT viewname FROM pg_views WHERE schemaname = 'semantic'"
        ):
            server.execute(f'DROP VIEW semantic."{view}"')
        bench.run()
    assert readable(server, ana) == {}


def test_rights_from_elsewhere_are_pointed_out(bench, server, login):
    model(bench, nz(ana := login())).run()
    server.execute('GRANT SELECT ON warehouse."Staff" TO PUBLIC')
    (warning,) = bench.run().warnings
    assert f"'{ana}' can also read 'warehouse.Staff'" in warning.message


def test_an_owner_who_is_no_superuser(bench, server, login):
    owner, ana = login(), login()
    server.execute(f'GRANT ALL ON DATABASE {server.name} TO "{owner}"')
    bench.warehouse["url"] = server.url.replace(USER, owner.replace("@", "%40").replace(" ", "%20"))
    assert "needs CREATEROLE" in model(bench, nz(ana)).project.run().errors[0].message
    server.execute(f'ALTER ROLE "{owner}" CREATEROLE')
    bench.run()
    assert (exposed(server, ana), exposed(server, owner)) == ([], HIDDEN)
    assert "Bruno" in readable(server, owner)["semantic.Staff"]


def test_someone_elses_role_is_not_taken_over(bench, server):
    server.execute(f'CREATE ROLE "{server.name}.NZ"')
    assert "Starloom did not create it" in model(bench, nz()).fail("environment")


def test_descriptions_become_comments(bench, server):
    def comment():
        return server.execute("""SELECT col_description('warehouse."T"'::regclass, 1)""")[0][0]

    small_model(bench, {"T": {"rows": "a;1", "fields": {"A": {"description": "It's a."}}}}).run()
    assert comment() == "It's a."
    small_model(bench, {"T": {"rows": "a;1"}}).run()
    assert comment() is None


def test_a_table_that_a_run_leaves_behind_stays_withheld(bench, server, login):
    pipelines = {"Pay": {"rows": "n;5555"}, "Other": {"rows": "n;1"}, "Copy": {"from": "Pay"}}
    pipelines["Copy"]["materialize"] = "table"
    roles = {"R": {"members": (ana := login()), "hide": "Pay"}}
    small_model(bench, pipelines, roles=roles).run()
    pipelines["Copy"]["from"] = "Other"
    small_model(bench, pipelines, roles=roles).run("Other")
    assert exposed(server, ana) == []
    bench.run()
    assert readable(server, ana)["warehouse.Copy"] == ["1"]
