"""Plugins, installed as distributions and given by a program."""

import json
from types import SimpleNamespace

import pyarrow as pa
import pytest

import starloom
from starloom import sql

pytestmark = pytest.mark.extended


def install(bench, name, code):
    """A distribution, as pip would leave it on the path."""
    module = name.replace("-", "_")
    bench.write(f"site/{module}.py", code)
    bench.write(f"site/{module}-1.0.dist-info/METADATA", f"Name: {name}\nVersion: 1.0\n")
    bench.write(f"site/{module}-1.0.dist-info/entry_points.txt", f"[starloom]\nsame = {module}\n")


@pytest.fixture
def cli(bench):
    bench.write("t.csv", "id\n1\n")
    bench.table({"type": "csv"}, "t.csv")
    return lambda *arguments: bench.cli(*arguments, PYTHONPATH=str(bench.folder / "site"))


@pytest.mark.quick
def test_plugins_lists_who_offers_what(cli):
    listing = {
        each["name"]: each["offers"]
        for each in json.loads(cli("plugins", "--json").stdout)["plugins"]
    }
    assert listing["starloom-core"] == {"step": ["basic"]}
    assert listing["starloom-csv"] == {"source": ["csv"]}
    assert listing["starloom-duckdb"] == {"warehouse": ["duckdb"]}


def test_plugins_pads_no_line_when_it_is_piped(cli):
    lines = cli("plugins").stdout.splitlines()
    assert any(line.endswith(" source: csv") for line in lines)
    assert [line for line in lines if line.endswith(" ")] == []


def test_broken_plugins_are_named_and_leave_the_others_working(bench, cli):
    install(bench, "acme-import", "import a_library_that_is_missing")
    install(bench, "acme-typo", "import starloom\n@starloom.hookimpl\ndef starloom_sorces(): pass")
    install(
        bench, "acme-late", "import starloom\n@starloom.hookimpl\ndef starloom_sources(): 1 / 0"
    )
    for finished in (cli("run"), cli("plugins")):
        assert finished.returncode == 0
        assert "acme-import failed to load: ModuleNotFoundError" in finished.stderr
        assert "acme-typo failed to load" in finished.stderr
        assert "acme-late failed to load: ZeroDivisionError" in finished.stderr
    assert bench.rows() == [(1,)]


def test_plugins_shows_faults_and_pads_no_line_for_a_pipe(bench, cli):
    code = """
        import starloom
        class Shout(starloom.Step): pass
        @starloom.hookimpl
        def starloom_steps(): return [Shout]
    """
    install(bench, "acme-shout", code)
    finished = cli("plugins")
    assert "The step Shout of the plugin acme-shout cannot be used. It has no" in finished.stderr
    heading, *lines = finished.stdout.splitlines()
    assert heading.endswith("Offers")
    assert lines[0].split() == ["acme-shout", "1.0"]
    assert [line for line in lines if line.endswith(" ")] == []


def test_a_name_clash_names_both_distributions(bench, cli):
    code = """
        import starloom
        class Other(starloom.Source):
            type = "csv"
        @starloom.hookimpl
        def starloom_sources(): return [Other]
    """
    install(bench, "acme-csv", code)
    finished = cli("run")
    assert finished.returncode == 2
    assert "both acme-csv and starloom-csv" in finished.stderr
    assert "both acme-csv and starloom-csv" in cli("plugins").stderr


def test_a_plugin_adds_a_command(bench, cli):
    code = """
        import starloom
        def say_hello(name: str): print("Hello,", name)
        @starloom.hookimpl
        def starloom_commands(): return [say_hello]
    """
    install(bench, "acme-hello", code)
    assert cli("say-hello", "world").stdout == "Hello, world\n"


def test_an_unknown_type_names_the_extra_that_brings_it(bench, cli):
    bench.write("site/acme_all-1.0.dist-info/METADATA", "Name: acme-all\nVersion: 1.0\n")
    catalog = "[starloom.catalog]\nsource.snowflake = acme_snowflake:cloud\n"
    bench.write("site/acme_all-1.0.dist-info/entry_points.txt", catalog)
    bench.table({"type": "snowflak"}, "t")
    expected = "Did you mean 'snowflake'? Install acme-snowflake, which the extra starloom[cloud]"
    assert expected in cli("validate").stderr


class Numbers(starloom.Source):
    type = "numbers"
    count: int

    def tables(self):
        return ["n"]

    def read(self, request):
        yield pa.record_batch({"n": [12 // n for n in range(self.count, 0, -1)] or [1 // 0]})


class Twice(starloom.Calculation):
    type = "twice"
    column: str

    def build(self, rows, context):
        return sql.template("2 * :value", value=rows.column(self.column).ref())


class Top(starloom.Step):
    type = "top"

    def apply(self, rows, context):
        return starloom.Output(rows.select().order_by(*context.ordering(["n desc"], rows)).limit(2))


class Contacts(starloom.Section):
    type = "contacts"
    team: str


def offering(**hooks):
    return SimpleNamespace(**{name: starloom.hookimpl(hook) for name, hook in hooks.items()})


@pytest.fixture
def extended(bench):
    bench.plugins.append(
        offering(
            starloom_sources=lambda: [Numbers],
            starloom_calculations=lambda: [Twice],
            starloom_steps=lambda: [Top],
            starloom_sections=lambda: [Contacts],
        )
    )

    def model(count=3, **top):
        step = {
            "type": "top",
            "calculations": {"more": "big + 1", "big": {"type": "twice", "column": "N"}},
        }
        pipelines = {"T": {"source": "s", "table": "n", "steps": step}}
        bench.model(sources={"s": {"type": "numbers", "count": count}}, pipelines=pipelines, **top)

    return model


def test_types_of_each_kind_work_through_the_public_names(bench, extended):
    extended(contacts={"team": "Finance"})
    bench.run()
    assert bench.rows() == [(6, 13, 12), (12, 25, 24)]
    extended(contacts={"teem": "Finance"})
    assert "Did you mean 'team'?" in bench.fail("model")


def test_a_fault_in_a_plugin_is_unexpected_and_has_a_traceback(bench, extended):
    extended(count=0)
    message = bench.fail("unexpected")
    assert "Traceback" in message
    assert "ZeroDivisionError" in message


def test_a_listener_that_fails_at_the_end_is_heard_of(bench, extended):
    def fail_at_the_end(event):
        if event.kind == "run_finished":
            raise starloom.EnvironmentFailure("Nobody answered.")

    heard = []
    bench.plugins.append(offering(starloom_on_event=lambda event: fail_at_the_end(event)))
    extended()
    bench.run(on_event=heard.append)
    assert [each.kind for each in heard[-2:]] == ["problem", "run_finished"]
    assert heard[-2].message.endswith("hears no more: Nobody answered.")


def test_listeners_hear_the_run_and_cannot_fail_it(bench, extended):
    heard = []
    bench.plugins.append(offering(starloom_on_event=lambda event: heard.append(event)))
    extended()
    result = bench.run(on_event=lambda event: 1 / 0)
    assert "ZeroDivisionError" in result.warnings[0].message
    assert [(e.kind, e.phase, e.rows) for e in heard if e.kind.endswith("finished")] == [
        ("finished", "load", 3),
        ("finished", "transform", 2),
        ("run_finished", None, None),
    ]
