"""The rows that only a warehouse of format 1 has are protected like any others."""

import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from formats.make_archive_sample import MODEL
from support.archives import shown, write

pytestmark = pytest.mark.extended


@pytest.fixture
def released(bench):
    """o_2.csv is archived, and the first event is purged."""
    with zipfile.ZipFile(Path(__file__).with_name("archive-1.zip")) as archive:
        archive.extractall(bench.folder)
    return bench


@pytest.mark.parametrize(
    ("edit", "options"),
    [("", {}), ("", {"full": True}), ("types: {No: text}, ", {})],
    ids=["run", "full", "edit"],
)
def test_the_first_run_keeps_them_and_mends_the_order(released, edit, options):
    released.model(MODEL.replace("{source:", "{" + edit + "source:"))
    released.run(**options)
    assert shown(released, pipeline="Orders") == "1,closed 2,open 3,open 4,new 5,late"
    assert shown(released, pipeline="Open") == "2 3"
    assert shown(released, "No", "Events") == "1 2 3"
    write(released, "No,Status", o_9="4,old")
    released.run()
    assert shown(released, pipeline="Open") == "2 3 5"


@pytest.mark.quick
def test_a_cursor_in_the_future_is_set_right(released):
    with closing(sqlite3.connect(released.folder / "shop.db")) as database:
        database.executescript("INSERT INTO events VALUES (4, '2025-01-04')")
    released.run()
    assert shown(released, "No", "Events") == "1 2 3 4"


@pytest.mark.parametrize("name", ["Orders", "Events"])
def test_a_rename(released, name):
    released.model(MODEL.replace(f"{name}: {{", "New: {"))
    assert f"`renamed_from: {name}`" in released.fail("data")
    released.model(MODEL.replace(f"{name}: {{", f"New: {{renamed_from: {name}, "))
    released.run(full=True)
    assert shown(released, "No", "New").startswith("1 2 3")
