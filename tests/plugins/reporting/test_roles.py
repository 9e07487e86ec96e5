"""What a role sees in reports. tests/plugins/postgres has what it sees in a database."""

import pytest

from starloom import ModelError

from support.reports import answers, reported, small_model

pytestmark = pytest.mark.extended

PIPELINES = {
    "Company": {"rows": "code,name;NZ,Harbour;AU,Bay", "key": "code"},
    "Access": {"rows": "login,company;ana,NZ;ben,NZ;ben,AU"},
    "Raw Staff": {"rows": "id,company,salary,lent;1,NZ,50,AU;2,AU,70,NZ;3,,90,", "key": "id"},
    "Staff": {
        "from": "Raw Staff",
        "modules": "HR",
        "relationships": {
            "Company": reported("company"),
            "Host": reported("lent", to="Company", active=False),
        },
        "measures": {"Heads": "count(*)", "Guests": {"measure": "Heads", "using": "Host"}},
    },
    "Desk": {
        "rows": "no,staff;1,1",
        "relationships": {"Staff": {"match": "staff"}},
        "steps": {
            "lookups": {"Pay": "Staff.salary", "Of": "Staff.company"},
            "calculations": {"Shown": "'$' || Pay", "Is Senior": "Pay > 60"},
        },
    },
    "Wages": {"sql": "SELECT company, sum(salary) AS total FROM $Staff GROUP BY 1"},
}


def with_role(bench, **role):
    return small_model(bench, PIPELINES, roles={"R": role})


def hidden(bench):
    role = bench.project.semantic_model().roles["R"]
    return role.hidden_tables | {".".join(each) for each in role.hidden_fields}


@pytest.mark.quick
def test_rows_that_lead_to_no_permitted_row_are_hidden(bench):
    with_role(bench, rows={"Company": "code IS DISTINCT FROM 'AU'"}).run()
    assert answers(bench, "Heads", "Staff.id", role="R") == {1: 1}
    assert answers(bench, "Guests", "Company.name", role="R") == {None: 1}


def test_a_table_of_rights(bench):
    rule = "code IN (SELECT company FROM $Access WHERE login = #User#)"
    with_role(bench, rows={"Company": rule}).run()
    seen = {user: answers(bench, "Heads", role="R", user=user)[()] for user in ("ana", "ben", "c")}
    assert seen == {"ana": 1, "ben": 2, "c": 0}


def test_the_reader_is_a_parameter_in_a_comparison(bench):
    with_role(bench, rows={"Company": {"column": "name", "parameter": "User"}}).run()
    assert answers(bench, "Heads", "Staff.id", role="R", user="Bay") == {2: 1}


def test_pipelines_that_hold_the_filtered_rows_are_withheld(bench):
    result = with_role(bench, rows={"Company": "code = 'NZ'"}).run()
    assert hidden(bench) == {"Raw Staff", "Wages"}
    assert len(result.warnings) == 2
    assert "does not see 'Wages', as it holds filtered rows" in result.warnings[1].message
    with pytest.raises(ModelError, match="may not see 'total'"):
        answers(bench, "total", role="R")
    with_role(bench, rows={"Company": "code = 'NZ'"}, hide="Raw Staff", show=["Staff", "Wages"])
    assert bench.run().warnings == []
    assert answers(bench, "total", role="R") == {(): 210}


def test_copies_of_a_hidden_column_are_withheld(bench):
    with_role(bench, hide="Staff.salary").run()
    assert hidden(bench) == {"Staff.salary", "Raw Staff.salary", "Desk.Pay", "Desk.Shown"}


def test_a_module_hides_its_pipelines_and_what_is_built_from_their_rows(bench):
    with_role(bench, hide="hr").run()
    assert hidden(bench) == {"Staff", "Wages"}
    assert bench.project.semantic_model().roles["R"].hidden_measures == {"Heads", "Guests"}


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * EXCLUDE (salary), salary AS copy FROM $Staff",
        "SELECT s.id, b AS copy FROM $Staff s, (SELECT id, salary FROM $Staff) AS t(a, b)",
        "WITH t AS (SELECT 0 AS n UNION ALL SELECT salary FROM $Staff) SELECT 1 id, n copy FROM t",
        "SELECT code AS id, (SELECT max(salary) FROM $Staff) AS copy FROM $Company",
        "SELECT id, salary AS copy FROM (SELECT 1 AS salary) FULL JOIN $Staff USING (salary)",
        "SELECT id, lag(salary) OVER (ORDER BY salary) AS copy FROM $Staff",
    ],
)
def test_a_copy_is_followed_through_sql_and_history(bench, sql):
    kept = {
        "sql": "SELECT id, salary AS pay FROM $Staff",
        "key": "id",
        "steps": {"type": "history"},
    }
    more = {"X": {"sql": sql}, "Kept": kept}
    small_model(bench, PIPELINES | more, roles={"R": {"hide": "Staff.salary"}}).run()
    assert {n for n in hidden(bench) if n.startswith(("X", "Kept"))} == {"X.copy", "Kept.pay"}


def test_a_role_that_needs_an_unbuilt_pipeline_sees_nothing(bench):
    with_role(bench, rows={"Company": "code IN (SELECT company FROM $Access)"}).run(
        "Company", "Staff"
    )
    with pytest.raises(ModelError, match="may not see"):
        answers(bench, "Heads", role="R")
    assert "sees nothing until" in bench.run("Company").warnings[-1].message


def test_added_fields_show_no_filtered_row(bench):
    staff = PIPELINES["Staff"] | {
        "hierarchies": {"Org": {"parent": "Boss", "label": "id", "depth": 2}}
    }
    staff["relationships"] = staff["relationships"] | {"Boss": {"to": "Staff", "match": "salary"}}
    staff["measures"] = {"Hosts": {"expression": "max(Company.name)", "using": "Host"}}
    role = {
        "rows": {"Company": "code = 'NZ'"},
        "hide": ["Raw Staff", "Wages", "Access"],
        "show": "Staff",
    }
    other = {"rows": {"Company": "code IN (SELECT company FROM $Access)"}}
    small_model(bench, PIPELINES | {"Staff": staff}, roles={"R": role, "Other": other}).run()
    assert hidden(bench) - {*role["hide"]} == {
        "Staff.Org Level 1",
        "Staff.Org Level 2",
        "Staff.Hosts Value",
        "Company.Seen by Other",
    }
    role["show"] = ["Staff", "Staff.Org"]
    small_model(bench, PIPELINES | {"Staff": staff}, roles={"R": role})
    assert list(answers(bench, [], "Staff.Org", role="R")) == [(1, None)]


def test_a_hidden_key_is_hidden_in_the_facts_too(bench):
    with_role(bench, hide="Company.code").run()
    assert {"Staff.company", "Staff.lent", "Desk.Of"} < hidden(bench)


@pytest.mark.parametrize(
    ("role", "message"),
    [
        ({"rows": {"Compny": "true"}}, "no pipeline 'Compny'. Did you mean 'Company'?"),
        ({"rows": {"Company": "cod = 'NZ'"}}, "no column 'cod'"),
        ({"rows": {"Company": "code = #Usr#"}}, "no parameter 'Usr'"),
        ({"rows": {"Staff": "Company.code = 'NZ'"}}, "under that pipeline's own name"),
        ({"hide": "Staff.salry"}, "no column 'salry'. Did you mean 'salary'?"),
        ({"hide": "Staf"}, "no pipeline or module 'Staf'. Did you mean 'Staff'?"),
    ],
)
def test_a_mistake_in_a_role_is_an_error(bench, role, message):
    (error,) = with_role(bench, **role).errors()
    assert message in error
