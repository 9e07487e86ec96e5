"""The conformance suite for sources. A read of the whole table gives the right answers."""

from __future__ import annotations

import json
from collections import Counter
from pathlib import Path
from typing import ClassVar

import pytest

from starloom import DataType, Source, StarloomError, Test, TestOperator, names
from starloom.testing.filters import bounds, filters, passes, shown
from starloom.testing.models import Given
from starloom.testing.secrets import assert_no_leak, collecting_errors, with_wrong_secrets
from starloom.testing.source_table import SourceTable, columns_of, first_missing, rows_of
from starloom.testing.suite import TypeSuite

_ABSENT = "no_such_name"


class SourceSuite(TypeSuite):
    """Tests a source. Subclass it as `Test...`, with `table` and a fixture `options`.

    Relative paths start from pytest's `tmp_path`.
    """

    table: ClassVar[str]
    """A table of a few rows that differ, some with NULLs."""
    empty_table: ClassVar[str | None] = None
    """A table with no rows, if the source can have one."""
    cursor: ClassVar[str | None] = None
    """The column of `table` to test a pushed-down cursor on. It should have a tie and a NULL."""

    def change(self, folder: Path) -> None:
        """Override this to change a value in `table`, if the source has its own `parts`."""
        pytest.skip("Override `change`, to test that a part's version follows its content.")

    def _built(self, options: Given, folder: Path) -> Source:
        return SourceTable(options, self.table, folder).source

    @pytest.fixture(name="tried")
    def _tried(self, options: Given, tmp_path: Path) -> SourceTable:
        return SourceTable(options, self.table, tmp_path)

    def test_it_reads_the_same_rows_each_time(self, tried: SourceTable) -> None:
        """The table is listed and loads, reads agree, `limit` is met, and `state` is JSON."""
        listed, rows = tried.source.tables(), tried.rows
        assert not listed or self.table in listed, (
            f"`tables` must list '{self.table}', as `read` takes it. It has {names.listed(listed)}."
        )
        assert len(rows) > 1, f"The suite needs several rows in '{self.table}'."
        assert tried.types, "No column was loaded."
        again = rows_of(tried.batches())
        assert not (row := first_missing(rows, again) or first_missing(again, rows)), (
            f"Only one of two reads has the row {row}. Start each read afresh, and keep bookmarks "
            "in `request.state`."
        )
        assert len(rows_of(tried.batches(limit=2))) >= 2, (
            "A read with `limit` 2 gave fewer rows. It may give more, but never less."
        )
        try:
            json.dumps(tried.states)
        except TypeError as error:
            raise AssertionError(f"Keep only JSON values in `request.state`. {error}.") from None

    def test_describe_agrees_with_read(self, tried: SourceTable) -> None:
        """The columns that `describe` gives are those that are read, in the same types."""
        described = tried.source.describe(self.table).columns
        said, read = {each.name for each in described}, set(tried.columns)
        assert not said or (read <= said and (tried.source.sparse or read == said)), (
            f"`describe` and `read` must give the same columns, but only one has "
            f"{names.listed(sorted(said ^ read))}."
        )
        for column in (each for each in described if each.name in read):
            loaded = tried.types[column.name]
            assert column.type is None or _holds(column.type, loaded), (
                f"`describe` says that '{column.name}' is {column.type}, but it loads as {loaded}. "
                "Correct the description, or yield an Arrow array of that type."
            )

    def test_declared_keys_hold(self, tried: SourceTable) -> None:
        """The key neither repeats nor is NULL, and foreign keys name what is there."""
        info = tried.source.describe(self.table)
        counts = Counter(tuple(row.get(name) for name in info.key) for row in tried.rows)
        faults = [values for values, count in counts.items() if count > 1 or None in values]
        assert not (info.key and faults), (
            f"The key {names.listed(info.key)} repeats or is NULL: {faults[0]}. Let `describe` "
            "give a key that identifies each row, or none."
        )
        for each in info.foreign_keys:
            is_sound = {*each.columns} <= {*tried.columns} and each.table in tried.source.tables()
            assert is_sound, f"`describe` gives {each}, but the source has no such column or table."

    def test_an_empty_table_is_one_empty_batch(self, options: Given, tmp_path: Path) -> None:
        """It keeps its columns, unless the source is `sparse`."""
        if self.empty_table is None:
            pytest.skip("Set `empty_table`, if the source can have a table with no rows.")
        table = SourceTable(options, self.empty_table, tmp_path)
        assert not table.rows, f"The suite needs '{self.empty_table}' to have no rows."
        assert table.columns or table.source.sparse, (
            "For a table with no rows, yield one empty batch that has its columns. Without them, "
            "the pipelines that read it cannot be built."
        )

    def test_an_unknown_table_is_explained(self, options: Given, tmp_path: Path) -> None:
        """It raises a `StarloomError`, so that the user sees no traceback."""
        hint = "For a table that is not there, raise a `SourceError` or a `ModelError`"
        try:
            SourceTable(options, _ABSENT, tmp_path).batches()
        except StarloomError:
            return
        except Exception as error:
            raise AssertionError(f"{hint}, not {error!r}. `names.resolve` does that.") from error
        raise AssertionError(f"{hint}. A misspelt name must not load.")

    def test_columns_are_pushed_down(self, tried: SourceTable) -> None:
        """A source that pushes down `columns` accepts any letter case, and a name that it lacks."""
        if "columns" not in tried.source.pushes_down:
            return
        column, saves = tried.columns[-1], False
        values = [{column: row.get(column, "")} for row in tried.rows]
        for asked in [(column.swapcase(),), (column.swapcase(), _ABSENT)]:
            found = tried.batches(columns=asked)
            given = [{column: row.get(column, "")} for row in rows_of(found)]
            assert not first_missing(values, given), (
                f"Asked for '{column.swapcase()}', it leaves out values of '{column}'. Match "
                "`request.columns` in any letter case, as `names.find` does."
            )
            saves |= len(columns_of([*filter(len, found)])) < len(tried.columns)
        assert saves, _ignored("columns")

    def test_filters_are_pushed_down(self, tried: SourceTable) -> None:
        """A source that pushes down `filter` loses no row that passes, and skips some that do
        not."""
        if "filter" not in tried.source.pushes_down:
            return
        saves = False
        for each in filters(tried.rows, tried.types):
            found = rows_of(tried.batches(filter=each))
            wanted = (row for row in tried.rows if passes(row, each, tried.types))
            assert not (row := first_missing(wanted, found)), (
                f"With the filter `{shown(each)}` it loses the row {row}. Take a test that the "
                "source cannot apply exactly as true: the core applies the filter again."
            )
            saves |= len(found) < len(tried.rows)
        assert saves, _ignored("filter")

    def test_the_cursor_is_pushed_down(self, tried: SourceTable) -> None:
        """A source that pushes down `cursor` skips only the rows before it, and keeps NULLs."""
        if "cursor" not in tried.source.pushes_down:
            return
        column, rows, types = self.cursor or "", tried.rows, tried.types
        values = bounds(rows, column, types[column]) if column in types else []
        assert len(values) > 1, "Set the suite's `cursor` to a column that has several values."
        operators: list[TestOperator] = [">=", ">"]
        for test in (Test(column, each, (value,)) for value in values for each in operators):
            found = rows_of(tried.batches(cursor=test))
            assert not (row := first_missing((r for r in rows if passes(r, test, types)), found)), (
                f"With the cursor `{shown(test)}` it loses the row {row}. Use the test's own "
                "operator: with >=, rows that tie with the bound are wanted."
            )
            assert not (row := first_missing((r for r in rows if column not in r), found)), (
                f"With the cursor `{shown(test)}` it loses the row {row}. Rows whose cursor is "
                "NULL are wanted on every read."
            )
        assert len(found) < len(rows), _ignored("cursor")

    def test_a_version_follows_the_content(self, options: Given, tmp_path: Path) -> None:
        """A part's version stays while its rows do, and changes when they do."""

        def versions() -> dict[str, tuple[str | None, str]]:
            table = SourceTable(options, self.table, tmp_path)
            parts = table.parts() or []
            return {p.name: (p.version, str(rows_of(table.batches(part=p)))) for p in parts}

        is_ours = type(self._built(options, tmp_path)).parts.__module__.startswith("starloom.")
        before = {} if is_ours else versions()
        if not any(version for version, _ in before.values()):
            return
        assert versions() == before, (
            "A part's version changes though its rows do not, so every run reads it. Make it from "
            "the content, or from the time of the last change."
        )
        self.change(tmp_path)
        after = versions()
        assert after != before, f"The suite needs `change` to change a row of '{self.table}'."
        for name in before.keys() & after.keys():
            version = after[name][0]
            assert after[name] == before[name] or version is None or version != before[name][0], (
                f"The rows of '{name}' changed and its version did not, so a run would keep the "
                "old ones. Make it from the content or the time of the last change, or give None."
            )

    def test_secrets_stay_secret(
        self, options: Given, tmp_path: Path, caplog: pytest.LogCaptureFixture
    ) -> None:
        """No secret, right or wrong, is in its errors, warnings, log, state or parts."""
        if not (secrets := self._secrets(options, tmp_path)):
            return
        wrong = with_wrong_secrets(options, secrets)
        for given, name in [(options, self.table), (options, _ABSENT), (wrong, self.table)]:
            table, errors, parts = SourceTable(given, name, tmp_path), list[str](), []
            with collecting_errors(errors):
                table.source.tables()
                table.source.describe(name)
            with collecting_errors(errors):
                parts = table.parts() or []
                table.batches()
            places = {"an error": errors, "a warning": table.warnings, "the log": [caplog.text]}
            assert_no_leak(secrets, places)
            assert_no_leak(secrets, {"what is stored between runs": [table.states, parts]})


def _holds(described: DataType, loaded: DataType) -> bool:
    """Return whether a loaded type fits the described one.

    Precision and scale are ignored, because a load takes them from the values.
    """
    widens = (loaded.kind, described.kind) in [("integer", "decimal"), ("date", "timestamp")]
    is_number = described.kind == "float" and loaded.is_number
    return loaded.kind in (described.kind, "null") or widens or is_number


def _ignored(what: str) -> str:
    return (
        f"It claims to push down '{what}', but reads as much as without. Apply `request.{what}`, "
        "or take it out of `pushes_down`."
    )
