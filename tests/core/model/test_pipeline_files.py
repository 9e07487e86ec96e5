"""Pipelines in the files below `pipelines/`."""

import os

import pytest

import starloom

pytestmark = pytest.mark.extended


def one(name):
    return f"{name}: {{sql: SELECT 1 AS n}}\n"


@pytest.fixture
def model(bench):
    bench.model(pipelines={"A": {"sql": "SELECT 1 AS n"}})
    return bench


@pytest.mark.quick
def test_a_file_that_moves_to_a_subfolder_is_still_read(model):
    file = model.write("pipelines/b.yaml", one("B"))
    model.run()
    (model.folder / "pipelines/sales").mkdir()
    file.rename(model.folder / "pipelines/sales/b.yaml")
    assert "Everything is up to date" in model.cli("run").stderr
    assert (model.rows("B"), bool(model.project.diff())) == ([(1,)], False)


@pytest.mark.quick
def test_which_files_are_read(model):
    read = {"B": "a/b/c/d.yml", "C": "C.YAML", "D": "old.yaml/d.Yml", "E": "[x] y/e.yaml"}
    left = {"F": ".old/f.yaml", "G": "a/.g.yaml", "H": "a/h.yaml.bak", "I": "a/i.yxml"}
    texts = {f"pipelines/{file}": one(name) for name, file in (read | left).items()}
    assert sorted(starloom.load(model.folder, files=texts).pipelines()) == ["A", *read]
    for file, text in texts.items():
        model.write(file, text)
    assert sorted(model.project.pipelines()) == ["A", *read]


@pytest.mark.quick
def test_an_error_names_the_file_with_its_folder(model):
    model.write("pipelines/x/b.yaml", one("B"))
    model.write("pipelines/y/b.yaml", one("b"))
    assert model.errors() == [
        "pipelines/y/b.yaml:1: The pipeline 'b' is already defined at pipelines/x/b.yaml:1."
    ]


@pytest.mark.quick
@pytest.mark.posix
def test_links_are_followed_and_each_file_is_read_once(model):
    model.write("shared/b.yaml", one("B"))
    model.write("pipelines/sales/c.yaml", one("C"))
    links = {
        "linked": "../shared",
        "again": "sales",
        "c.yaml": "sales/c.yaml",
        "sales/loop": "..",
        "sales/model": "../..",
        "sales/above": "../../..",
    }
    for link, target in links.items():
        (model.folder / "pipelines" / link).symlink_to(target)
    assert starloom.pipeline_files(model.folder) == [
        "pipelines/linked/b.yaml",
        "pipelines/sales/c.yaml",
    ]
    assert sorted(model.run().pipelines) == ["A", "B", "C"]


@pytest.mark.posix
@pytest.mark.parametrize("link", ["pipelines", "pipelines/sales", "pipelines/sales/b.yaml"])
@pytest.mark.parametrize("is_loop", [False, True])
def test_a_link_that_leads_nowhere_stops_the_run(model, link, is_loop):
    model.write("pipelines/sales/b.yaml", one("B"))
    model.run()
    (path := model.folder / link).rename(model.folder / "away")
    path.symlink_to(path if is_loop else "unmounted")
    assert f"Cannot read {link}, which may hold pipelines" in model.fail("model")
    assert model.project.version()
    model.run(published=True)


@pytest.mark.parametrize("mode", [0o000, 0o400])
@pytest.mark.parametrize("folder", ["pipelines", "pipelines/sales"])
def test_a_folder_that_cannot_be_read_stops_the_run(model, folder, mode):
    model.write("pipelines/sales/b.yaml", one("B"))
    model.run()
    project = model.project
    project.validate()
    version = project.version()
    (model.folder / folder).chmod(mode)
    try:
        if os.access(model.folder / folder, os.X_OK):
            pytest.skip("permissions do not hold for this user")
        assert f"Cannot read {folder}" in model.fail("model")
        assert project.version() != version
    finally:
        (model.folder / folder).chmod(0o700)


@pytest.mark.quick
def test_the_version_follows_files_in_subfolders(model):
    project, file = model.project, model.write("pipelines/x/b.yaml", one("B"))
    versions = [project.version()]
    for change in (
        lambda: model.write("pipelines/x/y/c.yaml", one("C")),
        lambda: model.write("pipelines/x/y/c.yaml", one("Longer")),
        file.unlink,
    ):
        change()
        versions.append(project.version())
    assert len(set(versions)) == 4


@pytest.mark.quick
def test_the_file_of_a_unified_layer_is_not_taken_for_pipelines(bench):
    bench.write("pipelines/layers/n.yaml", "columns: {n: integer}\n")
    bench.model(
        unified_layers={"N": "./pipelines/layers/n.yaml"},
        pipelines={"A": {"sql": "SELECT 1 AS n"}},
    )
    assert list(bench.run().pipelines) == ["A"]
