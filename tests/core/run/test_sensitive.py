"""A sensitive column is not carried out whole, and leaves what earlier runs stored."""

import json
import sqlite3
from contextlib import closing

import psycopg
import pytest

from starloom import EnvironmentFailure
from starloom_duckdb.session import DuckDBSession

from support.bench import Bench
from support.inline import inline
from support.leaks import places_with

pytestmark = pytest.mark.extended

PEOPLE = inline(
    "id bigint; SSN varchar; Born date; Pay bigint; Email varchar",
    [(1, "078-05-1120", "1980-03-04", 5100, "ann@Example.com")],
)
MARKED = ["SSN", "Born", "Pay", "Email"]
WHOLE = [
    "to_json(struct_pack(a := SSN))",
    "reverse(SSN)",
    "base64(encode(SSN))",
    "hex(SSN)",
    "format('{}', SSN)",
    "printf('%s', SSN)",
    "translate(SSN, '-', ' ')",
    "regexp_extract(SSN, '.*')",
    "to_json(list_transform(list_value(SSN), x -> x))",
    "array_to_string(string_split(SSN, '-'), '')",
    "left(SSN, 100)",
    "left(SSN, -1)",
    "left(SSN, length(SSN))",
    "substr(SSN, 1)",
    "split_part(SSN, '@', 1)",
    "split_part('@' || SSN, '@', 2)",
    "left(SSN, 6) || right(SSN, 5)",
    "CASE WHEN id > 0 THEN SSN END",
    "Pay + 0",
    "sum(Pay) OVER (PARTITION BY id)",
    "strftime(Born, '%Y%m%d')",
    "extract(epoch FROM Born)",
    "make_date(year(Born), month(Born), day(Born))",
    "date_diff('day', DATE '1970-01-01', Born)",
    "strftime(Born, '%y%m%d')",
    "strftime(Born, '%x')",
    "epoch(Born) // 86400",
    "Pay // 1",
    "Pay * 1000 // 1000",
    "Pay / 1000",
    "round(Pay / 1000, 3)",
    "round(Pay, 2)",
    "Pay % 10000000",
    "Pay % id",
    "Pay // 100 * 100 + Pay % 100",
    "regexp_extract(SSN, '@?.*')",
    "regexp_extract(SSN, '@x|.*')",
    "substr(SSN, strpos(SSN, '0') + 0)",
    "split_part(SSN, ' ', -1)",
    "coalesce(right(SSN, 4), SSN)",
    "CASE WHEN id > 0 THEN left(SSN, 6) END || right(SSN, 5)",
]
QUERIES = [
    "SELECT to_json(t) AS x FROM @IN AS t",
    "SELECT b FROM @IN AS t(a, b)",
    "SELECT 'a' AS x UNION ALL SELECT SSN FROM @IN",
    "SELECT (SELECT max(SSN) FROM @IN) AS x",
    "SELECT CAST(SSN AS TEXT) FROM @IN",
    "SELECT a || b AS x FROM (SELECT left(SSN, 6) AS a, right(SSN, 5) AS b FROM @IN)",
    "SELECT u.x FROM @IN, unnest(list_value(SSN)) AS u(x)",
    "SELECT * RENAME (SSN AS x) FROM @IN",
]
PARTS = {
    "length(md5(SSN)) + length(sha256(SSN || 'salt'))": 96,
    "length(sha1(SSN))": 40,
    "right(SSN, 4)": "1120",
    "left(SSN, 2) || '***' || substr(SSN, -4)": "07***1120",
    "substr(SSN, 5, 2)": "05",
    "split_part(SSN, '-', 3)": "1120",
    "SSN IS NULL": False,
    "SSN LIKE '078%' AND starts_with(SSN, '0')": True,
    "CASE WHEN Pay > 5000 THEN 'high' ELSE 'low' END": "high",
    "year(Born)": 1980,
    "date_part('year', Born) * 100 + extract(month FROM Born)": 198003,
    "strftime(date_trunc('month', Born), '%Y-%m')": "1980-03",
    "date_diff('year', Born, DATE '2020-06-01')": 40,
    "row_number() OVER (ORDER BY SSN)": 1,
    "Pay % 7": 4,
    "Pay // 1000": 5,
    "CAST(floor(Pay / 1000) * 1000 AS INT)": 5000,
    "round(Pay, -3)": 5000,
    "date_diff('day', Born, DATE '2020-06-01') // 365": 40,
    "CAST(floor((DATE '2020-06-01' - Born) / 365.25) AS INT)": 40,
    "date_part('year', age(DATE '2020-06-01', Born))": 40,
    "CASE WHEN id = 1 THEN year(Born) ELSE date_diff('year', Born, DATE '2020-06-01') END": 1980,
    "strftime(Born, '%Y-%m')": "1980-03",
    "monthname(Born) || dayname(Born)": "MarchTuesday",
    "dayofweek(Born) + week(Born) + decade(Born)": 2 + 10 + 198,
    "split_part(lower(trim(Email)), '@', 2)": "example.com",
    "split_part(Email, '@', -1)": "Example.com",
    "regexp_extract(Email, '@(.+)$', 1)": "Example.com",
    "substr(Email, strpos(Email, '@') + 1)": "Example.com",
    "left(Email, 1) || '***@' || split_part(Email, '@', 2)": "a***@Example.com",
}


@pytest.mark.quick
def test_no_expression_carries_one_out_whole(bench):
    steps = [{"calculations": {"x": each}, "drop": MARKED} for each in WHOLE]
    steps += [{"type": "sql", "sql": each} for each in QUERIES]
    cases = {
        str(n): {"from": "In", "sensitive": MARKED, "steps": step} for n, step in enumerate(steps)
    }
    bench.model(pipelines={"In": PEOPLE} | cases)
    errors = {each.pipeline: each.message for each in bench.project.validate()}
    passed = [
        (step, errors.get(str(n)))
        for n, step in enumerate(steps)
        if "reaches the result" not in errors.get(str(n), "")
    ]
    assert passed == []


def test_a_hash_a_test_a_part_and_a_total_may_stay(bench):
    step = {
        "calculations": {f"c{n}": each for n, each in enumerate(PARTS)},
        "drop": ["id", *MARKED],
    }
    total = {
        "type": "sql",
        "sql": "SELECT count(*) AS n, sum(Pay) AS Pay, median(Pay) AS m FROM @IN",
    }
    own = {"from": "In", "sensitive": MARKED}
    bench.model(pipelines={"In": PEOPLE, "T": own | {"steps": step}, "U": own | {"steps": total}})
    bench.run()
    assert bench.rows() == [tuple(PARTS.values())]
    assert bench.rows("U") == [(1, 5100, 5100)]


@pytest.mark.quick
def test_a_misspelt_one_stops_the_run(bench):
    bench.write("t.csv", "id,Salary,Other\n1,5,6\n")
    bench.table({"type": "csv"}, "t.csv", columns=["id", "Salary"], sensitive="Salery")
    assert "Did you mean 'Salary'?" in bench.fail("model")


@pytest.mark.parametrize("kind", ["csv", "sql"])
@pytest.mark.parametrize("is_loaded", [False, True])
def test_the_sources_own_columns_tell_a_misspelt_one(bench, kind, is_loaded):
    bench.write("t.csv", "id,Phone,Phone2\n1,5,6\n")
    with closing(sqlite3.connect(bench.folder / "s.db")) as database:
        database.executescript("CREATE TABLE t (id INT, Phone INT, Phone2 INT)")
    url = {"url": f"sqlite:///{bench.folder / 's.db'}"} if kind == "sql" else {}

    def mark(*columns):
        table = "t" if url else "t.csv"
        bench.table({"type": kind} | url, table, columns=["id", "Phone"], sensitive=list(columns))

    if is_loaded:
        mark()
        bench.run()
    mark("Telephone number")
    assert "no column 'Telephone number', so it hides nothing" in bench.fail("model")
    mark("Phone2")
    assert bench.errors() == []
    bench.run()


def people(bench, **options):
    given = {"source": "s", "table": "p*.csv", "key": "id", "load": "incremental"}
    given |= {"on_bad_row": "reject", "types": {"age": "integer", "pin": "integer"}}
    check = {"Known": {"assert": "id < 0", "severity": "warn"}}
    pipelines = {
        "T": given | options,
        "After": {"from": "T", "materialize": "table", "checks": check},
    }
    bench.model(sources={"s": {"type": "csv"}}, pipelines=pipelines)


@pytest.fixture
def unmarked(bench):
    """With kept rows, a hidden one, three kinds of bad row, and a warning that quotes rows."""
    header = "id,ssn,age,pin\n"
    bench.write("p1.csv", f"{header}1,GONE-1,30,1\n2,GONE-2,31,1\n3,BAD-3,old,1\n4,BAD-4,1,1,1\n")
    bench.write("p2.csv", f"{header}1,GONE-5,32,1\n6,BAD-6,33,BAD-pin\n")
    people(bench)
    bench.run()
    (bench.folder / "p1.csv").unlink()
    bench.run()
    assert {"starloom.duckdb", ".starloom/runs/1.jsonl"} <= {*places_with(bench.folder, "BAD")}
    return bench


HIDING = {"sensitive": ["ssn", "pin"], "steps": {"drop": ["ssn", "pin"]}}


@pytest.mark.duckdb
@pytest.mark.parametrize("options", [{}, {"offline": True}], ids=str)
def test_a_newly_marked_one_leaves_rejects_and_the_log(unmarked, options):
    people(unmarked, **HIDING)
    unmarked.run(**options)
    assert places_with(unmarked.folder, "BAD") == []
    assert places_with(unmarked.folder, "GONE") == ["starloom.duckdb"]  # It is in staging.
    found = unmarked.query("SELECT reason, data FROM _starloom.rejects ORDER BY file, row")
    assert json.loads(found[0][1]) == {"id": "3", "ssn": "***", "age": "old", "pin": "***"}
    assert found[1][1] == "***"
    assert found[2][0].startswith("'***' in 'pin' does not fit")
    before = unmarked.stored_bytes()
    unmarked.run()
    assert unmarked.stored_bytes() == before


@pytest.mark.duckdb
@pytest.mark.parametrize("order", ["at once", "marked first", "left out first", "partial run"])
def test_one_that_is_not_loaded_leaves_the_file(unmarked, order):
    left_out = {"columns": ["id", "age"], "types": {"age": "integer"}}
    if order in ("marked first", "left out first"):
        people(unmarked, **(HIDING if order == "marked first" else left_out))
        unmarked.run()
        assert "starloom.duckdb" in places_with(unmarked.folder, "GONE")
    people(unmarked, **left_out, sensitive=["ssn", "pin"])
    if order == "partial run":
        unmarked.run("T")
    unmarked.run()
    assert places_with(unmarked.folder, "GONE") == places_with(unmarked.folder, "BAD") == []
    assert unmarked.rows("After") == [(1, 32), (2, 31), (6, 33)]
    unmarked.write("p3.csv", "id,age\n1,40\n")
    unmarked.run()
    assert unmarked.rows("After") == [(1, 40), (2, 31), (6, 33)]


def test_one_that_is_loaded_again_keeps_its_values(unmarked):
    people(unmarked, columns=["id", "age", "pin"])
    unmarked.run()
    people(unmarked, sensitive="ssn", steps={"calculations": {"n": "right(ssn, 2)"}, "drop": "ssn"})
    unmarked.run()
    assert unmarked.query('SELECT n FROM warehouse."T" WHERE id = 2') == [("-2",)]


@pytest.mark.duckdb
def test_an_unloaded_row_leaves_the_free_space(unmarked):
    people(unmarked, **HIDING)
    unmarked.run()
    assert unmarked.project.unload("T", where="id = 2").status == "ok"
    assert places_with(unmarked.folder, "GONE-2") == []


@pytest.mark.duckdb
def test_a_rewrite_that_fails_is_made_up_for(unmarked, monkeypatch):
    def fail(*_):
        raise EnvironmentFailure("The disk is full.")

    people(unmarked, **HIDING)
    with monkeypatch.context() as patch:
        patch.setattr(DuckDBSession, "purge", fail)
        assert "until the next run" in unmarked.run().warnings[-1].message
    assert places_with(unmarked.folder, "BAD") == ["starloom.duckdb"]
    unmarked.run()
    assert places_with(unmarked.folder, "BAD") == []


@pytest.mark.server
def test_on_postgres(tmp_path, new_warehouse):
    bench = Bench(tmp_path, new_warehouse("postgres"))
    bench.write("p1.csv", "id,ssn,age,pin\n1,GONE-1,30,1\n3,BAD-3,old,1\n")
    people(bench)
    bench.run()
    place = "SELECT pg_relation_filenode('_starloom.rejects')"
    with psycopg.connect(bench.warehouse["url"], autocommit=True) as connection:
        before = connection.execute(place).fetchone()
        people(bench, **HIDING)
        assert "have been erased" in bench.run().warnings[-1].message
        assert connection.execute(place).fetchone() != before
        assert "BAD" not in str(connection.execute("SELECT * FROM _starloom.rejects").fetchall())
    assert places_with(tmp_path, "BAD") == []
    assert "have been erased" not in str(bench.run().warnings)


def test_one_stays_sensitive_through_history(bench):
    own = {"from": "In", "sensitive": "SSN", "steps": {"type": "history"}}
    bench.model(pipelines={"In": PEOPLE | {"key": "id"}, "T": own})
    assert "The sensitive column 'SSN' reaches the result" in bench.fail("model")
