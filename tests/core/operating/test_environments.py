"""An environment writes nowhere that another does, unless the model says so there."""

import json
import shutil
import unicodedata

import pyarrow.parquet as pq
import pytest

import starloom
from starloom import ModelError

from support.bench import Bench

pytestmark = [pytest.mark.duckdb, pytest.mark.extended]

DEV = {"warehouse": {"path": "dev.duckdb"}, "parameters": {"N": 2}}
POWER_BI = {"type": "tabular", "path": "out/powerbi"}


def model(bench, environments, **top):
    """The table T has one row, with the parameter N."""
    table = {"sql": "SELECT 1 AS id, #N# AS n", "key": "id", "measures": {"Total": "sum(n)"}}
    top = {"name": "M", "parameters": {"N": 1}, "pipelines": {"T": table}} | top
    bench.model(**top, environments=environments)


def run(bench, env, **options):
    result = starloom.load(bench.folder, env=env).run(**options)
    assert result.status == "ok", result.errors
    return result


def refusal(bench, env, **options):
    before = bench.stored_bytes()
    (error,) = starloom.load(bench.folder, env=env).run(**options).errors
    assert (error.category, bench.stored_bytes()) == ("model", before)
    return error.message


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in found}


def exported(folder):
    (file,) = folder.glob("data/*.parquet")
    return pq.read_table(file)["n"].to_pylist()


@pytest.mark.parametrize("path", ["out/powerbi", None, "out", "../bi", "ABSOLUTE"])
def test_an_inherited_export_goes_to_a_place_of_its_own(tmp_path, path):
    bench = Bench(tmp_path / "model")
    path = str(tmp_path / "share") if path == "ABSOLUTE" else path
    model(bench, {"dev": DEV}, semantic=[{"type": "tabular", "path": path, "backup": True}])
    usual = bench.folder / run(bench, None).exports[0].folder
    before = files(tmp_path)
    run(bench, "dev", params={"N": 3})
    result = run(bench, "dev")
    own = bench.folder / result.exports[0].folder
    assert (exported(usual), exported(own), result.warnings) == ([1], [2], [])
    assert exported(own.with_name(f"{own.name}.backup")) == [3]
    assert starloom.load(bench.folder, env="DEV").export("tabular").folder == str(own)
    changed = {path for path, _ in files(tmp_path).items() - before.items()}
    private = bench.folder / ".starloom/environments/dev"
    assert all(p.is_relative_to(private) or p.name.startswith("dev.duckdb") for p in changed)


@pytest.mark.quick
def test_its_export_does_not_point_at_production_s_data(bench):
    model(bench, {"dev": DEV}, semantic=POWER_BI | {"data_folder": "P:/production/data"})
    for env, points_there in [(None, True), ("dev", False)]:
        text = (bench.folder / run(bench, env).exports[0].folder / "M.bim").read_text()
        assert ("P:/production/data" in text) == points_there


def test_an_environment_says_where_it_exports(bench):
    environments = {
        "prod": DEV | {"semantic": POWER_BI},
        "quiet": {"warehouse": {"path": "q.duckdb"}, "semantic": []},
        "vague": {"warehouse": {"path": "v.duckdb"}, "semantic": {"type": "tabular"}},
    }
    model(bench, environments, semantic=[POWER_BI, {"type": "cube"}])
    run(bench, None)
    assert len(run(bench, "prod").exports) == 1
    assert run(bench, "quiet").exports == []
    assert ".starloom" in run(bench, "vague").exports[0].folder
    assert exported(bench.folder / "out/powerbi") == [2]


def test_the_export_command_leaves_another_s_folder_alone(bench):
    model(bench, {"dev": DEV})
    run(bench, None), run(bench, "dev")
    assert bench.cli("export", "tabular").returncode == 0
    before = files(bench.folder / "out")
    assert ".starloom" in bench.cli("export", "tabular", STARLOOM_ENV="dev").stderr
    for there in (["--to", "out/tabular"], ["--option", "path=out/tabular"]):
        refused = bench.cli("export", "tabular", "--env", "dev", *there)
        assert (refused.returncode, "`environments.dev.semantic`" in refused.stderr) == (2, True)
    assert files(bench.folder / "out") == before
    for _ in range(2):
        starloom.load(bench.folder, env="dev").export("tabular", bench.folder / "mine")
    with pytest.raises(ModelError, match="holds the export of the environment 'dev'"):
        bench.project.export("tabular", bench.folder / "mine")


def test_production_as_an_environment_hears_that_its_old_export_is_left_behind(bench):
    model(bench, {"prod": DEV | {"semantic": POWER_BI}})
    run(bench, "prod")
    listing = bench.folder / "out/powerbi/.starloom/tabular.json"
    listing.write_text(json.dumps({"format": 1, "files": json.loads(listing.read_text())["files"]}))
    model(bench, {"prod": DEV}, semantic=POWER_BI)
    (warning,) = run(bench, "prod").warnings
    assert "give that `path` in `environments.prod.semantic`" in warning.message
    model(bench, {"prod": DEV | {"semantic": POWER_BI}, "dev": {}}, semantic=POWER_BI)
    assert run(bench, "prod").warnings == run(bench, "dev").warnings == []


@pytest.mark.parametrize(
    "warehouse", [None, {}, {"threads": 1}, {"type": "duckdb"}, {"path": None}], ids=str
)
def test_an_environment_that_names_no_warehouse_does_not_get_another_s(bench, warehouse):
    model(bench, {"dev": DEV | {"warehouse": warehouse}})
    run(bench, None)
    for options in ({}, {"offline": True}, {"published": True}, {"dry_run": True}):
        assert "Give 'dev' a `warehouse` with its own `path`" in refusal(bench, "dev", **options)
    assert starloom.load(bench.folder, env="dev").publish().exit_code == 2


@pytest.mark.quick
def test_an_only_environment_keeps_the_model_s_warehouse_to_itself(bench):
    model(
        bench, {"Prod": {"parameters": {"N": 2}}, "dev": {}}, warehouse={"path": "starloom.duckdb"}
    )
    assert run(bench, "prod").warnings == run(bench, "PROD").warnings == []
    assert "Add --env 'PROD'" in refusal(bench, None)
    assert "holds the data of the environment 'PROD'" in refusal(bench, "dev")
    assert bench.rows("T", "n") == [(2,)]


def test_a_warehouse_is_handed_over_and_back(bench):
    named = {"path": "starloom.duckdb"}
    model(bench, {"prod": DEV | {"warehouse": named}})
    run(bench, None)
    (warning,) = run(bench, "prod").warnings
    assert "now passes to the environment 'prod'" in warning.message
    assert "name it with `path` in `warehouse`" in refusal(bench, None)
    model(bench, {"prod": DEV}, warehouse=named)
    run(bench, None)
    assert bench.rows("T", "n") == [(1,)]


def test_a_copy_of_production_can_be_an_environment_s_own(bench):
    model(bench, {"dev": DEV})
    run(bench, None)
    shutil.copy(bench.folder / "starloom.duckdb", bench.folder / "dev.duckdb")
    assert [len(run(bench, "dev").warnings) for _ in range(2)] == [1, 0]


@pytest.mark.server
def test_on_a_server_a_prefix_names_a_warehouse(tmp_path, new_warehouse):
    bench = Bench(tmp_path, new_warehouse("postgres"))
    lazy, dev = ({"warehouse": each} for each in ({"work_mem": "8MB"}, {"schema_prefix": "dev_"}))
    model(bench, {"lazy": DEV | lazy, "dev": DEV | dev})
    run(bench, None), run(bench, "dev")
    assert "its own `url` or `schema_prefix`" in refusal(bench, "lazy")
    assert bench.rows("T", "n") == [(1,)]


def test_history_commands_keep_to_their_environment(bench):
    kept = {"sql": "SELECT 1 AS id, #N# AS n", "key": "id", "steps": {"type": "history"}}
    model(bench, {"dev": DEV, "lazy": {}}, pipelines={"T": kept, "U": kept})
    run(bench, None), run(bench, "dev")
    assert bench.cli("history", "backup", "T", "--to", "b").returncode == 0
    before = bench.stored_bytes()
    for command, said in [
        ("backup U --to b --env dev", "holds a backup of runs without --env"),
        ("clear T --confirm T --env lazy", "Give 'lazy' a `warehouse`"),
        ("restore --from b --confirm T --env lazy", "Give 'lazy' a `warehouse`"),
    ]:
        assert said in bench.cli("history", *command.split()).stderr
    assert (bench.stored_bytes(), len(files(bench.folder / "b"))) == (before, 1)
    (bench.folder / "starloom.duckdb").unlink()
    assert bench.cli("history", "restore", "--from", "b", "--env", "lazy").returncode == 0
    assert run(bench, "lazy").warnings == []


def test_no_two_environments_share_a_run_log(bench):
    odd = ["..", ".", "a", "a.", "a ", "a/b", "a%2Fb", "../runs", "nul", "com1.x", "é"]
    odd += ["é" * 200, "é" * 201]
    model(bench, {name: {} for name in odd})
    homes = [starloom.load(bench.folder, env=name).runs().folder.parent.resolve() for name in odd]
    assert {home.parent for home in homes} == {bench.folder.resolve() / ".starloom/environments"}
    as_on_windows = {home.name.lower().rstrip(". ") for home in homes}
    assert len(as_on_windows - {"nul", "com1.x"}) == len(odd)
    assert run(bench, odd[-1]).id == 1
    respelled = starloom.load(bench.folder, env=unicodedata.normalize("NFD", odd[-1].upper()))
    assert respelled.run().id == 2


def test_an_environment_overrides_the_sections_that_write(bench):
    top = {
        "owners": "all@example.com",
        "scripts": {"Note": {"sql": "CREATE TABLE noted AS SELECT 1"}},
        "schedules": {"a": {"every": "1 day"}, "b": {"every": "2 days"}},
        "alerts": {"webhook": "http://127.0.0.1:1/usual-hook"},
    }
    dev = {
        "owners": "me@example.com",
        "scripts": {"Note": None},
        "schedules": {"a": {"timeout": "5m"}, "b": None},
        "alerts": {"webhook": "http://127.0.0.1:1/dev-hook"},
    }
    model(bench, {"dev": DEV | dev, "mute": {"alerts": None}}, **top)
    run(bench, None), run(bench, "dev")
    project = starloom.load(bench.folder, env="dev", published=True)
    about = project.about()
    schedules = {n: (s.every, s.timeout) for n, s in about.sections["schedules"].by_name.items()}
    assert (about.owners, schedules) == (("me@example.com",), {"a": ("1 day", "5m")})
    assert about.sections["alerts"].webhook.get_secret_value().endswith("dev-hook")
    assert project.query("FROM duckdb_tables() WHERE table_name = 'noted'").num_rows == 0
    assert "alerts" not in starloom.load(bench.folder, env="mute").about().sections
    stored = [text for path, (text, _) in files(bench.folder).items() if path.suffix != ".yaml"]
    stored += [
        str(each.query("FROM _starloom.state").to_pylist()).encode()
        for each in (project, bench.project)
    ]
    assert not any(b"-hook" in text for text in stored)


@pytest.mark.quick
def test_a_mistake_in_an_override_is_found_with_its_line(bench):
    bench.model("""
        pipelines: {T: {sql: SELECT 1 AS n}}
        environments:
          dev:
            semantic: {type: tabulr}
            schedules: {a: {every: often}}
            pipelines: {}
    """)
    assert [each.line for each in starloom.load(bench.folder, env="dev").validate()] == [4, 5, 6]
