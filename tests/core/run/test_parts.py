"""A source with parts that is no source of files, as a third party would write it."""

from types import SimpleNamespace

import pyarrow as pa
import pytest

import starloom
from starloom import Part, PartMove, PartOrder

pytestmark = pytest.mark.extended


@pytest.fixture
def shelf(bench):
    """Part → its rows' amounts by id. `shelf.reads` has the names of the parts that were read."""
    shelf = SimpleNamespace(parts={}, reads=[])

    class Plain(starloom.Source):
        type = "plain"
        timeout: int = 5
        region: str = "north"

        def tables(self):
            return ["t"]

        def parts(self, table, clock):
            return [Part(name, str(rows)) for name, rows in shelf.parts.items()]

        def read(self, request):
            shelf.reads.append(request.part.name)
            rows = shelf.parts[request.part.name]
            yield pa.record_batch({"Id": list(rows), "Amount": list(rows.values())})

    class Unsure(PartOrder):
        is_decided = False

        def decides(self, earlier, later):
            return False

        def advice(self, one, other):
            return f"Date {one} and {other}."

    class Own(Plain):
        type = "own"
        operational_options = ("region",)

        def order_parts(self, names, rule):
            return Unsure(names)

        def selection_in_part(self, table):
            return ""

        def find_move(self, stored, present):
            return PartMove(f"{stored.table}/", f"{present.table}/")

    bench.plugins = [SimpleNamespace(starloom_sources=starloom.hookimpl(lambda: [Plain, Own]))]
    return shelf


def load(bench, source, table="t", **pipeline):
    bench.table(source, table, key="Id", load="incremental", **pipeline)


@pytest.mark.quick
def test_the_part_whose_name_sorts_last_wins_whenever_it_arrived(bench, shelf):
    load(bench, {"type": "plain"})
    shelf.parts = {"part-10": {1: 10}}
    bench.run()
    shelf.parts |= {"part-9": {1: 9, 2: 9}, "other": {2: 0, 3: 0}}
    bench.run()
    assert bench.rows(columns="Id, Amount") == [(1, 10), (2, 9), (3, 0)]
    assert shelf.reads == ["part-10", "part-9", "other"]


@pytest.mark.quick
def test_a_rule_for_the_order_is_refused_where_the_source_would_ignore_it(bench, shelf):
    load(bench, {"type": "plain"}, file_order="day_first")
    shelf.parts = {"a": {1: 1}, "b": {1: 2}}
    assert "does not take `file_order`" in bench.fail("model")


def test_a_source_may_leave_the_order_open(bench, shelf):
    load(bench, {"type": "own"})
    shelf.parts = {"a": {1: 1}, "b": {1: 2}}
    assert "Date a and b." in bench.fail("data")


@pytest.mark.parametrize(
    ("kind", "edit", "reads"),
    [("plain", {"timeout": 9}, 1), ("plain", {"region": "x"}, 2), ("own", {"region": "x"}, 1)],
)
def test_an_edit_of_an_operational_option_reloads_nothing(bench, shelf, kind, edit, reads):
    shelf.parts = {"a": {1: 1}}
    for options in ({}, edit):
        load(bench, {"type": kind, **options})
        bench.run()
    assert len(shelf.reads) == reads


@pytest.mark.quick
@pytest.mark.parametrize(("kind", "reads"), [("plain", 2), ("own", 1)])
def test_a_part_is_read_once_for_each_selection(bench, shelf, kind, reads):
    shelf.parts = {"a": {1: 1}}
    bench.table({"type": kind}, ["t", "u"])
    bench.run()
    assert len(bench.rows()) == reads


@pytest.mark.parametrize(("kind", "rows"), [("plain", [(1, 5), (2, 2)]), ("own", [(1, 5)])])
def test_a_part_replaces_its_stored_rows_only_if_the_source_says_that_it_moved(
    bench, shelf, kind, rows
):
    shelf.parts = {"t/a": {1: 1, 2: 2}}
    load(bench, {"type": kind})
    bench.run()
    shelf.parts = {"u/a": {1: 5}}
    load(bench, {"type": kind}, "u")
    bench.run(allow_shrink=True)
    assert bench.rows(columns="Id, Amount") == rows
