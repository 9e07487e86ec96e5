"""A third party's stage takes part in `validate` and in every run."""

from types import SimpleNamespace

import pytest

import starloom
from starloom import Guard, sql
from starloom.stages import Delivery, Publication

from support.reports import small_model

pytestmark = pytest.mark.extended


def offering(*stages):
    return SimpleNamespace(__name__="acme", starloom_stages=starloom.hookimpl(lambda: list(stages)))


def sales(bench, rows="id,amount;1,5;2,7", **more):
    return small_model(bench, {"Sale": {"rows": rows, "key": "id"}, **more})


@pytest.fixture
def deliveries(bench):
    """Installs a stage that uses every method, and returns what it saw after each commit."""
    seen = []

    class Audit(starloom.Stage):
        type = "audit"

        def check(self):
            problems = self.model.new_problem_list()
            for name, result in self.model.results.items():
                if not result.key:
                    problems.error("An audit needs a key.", ("pipelines", name))
            return problems.problems

        def guards(self):
            negative = self.model.results["Sale"].select(["id"], sql.template("amount < 0"))
            return [Guard("An amount is negative", negative, at=("pipelines", "Sale"))]

        def before_commit(self, run):
            ((total,),) = run.connection.rows(self._total())
            totals = [*self.state.get("totals", []), total]
            return Publication(views={"Total": self._total()}, state={"totals": totals})

        def after_commit(self, published):
            ((total,),) = published.connection.rows(self._total())
            seen.append((self.state.get("totals"), total, published.version_of(self._total())))
            return Delivery()

        def _total(self):
            total = sql.named(sql.template("CAST(sum(amount) AS BIGINT)"), "total")
            return self.model.results["Sale"].select([total])

    bench.plugins = [offering(Audit)]
    return seen


@pytest.mark.quick
def test_it_publishes_views_and_state_with_the_rows(bench, deliveries):
    sales(bench).run()
    assert bench.query('SELECT total FROM semantic."Total"') == [(12,)]
    bench.run()
    sales(bench, "id,amount;1,5;2,8").run()
    assert [each[:2] for each in deliveries] == [(None, 12), ([12], 12), ([12, 12], 13)]
    first, unchanged, changed = (version for _, _, version in deliveries)
    assert first == unchanged != changed


def test_a_dry_run_leaves_nothing(bench, deliveries):
    sales(bench).run()
    sales(bench, "id,amount;1,5;2,8").run(dry_run=True)
    assert len(deliveries) == 1
    bench.run()
    assert deliveries[1][:2] == ([12], 13)


def test_its_check_and_its_guards_stop_a_run(bench, deliveries):
    sales(bench).run()
    message = sales(bench, "id,amount;1,5;2,-70").fail("data")
    assert "An amount is negative (1 case):\n  id = 2" in message
    sales(bench, Note={"rows": "text;hello"})
    (error,) = bench.errors()
    assert error.startswith("starloom.yaml:")
    assert error.endswith("Note: An audit needs a key.")
    assert bench.fail("model") == error
    assert len(deliveries) == 1


def test_a_run_without_it_stops_while_its_views_exist(bench, deliveries):
    sales(bench).run()
    bench.plugins = []
    assert "the view 'Total', which only the package acme can keep" in bench.fail("environment")


def test_state_outlasts_runs_without_the_stage(bench):
    seen = []

    class Counter(starloom.Stage):
        type = "counter"

        def before_commit(self, run):
            seen.append(self.state.get("runs", 0))
            return Publication(state={"runs": seen[-1] + 1})

    for plugins in ([offering(Counter)], [], [offering(Counter)]):
        bench.plugins = plugins
        sales(bench).run()
    assert seen == [0, 1]


@pytest.mark.quick
def test_a_failure_after_the_commit_keeps_the_rows_and_spares_other_stages(bench):
    seen = []

    class Broken(starloom.Stage):
        type = "broken"

        def after_commit(self, published):
            raise KeyError("oops")

    class Working(starloom.Stage):
        type = "working"

        def after_commit(self, published):
            seen.append(self.model.name)
            return Delivery()

    bench.plugins = [offering(Broken, Working)]
    (error,) = sales(bench).project.run().errors
    assert "KeyError: 'oops'" in error.message
    assert seen == [bench.folder.name]
    assert bench.rows("Sale", "id") == [(1,), (2,)]


@pytest.mark.quick
def test_two_stages_cannot_share_a_view(bench):
    class One(starloom.Stage):
        type = "one"

        def before_commit(self, run):
            return Publication(views={"All": self.model.results["Sale"].select()})

    class Two(One):
        type = "two"

    bench.plugins = [offering(One, Two)]
    assert "Two views would have the name semantic.All." in sales(bench).fail("model")


def test_a_faulty_stage_is_named(bench):
    class Nameless(starloom.Stage):
        pass

    bench.plugins = [offering(Nameless)]
    (warning,) = sales(bench).run().warnings
    assert "The stage Nameless of the plugin acme cannot be used." in warning.message
