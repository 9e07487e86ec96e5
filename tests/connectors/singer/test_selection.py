"""Which of a stream's fields the tap is asked for."""

import json

import pytest

from support.apis import ids
from support.singer import COMMAND, calls, record, state

pytestmark = pytest.mark.extended

SOURCE = {"type": "singer", "command": COMMAND}
TEXT = {"type": ["string", "null"]}
PROPERTIES = {
    **dict.fromkeys(["id", "seen", "tenant", "name", "name_given", "notes", "blob"], TEXT),
    "to": {"type": "object", "properties": {"zip": TEXT, "phone": TEXT}},
}
OFF = {"selected-by-default": False}
METADATA = {
    "": {"table-key-properties": ["id"], "valid-replication-keys": ["seen"]},
    "id": OFF,
    "tenant": OFF | {"inclusion": "automatic"},
    "name": {"selected-by-default": True},
    "notes": OFF,
    "blob": {"inclusion": "unsupported", "selected-by-default": True},
    "to.phone": OFF,
}
ROW = {name: name for name in PROPERTIES} | {"id": "a", "to": {"zip": "zip", "phone": "phone"}}
ALWAYS = {"id", "seen", "tenant"}


@pytest.fixture
def offer(script):
    """A tap that sends every field, whatever is selected."""

    def write(rows=(ROW,), **changes):
        notes = [
            {
                "breadcrumb": [s for name in path.split(".") if name for s in ("properties", name)],
                "metadata": each,
            }
            for path, each in (METADATA | changes).items()
        ]
        stream = {"stream": "rows", "schema": {"properties": PROPERTIES}}
        catalog = json.dumps({"streams": [stream | {"metadata": notes}]})
        records = (record(**row) for row in rows)
        script(stream | {"type": "SCHEMA"}, *records, state(at=1), catalog=catalog)

    write()
    return write


def selected(bench):
    notes = calls(bench)[-1]["files"]["catalog"]["streams"][0]["metadata"]
    return {".".join(n["breadcrumb"][1::2]) for n in notes if n["metadata"].get("selected")} - {""}


@pytest.mark.quick
def test_without_columns_the_tap_s_defaults_hold(bench, offer):
    bench.table(SOURCE, "rows")
    bench.run()
    assert selected(bench) == ALWAYS | {"name", "name_given", "to"}
    assert list(bench.types()) == ["id", "seen", "tenant", "name", "name_given", "to_zip"]


@pytest.mark.parametrize(
    ("pipeline", "asked", "row"),
    [
        ({"columns": ["NOTES"]}, {"notes"}, ("notes",)),
        ({"columns": ["name_given"]}, {"name_given"}, ("name_given",)),
        ({"columns": ["to_phone"]}, {"to", "to.phone"}, ("phone",)),
        ({"columns": ["to"], "types": {"to": "json"}}, {"to"}, ('{"zip":"zip"}',)),
        ({"columns": ["id"], "where": "notes = 'notes'"}, {"notes"}, ("a",)),
        ({"columns": ["Memo"], "aliases": {"Memo": "notes"}}, {"notes"}, ("notes",)),
    ],
)
def test_columns_select_what_they_need(bench, offer, pipeline, asked, row):
    bench.table(SOURCE, "rows", **pipeline)
    bench.run()
    assert selected(bench) == ALWAYS | asked
    assert bench.rows() == [row]


def test_a_field_that_is_off_by_default_is_never_taken_for_null(bench, offer):
    bench.table(SOURCE, "rows", where="notes is null")
    for rows in ([], [ROW]):
        offer(rows)
        assert "It is read only if `columns` lists it" in bench.fail("model")
    bench.table(SOURCE, "rows", columns=["id", "blob"])
    assert "no column 'blob'" in bench.fail("model")
    bench.table(SOURCE, "rows", types={"notes": "text"})
    bench.run()
    assert bench.rows(columns="notes") == [("notes",)]


def test_a_loaded_field_stays_selected_when_the_tap_changes_its_default(bench, offer):
    bench.table(SOURCE, "rows", load="incremental")
    bench.run()
    offer(name=OFF)
    bench.run()
    assert bench.rows(columns="name") == [("name",)]
    assert "notes" not in selected(bench)


@pytest.mark.quick
def test_a_state_from_when_all_fields_were_selected_goes_on_with_all(bench, offer, tap):
    bookmarks = {"at": 0}
    for _ in range(2):
        ids(tap(), state=bookmarks)
        assert {"notes", "to.phone"} <= selected(bench)


@pytest.mark.parametrize("other", [["properties", "name"], "name"], ids=["breadcrumb", "name"])
def test_fields_that_exclude_each_other_are_never_selected_together(bench, offer, other):
    offer(name_given={"fieldExclusions": [other]})
    for columns in ({}, {"columns": ["name", "name_given"]}):
        bench.table(SOURCE, "rows", **columns)
        assert "cannot send 'name' together with 'name_given'" in bench.fail("source")
    assert all("--discover" in call["arguments"] for call in calls(bench))
    bench.table(SOURCE, "rows", columns=["id", "name"])
    bench.run()
    assert selected(bench) == ALWAYS | {"name"}


def test_a_default_gives_way_to_a_field_that_is_always_sent(bench, offer):
    offer(name={"fieldExclusions": [["properties", "tenant"]]})
    bench.table(SOURCE, "rows")
    bench.run()
    assert selected(bench) == ALWAYS | {"name_given", "to"}


def test_refresh_does_not_take_a_field_that_is_off_by_default_for_vanished(bench, offer):
    bench.table(SOURCE, "rows", columns=["id", "notes", "name"])
    bench.run()
    found = json.loads(bench.cli("refresh", "--json").stdout)
    assert "name_given" in str(found)
    assert "vanished" not in str(found)
