"""A marker is planted in every option of every plugin, and all that is written is searched."""

import json
import sys

import pytest
from hypothesis import given, settings, strategies as st

import starloom
from starloom.plugin.registry import Registry
from starloom_studio.export import write_site
from starloom_studio.studio import Studio

from support.bench import Bench
from support.http import Reply, Server
from support.leaks import places_with

pytestmark = pytest.mark.extended

KINDS = ("source", "step", "warehouse", "section", "semantic target")
TYPES = [
    (kind, offer.name, offer.offered)
    for kind in KINDS
    for offer in Registry().offers(kind)
    if kind != "step" or issubclass(offer.offered, starloom.ExternalLookup)
]
# These take whatever the user gives them, so no plugin of ours may declare them harmless.
FREE_FORM = {
    "api_key", "auth", "body", "command", "config", "connect_args", "headers", "params", "password",
    "session_properties", "smtp", "storage_options", "webhook",
}  # fmt: skip
ECHO = "import sys; sys.exit(str(sys.argv) + open(sys.argv[sys.argv.index('--config') + 1]).read())"
ONE_ROW = {"sql": "SELECT 'a' AS text", "measures": {"Rows": "count(*)"}}
NO_ROWS = {"sql": "SELECT 'a' AS text WHERE false"}


def options_of(form):
    return [field.alias or name for name, field in form.model_fields.items()]


def environment_with(kind, type_, options):
    """An environment that is not chosen is stored, and nothing in it is checked or called."""
    own = {"type": type_} | options
    return {
        "source": {"sources": {"s": own}},
        "warehouse": {"warehouse": own},
        "semantic target": {"semantic": [own]},
        "section": {type_: options},
    }[kind]


@settings(max_examples=3)
@given(st.text("abcXYZ019-_.~%+", min_size=1, max_size=12))
def test_no_option_stores_it(tmp_path_factory, tail):
    """A harmless option has it as an address does; any other has it in every shape."""
    bench, environments = Bench(tmp_path_factory.mktemp("model")), {}
    for kind, type_, form in (each for each in TYPES if each[0] != "step"):
        marker = f"LEAK{tail}"
        address = f"https://{marker}:{marker}@service.example/a?appid={marker}&{marker}"
        shapes = [address, marker, [marker], {"a": [{"b": marker}]}, f"--a {marker} ${{B}}"]
        for number, shape in enumerate(shapes):
            own = [each for each in options_of(form) if each in FREE_FORM or shape == address]
            options = {each: ["tap", shape] if each == "command" else shape for each in own}
            options["undeclared"] = marker if type_ != "schedules" else address
            environments[f"{kind} {type_} {number}"] = environment_with(kind, type_, options)
    bench.model(sources={"s": {"type": "csv"}}, pipelines={"T": ONE_ROW}, environments=environments)
    bench.run()
    assert "service.example" in bench.query("FROM _starloom.state")[0][0]
    assert "LEAK" not in repr(starloom.load(bench.folder).diff())
    assert places_with(bench.folder, "LEAK") == []


def needed(type_, url):
    return {
        "calendar": {"first": "2025-01-01", "last": "2025-01-02"},
        "odata": {"url": url},
        "rest": {"url": url},
        "singer": {"command": [sys.executable, "-c", ECHO]},
        "sql": {"url": "sqlite:///none.db"},
    }.get(type_, {})


def planted(option, url):
    """In a shape that the option takes, so that it gets as far as it can."""
    return {
        "auth": {"type": "basic", "user": "LEAK-user", "password": "LEAK-password"},
        "command": [sys.executable, "-c", ECHO, "--token", "LEAK-argument"],
        "password": "LEAK-password",
        "path": f"{url}/t?appid=LEAK-path",
    }.get(option, {"X-Own": f"LEAK-{option}"})


@pytest.fixture
def echo():
    """It refuses each request, and quotes it."""
    with Server() as server:
        for path in ("/t", "/$metadata", "/"):
            server.on(path, lambda request: Reply(str(request), status=400))
        server.on("/api/v1/lineage", {})
        yield server


@pytest.mark.parametrize(
    ("type_", "form"), [each[1:] for each in TYPES if each[0] == "source"], ids=lambda e: str(e)[:9]
)
def test_no_source_lets_it_out(tmp_path, echo, type_, form):
    bench, own = Bench(tmp_path), {*options_of(form)} & {*FREE_FORM, "path"}
    source = {"type": type_, "retries": 0} | needed(type_, f"{echo.url}?appid=LEAK-url")
    source |= {each: planted(each, echo.url) for each in own}
    table = "t" if "path" in own or type_ == "calendar" else "t?code=LEAK-table"
    pipelines = {"T": {"source": "s", "table": table}}
    bench.model(sources={"s": source}, pipelines=pipelines, openlineage={"url": echo.url})
    said = [bench.project.run(), bench.project.validate(), bench.project.structure()]
    assert "LEAK" not in repr(said)
    assert places_with(tmp_path, "LEAK") == []
    assert_no_event_has_it(echo)


def test_no_service_export_or_page_lets_it_out(tmp_path, echo):
    bench, pipelines = Bench(tmp_path), {"Facts": ONE_ROW, "In": NO_ROWS}
    for _, type_, _ in (each for each in TYPES if each[0] == "step"):
        step = {"type": type_, "column": "text", "endpoint": echo.url, "api_key": "LEAK-key"}
        asked = {"model": "m", "question": "Why?", "parameters": {"user": "LEAK-parameter"}}
        step |= asked if type_ == "openai" else {"provider": "azure"}
        pipelines[type_] = {"from": "In", "steps": step}
    echo.on("/rows", [{"id": 1}])
    source = {"type": "rest", "url": f"{echo.url}?appid=LEAK-url", "body": {"pin": "LEAK-body"}}
    bench.model(
        sources={"s": source},
        pipelines=pipelines | {"Rows": {"source": "s", "table": "rows?code=LEAK-table"}},
        semantic=[{"type": type_} for kind, type_, _ in TYPES if kind == "semantic target"],
        openlineage={"url": echo.url, "api_key": "LEAK-lineage"},
    )
    bench.run()
    write_site(Studio(tmp_path, None), tmp_path / "site")
    assert places_with(tmp_path / "site", "rows?code=***") == ["static/model.js"]
    assert places_with(tmp_path, "LEAK") == []
    assert_no_event_has_it(echo)


def assert_no_event_has_it(server):
    events = [each.json for each in server.requests if each.path == "/api/v1/lineage"]
    assert events
    assert "LEAK" not in json.dumps(events)
