"""Without this package, the core runs what it can, and names the package for the rest."""

import pytest

from starloom import ModelError
from starloom.cli.app import build_app

from support.distributions import uninstalled
from support.reports import reported, small_model

pytestmark = pytest.mark.extended

PACKAGE = "starloom-reporting"


def shop(bench, measures=None, **top):
    sale = {
        "rows": "id,item,amount;1,a,5;2,a,7",
        "key": "id",
        "relationships": {"Item": reported("item")},
        "measures": measures or {},
    }
    return small_model(bench, {"Item": {"rows": "item;a", "key": "item"}, "Sale": sale}, **top)


@pytest.mark.quick
def test_a_plain_model_runs_and_has_a_structure(bench):
    with uninstalled(PACKAGE):
        assert shop(bench).project.validate() == []
        assert bench.run().warnings == []
        structure = bench.project.structure()
    assert bench.rows("Sale", "amount") == [(5,), (7,)]
    assert (list(structure.pipelines), structure.relationships) == (["Item", "Sale"], ())
    assert [each.to for each in bench.project.structure().relationships] == ["Item"]


@pytest.mark.quick
def test_measures_are_a_warning(bench):
    with uninstalled(PACKAGE):
        (warning,) = shop(bench, {"Sales": "sum(amount)"}).run().warnings
    assert PACKAGE in warning.message
    assert bench.project.report("Sales").to_pylist() == [{"Sales": 12}]


@pytest.mark.parametrize(
    "top", [{"roles": {"Guest": {"hide": "Sale"}}}, {"semantic": {"type": "cube"}}], ids=str
)
def test_roles_and_targets_are_errors(bench, top):
    shop(bench, **top)
    with uninstalled(PACKAGE):
        (error,) = bench.errors()
        assert error.endswith(f"`{next(iter(top))}` needs the package {PACKAGE}. Install it.")
        for options in ({}, {"dry_run": True}):
            assert bench.fail("model", **options) == error
        assert [str(each) for each in bench.project.publish().errors] == [error]


def test_the_published_models_roles_stop_a_run_and_an_unload(bench):
    shop(bench, roles={"Guest": {"hide": "Sale"}}).run()
    shop(bench)
    with uninstalled(PACKAGE):
        assert PACKAGE in bench.fail("model", published=True)
        (error,) = bench.project.unload("Sale", where="id = 1").errors
    assert PACKAGE in error.message
    assert bench.rows("Sale", "id") == [(1,), (2,)]


def test_views_are_never_left_behind(bench):
    shop(bench, {"Double": "sum(amount * 2)"}).run()
    shop(bench)
    with uninstalled(PACKAGE):
        assert f"the view 'Sale', which only the package {PACKAGE}" in bench.fail("environment")
    bench.run()
    assert bench.query("FROM information_schema.tables WHERE table_schema = 'semantic'") == []
    with uninstalled(PACKAGE):
        bench.run()


@pytest.mark.quick
@pytest.mark.parametrize(
    "call",
    [
        lambda project: project.report("Sale.amount"),
        lambda project: project.semantic_model(),
        lambda project: project.export("cube"),
        lambda project: build_app("report"),
        lambda project: build_app("export"),
    ],
)
def test_methods_and_commands_name_the_package(bench, call):
    with uninstalled(PACKAGE), pytest.raises(ModelError, match=f"needs the package {PACKAGE}"):
        call(shop(bench).project)
