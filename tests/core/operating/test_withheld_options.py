"""Only the options that a plugin declares harmless are stored or shown."""

import hashlib
import json
import sys
from types import SimpleNamespace

import pyarrow as pa
import pytest

import starloom
from starloom.model import fingerprints

from support.http import Reply, Server
from support.leaks import places_with

pytestmark = [pytest.mark.duckdb, pytest.mark.extended]
ROWS = [{"id": 1}, {"id": 2}]


@pytest.fixture
def api():
    with Server() as server:
        server.on("/x", ROWS)
        yield server


def rest(bench, api, table="x", query="", pipeline=None, **options):
    source = {"type": "rest", "url": api.url + query, "retries": 0, **options}
    bench.table(source, table, **(pipeline or {}))


@pytest.mark.parametrize(
    "given",
    [
        {"body": {"password": "LEAK-1"}},
        {"body": "user=ann&pin=LEAK-1"},
        {"headers": {"X-Custom": "LEAK-1"}},
        {"query": "?appid=LEAK-1"},
        {"params": {"appid": ["a", "LEAK-1"]}},
        {"table": "x?api_key=LEAK-1"},
        {"table": "x?code=LEAK-1", "pipeline": {"key": "id", "cursor": "id"}},
        {"pipeline": {"options": {"params": {"appid": "LEAK-1"}}}},
        {"code": "a", "children": {"b": {"headers": {"X-Custom": "LEAK-1"}}}},
        {"headers": {"X-Custom": "${UNSET:-LEAK-1}"}},
    ],
    ids=str,
)
def test_a_typed_secret_is_sent_and_not_written(bench, api, given):
    rest(bench, api, **given)
    bench.run()
    assert bench.run(published=True).pipelines["T"].cost != "reload"
    assert "LEAK-1" in str(api.requests[-1])
    api.on("/x", lambda request: Reply(str(request), status=400))
    assert "LEAK" not in bench.fail("source")
    assert "LEAK" not in repr([bench.project.structure(), bench.project.all_steps()])
    assert places_with(bench.folder, "LEAK") == []


@pytest.mark.quick
@pytest.mark.parametrize("as_list", [False, True])
def test_a_taps_arguments_and_settings(bench, as_list):
    config = "open(sys.argv[sys.argv.index('--config') + 1]).read()"
    bench.write("tap.py", f"import sys; sys.exit(str(sys.argv) + {config})")
    command = [sys.executable, "tap.py", "--token", "LEAK-1", "--pin=LEAK-2"]
    tap = {"type": "singer", "command": command if as_list else " ".join(command)}
    sources = {"tap": tap | {"config": {"pwd": "LEAK-3"}}}
    bench.model(sources=sources, pipelines={"A": {"sql": "SELECT 1 AS a"}})
    bench.run()
    bench.model(sources=sources, pipelines={"T": {"source": "tap", "table": "t"}})
    assert "<config.pwd>" in bench.fail("source")
    assert places_with(bench.folder, "LEAK") == []


class Shop(starloom.Source):
    type = "shop"

    pin: int
    login: str
    is_open: bool = True

    def tables(self):
        return ["t"]

    def read(self, request):
        if not self.is_open:
            raise starloom.SourceError(f"{self.login} with {self.pin} is refused.")
        yield pa.record_batch({"n": [len(self.login)]})


class Declared(Shop):
    type = "declared"
    harmless_options = frozenset({"login"})


PLUGIN = SimpleNamespace(starloom_sources=starloom.hookimpl(lambda: [Shop, Declared]))


def shop(bench, **options):
    bench.plugins = [PLUGIN]
    bench.table({"type": "shop", "pin": 918273645, "login": "LEAK-1"} | options, "t")


def test_a_plugin_that_declares_nothing(bench):
    shop(bench)
    bench.run()
    bench.run(published=True)
    shop(bench, is_open=False)
    assert "<login> with <pin> is refused" in bench.fail("source")
    assert places_with(bench.folder, "LEAK") == places_with(bench.folder, "918273645") == []


def test_a_plugin_that_declares_an_option(bench):
    shop(bench, type="declared")
    bench.run()
    shop(bench, type="declared", login="a draft")
    bench.run(published=True)
    assert bench.rows() == [(6,)]
    assert places_with(bench.folder, "918273645") == []


@pytest.mark.parametrize("edit", [{"login": "a draft"}, {"pin": 1}], ids=str)
def test_an_unpublished_edit_never_runs_as_published(bench, edit):
    shop(bench)
    bench.run()
    shop(bench, **edit)
    (option,) = edit
    assert f"at sources.s.{option}. Write it as ${{NAME}}" in bench.fail("model", published=True)
    difference = bench.project.diff()
    assert [each.what for each in difference.settings] == [f"sources.s.{option}"]
    assert [each.cost for each in difference.pipelines] == ["reload"]
    assert "LEAK" not in repr(difference)
    assert starloom.load(bench.folder, plugins=[PLUGIN], published=True).about().timezone == "UTC"
    assert bench.project.unload("T", where="true").status == "ok"
    assert bench.run().pipelines["T"].cost == "reload"


def test_variables_need_no_files_and_a_credential_may_be_renewed(bench, api):
    bench.write(".env", "KEY=LEAK-1\n")
    headers = {"X-Custom": "Bearer ${KEY}", "Accept": "application/json"}
    rest(bench, api, "x?k=${KEY}", "?appid=${KEY}", headers=headers, body={"a": "${KEY}"})
    bench.run()
    bench.model("not: [valid")
    bench.run(published=True)
    assert api.requests[-1].headers["X-Custom"] == "Bearer LEAK-1"
    rest(bench, api, auth={"type": "bearer", "token": "LEAK-2"})
    bench.run()
    rest(bench, api, auth={"type": "bearer", "token": "LEAK-3"})
    assert bench.run(published=True).pipelines["T"].cost != "reload"
    assert api.requests[-1].headers["Authorization"] == "Bearer LEAK-3"
    assert places_with(bench.folder, "LEAK") == []


def test_a_variable_in_a_tables_path(bench, api):
    api.on("/LEAK-1/x", ROWS)
    bench.write(".env", "KEY=LEAK-1\n")
    incremental = {"key": "id", "cursor": "id"}
    rest(bench, api, "${KEY}/x", pipeline=incremental, cursor_param="since")
    bench.run()
    assert places_with(bench.folder, "LEAK") == []
    rest(bench, api, "LEAK-1/x", pipeline=incremental, cursor_param="since")
    bench.run()
    assert api.requests[-1].query == {"since": "2"}


def test_an_environment_that_lacks_its_secret_sends_no_mask(bench, api):
    def model(value):
        own = {"sources": {"s": {"headers": {"X-Custom": value}}}}
        sources = {"s": {"type": "rest", "url": api.url}}
        pipelines = {"T": {"source": "s", "table": "x"}}
        bench.model(sources=sources, pipelines=pipelines, environments={"prod": own})
        return starloom.load(bench.folder, env="prod")

    assert model("LEAK-1").run().status == "ok"
    assert "${NAME}" in model("a draft").run(published=True).errors[0].message
    assert len(api.requests) == 1


def test_a_diff_sends_no_mask(bench, api):
    rest(bench, api, query="?appid=first")
    bench.run()
    rest(bench, api, query="?appid=second")
    assert [each.what for each in bench.project.diff().settings] == ["sources.s.url"]
    assert {each.query["appid"] for each in api.requests} == {"first", "second"}


def test_the_scheduler_says_what_it_lacks(bench, api):
    def model(value):
        sources = {"s": {"type": "rest", "url": api.url, "params": {"appid": value}}}
        pipelines = {"T": {"source": "s", "table": "x"}}
        bench.model(sources=sources, pipelines=pipelines, schedules={"n": {"cron": "0 2 * * *"}})

    model("LEAK-1")
    bench.run()
    assert bench.cli("schedule", "run", "n").returncode == 0
    model("a draft")
    done = bench.cli("schedule", "run", "n")
    assert done.returncode
    assert "sources.s.params.appid. Write it as ${NAME}" in done.stderr
    assert [each.query["appid"] for each in api.requests] == ["LEAK-1"] * 2


def test_what_is_stored_depends_on_a_secret_only_through_scrypt(bench, api, monkeypatch):
    """With scrypt made constant, no quick hash is left by which to test a guess."""

    def stored(pin):
        (bench.folder / ".starloom/private/fingerprints").unlink(missing_ok=True)
        rest(bench, api, f"x?a={pin}", f"?b={pin}", body={"pin": pin})
        bench.run()
        state = json.loads(bench.query("FROM _starloom.state")[0][0])
        return state["published"], state["loaded"]

    assert stored("1111") != stored("2222")
    monkeypatch.setattr(hashlib, "scrypt", lambda *_, dklen, **__: bytes(dklen))
    fingerprints.slow_fingerprint.cache_clear()
    try:
        assert stored("1111") == stored("2222")
    finally:
        fingerprints.slow_fingerprint.cache_clear()


@pytest.mark.parametrize(
    ("column", "operator", "value", "spelling"),
    [
        ("name", "is_any_of", "LEAK-1, LEAK-2", "LEAK"),
        ("amount", "greater_than", "0123456.70", "123456.7"),
        ("amount", "is_any_of", "+0123456,7", "123456"),
        ("at", "less_than", "2031-07-09T10:11", "2031-07-09"),
    ],
)
def test_a_variable_is_hidden_however_sql_spells_it(bench, column, operator, value, spelling):
    bench.write(".env", f'HIDDEN="{value}"\n')
    rows = "SELECT 'a' AS name, 1.25 AS amount, TIMESTAMP '2020-01-01' AS \"at\""
    step = {"filter": {"column": column, "operator": operator, "value": "${HIDDEN}"}}
    bench.model(
        pipelines={"In": {"sql": rows}, "T": {"from": "In", "steps": step, "materialize": "view"}}
    )
    bench.run()
    assert "${HIDDEN}" in bench.project.steps("T")[-1].sql
    assert spelling not in repr(bench.project.steps("T"))
    assert places_with(bench.folder, spelling) == []


def test_a_variable_in_sql_is_stored_only_through_scrypt(bench, monkeypatch):
    """With scrypt giving something else, every fingerprint of such SQL is another."""
    bench.write(".env", "PIN=918273\n")
    bench.write("t.csv", "id\n1\n")
    table = {"source": "s", "table": "t.csv"}
    pipelines = {
        "Where": table | {"where": "id <> ${PIN}"},
        "Parameter": table | {"where": "id <> #Pin#"},
        "Step": table | {"steps": {"filter": "id <> ${PIN}"}},
        "Plain": table,
    }
    bench.model(sources={"s": {"type": "csv"}}, parameters={"Pin": "${PIN}"}, pipelines=pipelines)

    def stored(byte):
        monkeypatch.setattr(fingerprints, "slow_fingerprint", lambda *_: byte * 24)
        (bench.folder / ".starloom/private/fingerprints").unlink(missing_ok=True)
        bench.run()
        state = json.loads(bench.query("FROM _starloom.state")[0][0])
        loaded, built = state["loaded"], state["built"]
        return {
            **{f"{name} load": each["definition"] for name, each in loaded.items()},
            **{f"{name} filter": each["settings"]["filter"] for name, each in loaded.items()},
            **{f"{name} SQL": each["definition"] for name, each in built.items()},
            "Step design": built["Step"]["design"],
        }

    one, two = stored("a"), stored("b")
    assert {name for name in one if one[name] != two[name]} == {
        *("Where load", "Where filter", "Parameter load", "Parameter filter"),
        *("Step SQL", "Step design"),
    }


def test_a_run_makes_no_slow_fingerprint_twice(bench, api, monkeypatch):
    rest(bench, api, "x?a=LEAK-1", "?b=LEAK-2", params={"c": "LEAK-3"})
    bench.run()
    kept = bench.folder / ".starloom/private/fingerprints"
    assert sys.platform == "win32" or kept.stat().st_mode & 0o077 == 0
    with monkeypatch.context() as patch:
        patch.delattr(fingerprints, "slow_fingerprint")
        bench.run()
        bench.run(published=True)
    kept.write_text("damaged")
    assert bench.run(published=True).pipelines["T"].cost != "reload"


@pytest.mark.parametrize("value", ["!LEAK-1", "@LEAK-1", "*LEAK-1", "LEAK-1: x", "#LEAK-1#"])
@pytest.mark.parametrize("end", ["", "? [a]\n: b\n"])
def test_a_secret_that_needs_quotes_is_not_quoted_back(bench, api, value, end):
    bench.model(
        f"sources:\n  s:\n    type: rest\n    url: {api.url}\n    body:\n      pin: {value}\n"
        f"pipelines:\n  T: {{source: s, table: x}}\n{end}"
    )
    message = str(bench.project.run().errors)
    assert "in quotes" in message
    assert "LEAK" not in message + bench.cli("query", "SELECT 1").stderr
    assert places_with(bench.folder, "LEAK") == []


@pytest.mark.parametrize(
    "option",
    [
        "body: {pin:LEAK-1}",
        "body: {pin: abc,LEAK-1}",
        "params: {appid=LEAK-1}",
        "auth: {type: bearer, token:LEAK-1}",
    ],
)
def test_a_secret_that_yaml_takes_for_a_key(bench, api, option):
    def model(own):
        source = f"{{type: rest, url: '{api.url}', {own}}}"
        bench.model(f"sources:\n  s: {source}\npipelines:\n  T: {{source: s, table: x}}\n")

    model(option)
    assert "starloom.yaml:2: YAML reads a part" in str(bench.project.run().errors[0])
    assert places_with(bench.folder, "LEAK") == []
    model("code: a, children: {b}, body: {after: , before: null}")
    bench.run()


@pytest.mark.quick
def test_an_empty_header_is_one_error(bench, api):
    rest(bench, api, headers={"X-Custom": None})
    assert "`X-Custom` must be text, and is empty." in bench.fail("model")


def test_ordinary_words_stay_in_the_cores_own_messages(bench, api):
    api.on("/x", [{"id": 1, "rank": "high"}])
    bench.write("sales-2024.csv", "n\nnone\n")
    params = {"by": "column", "sort": "rank", "year": "2024", "pin": "sunshine"}
    sources = {"s": {"type": "rest", "url": api.url, "params": params}, "f": {"type": "csv"}}

    def message(**pipeline):
        bench.model(sources=sources, pipelines={"T": {"source": "s", "table": "x"} | pipeline})
        return bench.project.run().errors[0].message

    assert "no column 'rnak'. Did you mean 'rank'?" in message(steps={"filter": "rnak = 1"})
    assert "no column 'rnak'. Did you mean 'rank'?" in message(key="rnak")
    assert "'rank'" in message(types={"rank": "integer"})
    assert "sales-2024.csv" in message(source="f", table="sales-2024.csv", types={"n": "integer"})
    api.on("/x", Reply("sunshine is wrong", status=400))
    assert "<pin> is wrong" in message()
    assert places_with(bench.folder, "sunshine") == []


def test_a_published_run_needs_only_the_sources_that_it_reads(bench, api):
    def model(value):
        sources = {name: {"type": "rest", "url": api.url} for name in ("s", "other")}
        sources["other"]["params"] = {"appid": value}
        pipelines = {"T": {"source": "s", "table": "x"}, "U": {"source": "other", "table": "x"}}
        bench.model(sources=sources, pipelines=pipelines | {"After": {"from": "U"}})

    model("LEAK-1")
    bench.run()
    model("a draft")
    api.requests.clear()
    assert bench.run("T", published=True).warnings == []
    for pipelines in ([], ["After"]):
        (error,) = bench.project.run(*pipelines, published=True).errors
        assert "sources.other.params.appid. Write it as ${NAME}" in error.message
    assert [each.query for each in api.requests] == [{}]
