"""Writing a target's files, with a target of the test's own."""

import pyarrow.parquet as pq
import pytest

import starloom
from starloom import EnvironmentFailure, ModelError

from support.reports import small_model

pytestmark = pytest.mark.extended


class Listing(starloom.SemanticTarget):
    type = "listing"
    heading: str = "Measure"

    def export(self, model, folder):
        files = {f"measures/{name}.txt": f"{self.heading} {name}" for name in model.measures}
        return starloom.Export(
            files | {"rows.parquet": model.tables["T"]}, {"notes.txt": "Yours."}, ["No colours."]
        )


class Plugin:
    @starloom.hookimpl
    def starloom_semantic_targets(self):
        return [Listing]


def model(bench, measures=("A", "B"), rows="2,5;1,7", **top):
    bench.plugins[:] = [Plugin()]
    table = {"rows": f"id,n;{rows}", "key": "id", "measures": dict.fromkeys(measures, "sum(n)")}
    return small_model(bench, {"T": table}, **top)


def files(folder):
    found = (p for p in folder.rglob("*") if p.is_file() and p.parent.name != ".starloom")
    return {p.relative_to(folder).as_posix(): p.stat().st_mtime_ns for p in found}


@pytest.mark.quick
def test_a_run_writes_only_what_changed_and_keeps_peoples_files(bench):
    entry, out = {"type": "listing", "path": "bi", "backup": True}, bench.folder / "bi"
    result = model(bench, semantic=entry).run()
    assert [each.message for each in result.warnings] == ["No colours."]
    assert pq.read_table(out / "rows.parquet").to_pydict() == {"id": [1, 2], "n": [7, 5]}
    bench.write("bi/notes.txt", "Edited.")
    bench.write("bi/measures/own.txt", "Own.")
    before = files(out)
    result = bench.run()
    assert (result.exports[0].written, result.warnings, files(out)) == ([], [], before)
    assert not (bench.folder / "bi.backup").exists()

    (done,) = model(bench, "AC", semantic=entry).run().exports
    assert (done.written, done.removed) == (["measures/C.txt"], ["measures/B.txt"])
    kept = {name: time for name, time in before.items() if name != "measures/B.txt"}
    assert kept.items() < files(out).items()
    assert files(bench.folder / "bi.backup").keys() == before.keys() - {"measures/own.txt"}

    assert model(bench, "AC", "1,8", semantic=entry).run().exports[0].written == ["rows.parquet"]
    assert pq.read_table(bench.folder / "bi.backup/rows.parquet").num_rows == 2
    assert bench.run(full=True).exports[0].written == []


@pytest.mark.duckdb
def test_a_new_warehouse_is_not_taken_for_the_old(bench):
    model(bench, semantic={"type": "listing"}).run()
    (bench.folder / "starloom.duckdb").unlink()
    model(bench, rows="1,9", semantic={"type": "listing"}).run()
    assert pq.read_table(bench.folder / "out/listing/rows.parquet")["n"].to_pylist() == [9]


def test_files_follow_the_commit(bench):
    model(bench, semantic={"type": "listing"}).run(dry_run=True)
    model(bench, rows="1,1;1,2", semantic={"type": "listing"}).fail("data")
    assert not (bench.folder / "out").exists()
    bench.write("out", "In the way.")
    result = model(bench, semantic={"type": "listing"}).project.run()
    assert (result.status, result.exit_code) == ("partial", 1)
    assert "Cannot write" in result.errors[0].message
    assert len(bench.rows()) == 2


def test_nothing_is_replaced_unless_all_can_be(bench):
    model(bench, "A").run()
    bench.project.export("listing", out := bench.folder / "x")
    bench.write("x/measures/B.txt", "Mine.")
    before = files(out)
    model(bench, "AB", "1,1").run()
    with pytest.raises(EnvironmentFailure, match="Starloom did not write it"):
        bench.project.export("listing", out, options={"heading": "Other"})
    assert files(out) == before


def test_export_takes_the_models_entry_and_further_options(bench):
    model(bench, semantic={"type": "listing", "path": "bi", "heading": "One"}).run()
    assert bench.project.export("Listing").written == []
    bench.project.export("listing", options={"heading": "Two"})
    assert (bench.folder / "bi/measures/A.txt").read_text() == "Two A"
    with pytest.raises(ModelError, match="Did you mean 'heading'"):
        bench.project.export("listing", options={"headin": "Two"})
    with pytest.raises(ModelError, match="Did you mean 'listing'"):
        bench.project.export("listin")


def test_an_export_needs_the_views_that_it_names(bench):
    model(bench).run()
    text = (bench.folder / "starloom.yaml").read_text()
    bench.write("starloom.yaml", text.replace("sum(n)", "sum(2 * n)"))
    with pytest.raises(ModelError, match="Run the model first"):
        bench.project.export("listing")


def test_a_target_that_cannot_enforce_a_role_refuses_before_anything_is_published(bench):
    roles = {"R": {"rows": {"T": "id = 1"}}}
    model(bench, semantic={"type": "listing"}, roles=roles)
    assert "cannot enforce the role 'R'" in bench.errors()[0]
    assert "cannot enforce the role 'R'" in bench.fail("model")
    model(bench, semantic={"type": "listing", "without_roles": True}, roles=roles).run()


def test_a_name_cannot_lead_out_of_the_folder(bench):
    model(bench, ["../../x"]).run()
    with pytest.raises(EnvironmentFailure, match="would be outside"):
        bench.project.export("listing")
