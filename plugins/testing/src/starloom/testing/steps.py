"""The conformance suites for steps and calculations."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import pyarrow as pa
import pytest

from starloom import Calculation, PluginType, StarloomError, Step, TrialResult
from starloom.testing.models import Given
from starloom.testing.quoting import ENDING, with_quoted_names
from starloom.testing.running import NUMBER, RESULT, Row, Rows, StepRun, numbered
from starloom.testing.secrets import assert_no_leak, collecting_errors, with_wrong_secrets
from starloom.testing.suite import TypeSuite

_FLOAT_DIGITS = 12
_OR_WHOLE = 'or else declare `reach = "whole"`.'


class _RowsSuite(TypeSuite):
    rows: ClassVar[Rows]
    """A few input rows that differ, some with NULLs: dicts of Python values, or an Arrow table."""
    key: ClassVar[str | Sequence[str]] = ()
    """Their key. Without one, the suite takes each row twice, and numbers them."""
    pipelines: ClassVar[Mapping[str, Rows]] = {}
    """The rows of any other pipelines that it reads."""

    def _step(self, options: Given) -> Given:
        return options

    def _trial(self, options: Given) -> StepRun:
        trial = StepRun.of(self._step(options), self.rows, self.key, self.pipelines)
        if trial.key:
            return trial
        return replace(trial, rows=numbered(pa.concat_tables([trial.rows] * 2)), key=(NUMBER,))

    def _built(self, options: Given, folder: Path) -> PluginType:
        return self._trial(options).model(folder).steps(RESULT)[0]

    def test_the_order_of_rows_does_not_matter(self, options: Given) -> None:
        """It gives the same for the rows in reverse, its key holds, and it names what it uses."""
        trial = self._trial(options)
        backwards = replace(trial, rows=trial.rows[::-1])
        with _running(trial) as first, _running(backwards) as second:
            assert _counted(first.rows) == _counted(second.rows), (
                "The result depends on the order in which rows are stored, or on chance. Order by "
                f"`context.ordering`, which breaks ties. {_difference(first.rows, second.rows)}"
            )

    def test_it_works_on_no_rows(self, options: Given) -> None:
        """An empty input is no error."""
        trial = self._trial(options)
        with _running(replace(trial, rows=trial.rows[:0]), "It must work on no rows too."):
            pass

    def test_its_reach_is_true(self, options: Given, tmp_path: Path) -> None:
        """With reach `row`, each row alone gives its part of the whole result, under its key."""
        trial, reach = self._trial(options), getattr(self._built(options, tmp_path), "reach", None)
        assert reach in ("row", "whole"), f"`reach` is 'row' or 'whole', not {reach!r}."
        if reach == "whole":
            return
        with _running(trial) as whole:
            if whole.reads_all_rows:  # The core has seen a window itself, and will not patch.
                return
            assert not whole.rebuild_reason, (
                f"It claims reach 'row', but {whole.rebuild_reason}. Return an `Output` whose key "
                f"has all of `rows.key`, {_OR_WHOLE}"
            )
            patched: list[Row] = []
            for key in trial.rows.select(trial.key).to_pylist():
                patched += (rows := whole.patch(key))
                carried = {tuple(row[name] for name in whole.input_key) for row in rows}
                assert carried <= {tuple(key.values())}, (
                    f"It claims reach 'row', but the row with the key {key} gives {rows}. Leave "
                    f"the values of the key as they are, {_OR_WHOLE}"
                )
            assert _counted(patched) == _counted(whole.rows), (
                "It claims reach 'row', but rows give something else alone than together, so a run "
                f"that follows a change would be wrong. Read only the row itself, {_OR_WHOLE} "
                + _difference(patched, whole.rows)
            )

    def test_its_partitions_are_true(self, options: Given) -> None:
        """With `partition_by`, each partition alone gives its part of the whole result."""
        trial = self._trial(options)
        with _running(trial) as whole:
            columns, expected = whole.partition_by, whole.rows
        if not columns:
            return
        positions = defaultdict(list)
        for position, row in enumerate(trial.rows.select(columns).to_pylist()):
            positions[tuple(row.values())].append(position)
        assert len(positions) > 1, f"Give it rows that differ in {', '.join(columns)}."
        parts: list[Row] = []
        for values, own in positions.items():
            with _running(replace(trial, rows=trial.rows.take(own))) as alone:
                parts += alone.rows
                found = {tuple(row[name] for name in columns) for row in alone.rows}
            assert found <= {values}, (
                f"It claims partitions by {columns}, but the rows of {values} give {found}. Leave "
                "those columns as they are, or remove `partition_by`."
            )
        assert _counted(parts) == _counted(expected), (
            f"It claims partitions by {columns}, but they give something else alone than together, "
            f"so a run that follows a change would be wrong. {_difference(parts, expected)}"
        )

    def test_names_may_hold_quotes(self, options: Given, tmp_path: Path) -> None:
        """Columns with quotes in their names give the same result."""
        trial = self._trial(options)
        quoted = with_quoted_names(trial, trial.model(tmp_path).steps(RESULT)[0])
        hint = (
            f"A name that ends in {ENDING!r} breaks it. Do not paste names into SQL text: pass "
            "`column.ref()` to `sql.template`, and name results with `sql.named`."
        )
        with _running(trial) as plain, _running(quoted, hint) as odd:
            assert _counted(odd.rows) == _counted(plain.rows), hint

    def test_secrets_stay_secret(
        self, options: Given, tmp_path: Path, caplog: pytest.LogCaptureFixture
    ) -> None:
        """No secret, right or wrong, is in its SQL, rows, messages, log or stored files."""
        if not (secrets := self._secrets(options, tmp_path)):
            return
        errors: list[str] = []
        for given in (options, with_wrong_secrets(options, secrets)):
            places: dict[str, Iterable[object]] = {}
            with collecting_errors(errors), self._trial(given).run() as outcome:
                places = _traces(outcome)
            assert_no_leak(secrets, places | {"an error": errors, "the log": [caplog.text]})


class StepSuite(_RowsSuite):
    """Tests a step. Subclass it as `Test...`, with `rows` and a fixture `options`."""


class CalculationSuite(_RowsSuite):
    """Tests a calculation. Subclass it as `Test...`, with `rows` and a fixture `options`."""

    def _step(self, options: Given) -> Given:
        return {"calculations": {RESULT: options}}

    def _built(self, options: Given, folder: Path) -> PluginType:
        step = super()._built(options, folder)
        assert isinstance(step, Step)
        calculation = step.calculations[RESULT]
        assert isinstance(calculation, Calculation)
        return calculation


@contextmanager
def _running(trial: StepRun, hint: str = "") -> Iterator[TrialResult]:
    try:
        with trial.run() as outcome:
            yield outcome
    except StarloomError as error:
        if error.at[-1:] == ("key",) or "set a new `key`" in error.message:
            hint = "Give the `Output` a key that identifies each of its rows, or none."
        raise AssertionError(f"{hint}\n{error}".strip()) from None


def _traces(outcome: TrialResult) -> dict[str, Iterable[object]]:
    return {
        "the SQL, which the warehouse may log or keep as a view": outcome.sql(),
        "the rows": outcome.rows,
        "a warning": outcome.messages(),
        "what is stored between runs": outcome.stored(),
    }


def _counted(rows: list[Row]) -> Counter[str]:
    """Count equal rows. Floats are rounded, because their sums depend on the order of the rows."""

    def plain(value: object) -> object:
        if isinstance(value, float):
            return float(f"{value:.{_FLOAT_DIGITS}g}")
        return value.replace(ENDING, "") if isinstance(value, str) else value

    return Counter(str({plain(name): plain(row[name]) for name in row}) for row in rows)


def _difference(one: list[Row], other: list[Row]) -> str:
    sides = _counted(one) - _counted(other), _counted(other) - _counted(one)
    first, second = (next(iter(side), "no such row") for side in sides)
    return f"One way it gives {first}, and the other {second}."
