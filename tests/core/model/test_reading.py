"""Reading the model file: YAML, variables, environments, and errors with their lines."""

import pytest

pytestmark = pytest.mark.extended

HEAD = """\
sources:
  s: {type: csv, path: .}
parameters: {Rate: 2}
pipelines:
  T:
    source: s
    table: t.csv
    key: id
    steps:
"""


@pytest.fixture(autouse=True)
def data(bench):
    bench.write("t.csv", "id,Net,code\n1,10,0041\n2,20,41\n")


@pytest.mark.quick
@pytest.mark.parametrize(
    ("written", "quoted"),
    [
        ("- calculations:\n          X: Net * #Rate# + 1", '"Net * #Rate# + 1"'),
        ("- calculations:\n          X: #Rate# + 1", '"#Rate# + 1"'),
        ("- drop: code\n        name: Our #1 step", '"Our #1 step"'),
        ("- drop: code\n        name: Ticket #{No}", '"Ticket #{No}"'),
        ("- calculations:\n          X: [Net]", '"[Net]"'),
        ("- calculations:\n          X: [Net] * 2", '"[Net] * 2"'),
        ("- calculations:\n          X: 'a' || code", "\"'a' || code\""),
        ("- calculations:\n          X: @IN.Net + 1", '"@IN.Net + 1"'),
        ("- calculations:\n          X: * 2", '"* 2"'),
        ("- calculations:\n          X: > 5", '"> 5"'),
        ("- calculations:\n          X: >5", '">5"'),
        ("- calculations:\n          {X: [Net] * 2, Y: id}", '"[Net] * 2"'),
        ("- calculations:\n          {X: 2 * [Net], Y: id}", '"2 * [Net]"'),
        ("- calculations:\n          {X: Net * #Rate#, Y: id}", '"Net * #Rate#"'),
        ("- calculations:\n          {X: coalesce(Net, 0), Y: id}", '"coalesce(Net, 0)"'),
        ("- types:\n          {Net: decimal(18,2)}", '"decimal(18,2)"'),
        ("- drop: code\n        filter: [Net]", '"[Net]"'),
    ],
)
def test_a_yaml_trap_shows_the_quoted_form(bench, written, quoted):
    bench.model(f"{HEAD}      {written}\n")
    first = next(error for error in bench.errors() if "in quotes" in error)
    assert first.startswith("starloom.yaml:11:")
    assert first.endswith(f"Write it in quotes: {quoted}")


@pytest.mark.quick
def test_comments_are_not_traps(bench):
    bench.model(HEAD + "      - calculations:  #todo #later\n          X: Net + 1  # per #3\n")
    assert bench.errors() == []


def test_all_errors_come_at_once_with_line_and_nearest_name(bench):
    bench.model("""
        nmae: Shop
        sources:
          s: {type: csv, path: .}
          other: {type: cvs}
        pipelines:
          A:
            source: s
            table: t.csv
            key: id
            steps:
              - calculatons:
                  X: Nett + 1
                  Y: "#Nope#"
                drop: cod
          B: {from: AA}
          C: {source: s, table: t.csv, key: idd}
          D: {source: s, table: t.csv, materialize: tabel}
          E: {source: s, table: t.csv, types: {id: int}}
    """)
    errors = bench.errors()
    for line, hint in [
        (1, "'name'"), (4, "'csv'"), (11, "'calculations'"), (14, "'code'"), (15, "'A'"),
        (16, "'id'"), (17, "'table'"), (18, "'integer'"),
    ]:  # fmt: skip
        assert any(e.startswith(f"starloom.yaml:{line}:") and f"mean {hint}" in e for e in errors)
    assert any("no column 'Nett'. Did you mean 'Net'?" in error for error in errors)
    assert any("no parameter 'Nope'" in error for error in errors)


def test_scalars_keep_their_spelling(bench):
    bench.model("""
        parameters: {Code: 0041, Version: 1.10, Country: NO, Plain: 41}
        sources: {s: {type: csv}}
        pipelines:
          T:
            source: s
            table: t.csv
            steps:
              - calculations:
                  {c: "#Code#", v: "#Version#::text", n: "#Country#", same: "code = #Plain#"}
                filter: {column: code, value: 0041}
    """)
    bench.run()
    assert bench.rows("T", "id, c, v, n, same") == [(1, "0041", "1.10", "NO", False)]


def test_variables_come_from_the_environment_then_dotenv_then_the_default(bench, monkeypatch):
    bench.write(".env", "FIRST=from file\nSECOND='a: [b'\n")
    monkeypatch.setenv("FIRST", "from environment")
    parameters = {"A": "${FIRST}", "B": "${SECOND}", "C": "${THIRD:-plain}", "D": "$${FIRST}"}
    steps = {"calculations": {name: f"#{name}#" for name in parameters}}
    pipelines = {"T": {"sql": "select 1 as one", "steps": steps}}
    bench.model(parameters=parameters, pipelines=pipelines)
    bench.run()
    assert bench.rows() == [(1, "from environment", "a: [b", "plain", "${FIRST}")]


@pytest.mark.quick
@pytest.mark.parametrize("line", ["REGION: north", 'REGION="north', "set REGION=north"])
def test_a_malformed_line_of_the_env_file_is_not_passed_over(bench, line):
    bench.write(".env", f"# Settings\r\nexport A=1\r\n\r\n{line}\r\n")
    bench.table({"type": "csv", "path": "${REGION:-south}"}, "t.csv")
    assert bench.errors() == [".env:4: This line is not NAME=value. Is a quote left open?"]


@pytest.mark.quick
def test_an_unset_variable_is_named(bench):
    bench.table({"type": "csv", "path": "${STARLOOM_UNSET}"}, "t.csv")
    assert "STARLOOM_UNSET is not set" in bench.fail("model")


def test_variables_stay_unresolved_in_messages_and_in_the_warehouse(bench, monkeypatch):
    monkeypatch.setenv("SALT", "pepper-4711")
    steps = {"calculations": {"h": "length(code || #Salt#)"}}
    pipeline = {"source": "s", "table": "t.csv", "steps": steps, "materialize": "view"}
    sources = {"s": {"type": "csv"}}
    bench.model(parameters={"Salt": "${SALT}"}, sources=sources, pipelines={"T": pipeline})
    bench.run()
    assert bench.rows("T", "h") == [(13,), (15,)]
    assert b"pepper" not in (bench.folder / "starloom.duckdb").read_bytes()
    bench.table({"type": "csv", "path": "${SALT}/in"}, "t.csv")
    message = bench.fail("source")
    assert "${SALT}/in" in message
    assert "pepper" not in message


def test_an_environment_overrides_warehouse_sources_and_parameters(bench):
    bench.write("prod/t.csv", "id\n7\n")
    bench.model("""
        parameters: {Rate: 1}
        sources: {s: {type: csv}}
        environments:
          prod: {warehouse: {path: prod.duckdb}, sources: {s: {path: prod}}, parameters: {Rate: 3}}
          other: {sources: {s: {path: "${STARLOOM_UNSET}"}}}
        pipelines:
          T: {source: s, table: t.csv, steps: {calculations: {x: "id * #Rate#"}}}
    """)
    assert bench.cli("run", STARLOOM_ENV="prod").returncode == 0
    assert not (bench.folder / "starloom.duckdb").exists()
    answer = bench.cli("query", "select x from warehouse.T", "--env", "prod", "--format", "csv")
    assert answer.stdout == "x\n21\n"
    assert "Did you mean 'prod'?" in bench.cli("validate", "--env", "prd").stderr


def test_pipeline_files_add_pipelines_and_have_their_own_lines(bench):
    bench.model(HEAD)
    bench.write("pipelines/a.yaml", "U: {from: T}\n")
    bench.write("pipelines/b.yaml", "pipelines:\n  V: {from: U}\n")
    bench.run()
    assert len(bench.rows("V")) == 2
    bench.write("pipelines/c.yaml", "W: {from: Q}\nu: {from: T}\n")
    errors = bench.errors()
    assert errors[0].startswith("pipelines/c.yaml:1: W: There is no pipeline 'Q'")
    assert (
        errors[1]
        == "pipelines/c.yaml:2: The pipeline 'u' is already defined at pipelines/a.yaml:1."
    )


@pytest.mark.quick
@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (b"name: a\nname: b\n", ":2: The key 'name' is given twice"),
        (b"name: a\n\tversion: 1\n", ":2: YAML does not allow tabs"),
        (b"version: 1\nname: Caf\xe9\n", ":2: The file is not UTF-8"),
        (b"- a\n", "must be a mapping"),
        (b"", "has no pipelines"),
        (b"version: 2\n", "`version` cannot be '2'"),
        (b"name: a\n---\nname: b\n", ":3: A second YAML document"),
        (b"a: &a [*a]\n", "which are the limits"),
        (b"timezone: Europe/Berln\n", "Did you mean 'Europe/Berlin'"),
        (b"pipelines: {A: {sql: select 1}, a: {sql: select 2}}\n", "'a' is given twice"),
        (b"pipelines: {A: }\n", "must be a mapping"),
        (b"pipelines: [A]\n", "must be a mapping"),
        (b"sources: {s: {type: csv, null_values: [NULL]}}\n", 'in quotes: "NULL"'),
        (b"sources: {s: {path: x}}\n", "needs a `type`"),
        (b"sources:\n  s: {type: csv, path: ${HOME}/x}\n", 'in quotes: "${HOME}/x"'),
    ],
)
def test_a_broken_file_is_explained(bench, text, complaint):
    bench.write("starloom.yaml", text)
    assert complaint in "\n".join(bench.errors())


@pytest.mark.quick
def test_an_alias_bomb_is_refused(bench):
    levels = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 10)}]" for n in range(1, 12)]
    bench.model("l0: &l0 [x]\n" + "\n".join(levels))
    assert "starloom.yaml:7: " in bench.errors()[0]
    assert "which are the limits" in bench.errors()[0]


@pytest.mark.quick
def test_an_alias_within_itself_is_refused(bench):
    bench.model("name: Shop\nloop: &loop [*loop, *loop]")
    assert "which are the limits" in bench.errors()[0]


def test_anchors_merges_bom_and_crlf(bench):
    text = (
        HEAD + "      - &double {calculations: {Net: Net * 2}}\n      - {<<: *double, drop: code}\n"
    )
    bench.write("starloom.yaml", ("\ufeff" + text.replace("\n", "\r\n")).encode())
    bench.run()
    assert bench.rows() == [(1, 40), (2, 80)]


@pytest.mark.quick
def test_a_circle_shows_its_path_and_the_cure(bench):
    bench.model("""
        sources: {s: {type: csv}}
        pipelines:
          A:
            source: s
            table: t.csv
            relationships: {B: {match: id}}
            steps: {lookups: {x: B.Net}}
          B: {from: C}
          C: {sql: select * from $A}
          D: {from: A}
    """)
    (error,) = bench.errors()
    assert "A → B → C → A" in error
    assert "the lookup 'x' of step 1" in error
    assert "new pipeline" in error


@pytest.mark.quick
def test_validate_writes_nothing_and_warns_of_a_source_that_it_cannot_read(bench):
    bench.table({"type": "csv"}, "absent.csv", key="id")
    before = sorted(bench.folder.iterdir())
    (warning,) = bench.project.validate()
    assert warning.severity == "warning"
    assert "went unchecked" in warning.message
    assert sorted(bench.folder.iterdir()) == before


def test_validate_uses_stored_columns_but_notices_a_new_one(bench):
    bench.table({"type": "csv"}, "t.csv")
    bench.run()
    (bench.folder / "t.csv").unlink()
    bench.table({"type": "csv"}, "t.csv", steps={"drop": "cod"})
    assert "Did you mean 'code'?" in bench.errors()[0]
    bench.write("t.csv", "id,Net,code,cod\n1,2,3,4\n")
    assert bench.errors() == []
