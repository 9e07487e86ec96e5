"""Cuts the table out of one sheet, as batches of cells."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, count, dropwhile, islice, zip_longest
from typing import Any

import pyarrow as pa

from starloom import DataError
from starloom.batches import batch_of, cells, limits, plain_text
from starloom.files import TOP_ROWS, Header, find_header, lay_out
from starloom_excel.areas import Area
from starloom_excel.book import Grid, Row, put
from starloom_excel.columns import column_of, plain
from starloom_excel.declared import DeclaredTypes
from starloom_excel.opening import translating_errors
from starloom_excel.options import ExcelOptions

_BATCH_CELLS = 250_000


class SheetTable:
    def __init__(
        self,
        sheet: str,
        grid: Grid,
        area: Area,
        options: ExcelOptions,
        warn: Callable[[str], None],
        declared: DeclaredTypes,
    ) -> None:
        self._declared = declared
        self._sheet, self._grid, self._area, self._options = sheet, grid, area, options
        self._warn: Callable[[str], None] = lambda message: warn(f"sheet {sheet}: {message}")
        self.header = self._find_header()
        if options.range is None and (margin := self._margin()):
            self._area = replace(area, left=area.left + margin)
            self.header = self._find_header()
        if self.header.doubt:
            raise DataError(self.header.doubt)

    def batches(self) -> Iterator[pa.RecordBatch]:
        return lay_out(self._batches(), self.header, self._options, self._warn)

    def _rows(self) -> Iterator[Row]:
        """Yield the rows of the area that are not empty."""
        top, bottom = self._area.top, self._area.bottom
        start, stop = self._area.left - 1, self._area.right
        with translating_errors():
            for number, values in self._grid.rows():
                if number > bottom:
                    return
                if start or len(values) > stop:
                    values = values[start:stop]
                if number >= top and (any(values) or values.count("") < len(values)):
                    yield number, values

    def _find_header(self) -> Header:
        options, area = self._options, self._area
        if area.labels is not None:
            named = options.model_copy(update={"header": [area.top - 1]})
            return find_header([(area.top - 1, area.labels)], named)
        given = options.header if isinstance(options.header, list) else []
        if given and given[0] < area.top:
            raise DataError(
                f"`header` names row {given[0]}, but `range` starts at row {area.top}. Row "
                "numbers are the sheet's own."
            )
        top = list(islice(self._rows(), TOP_ROWS + max(given, default=0)))
        width = max((_extent(values) for _, values in top), default=0)
        texts = [(number, _texts(values, width)) for number, values in top]
        return find_header(texts, options)

    def _margin(self) -> int:
        """Count the columns on the left that are empty from the header down."""
        given = self._options.header
        first = given[0] if isinstance(given, list) else self.header.last_row
        margin = len(self.header.names)
        for number, values in self._rows():
            if number >= first:
                margin = next((n for n, value in enumerate(values[:margin]) if value != ""), margin)
            if not margin:
                break
        return margin if margin < len(self.header.names) else 0

    def _batches(self) -> Iterator[pa.RecordBatch]:
        last_row = self.header.last_row
        numbers, chunk = list[int](), list[list[Any]]()
        width = named = len(self.header.names)
        for number, values in self._unmerged(dropwhile(lambda r: r[0] <= last_row, self._rows())):
            if len(values) > named:
                values = values[: max(named, _extent(values))]
                limits.check_columns(width := max(width, len(values)))
            if len(chunk) * width >= _BATCH_CELLS:
                yield self._batch(numbers, chunk)
                numbers, chunk, width = [], [], max(named, len(values))
            numbers.append(number)
            chunk.append(values)
        yield self._batch(numbers, chunk)

    def _batch(self, numbers: list[int], rows: list[list[Any]]) -> pa.RecordBatch:
        names = list(self.header.names)
        columns = list(zip_longest(*rows, fillvalue=""))
        columns += [("",) * len(rows)] * (len(names) - len(columns))
        taken = set(map(str.lower, names))
        for position in range(len(names) + 1, len(columns) + 1):
            spellings = chain([f"column_{position}"], (f"column_{position}_{n}" for n in count(2)))
            names.append(next(name for name in spellings if name not in taken))
        arrays = dict(
            zip(names, map(column_of, map(self._declared.values, names, columns)), strict=True)
        )
        return batch_of(arrays, rows=numbers, sheet=self._sheet)

    def _unmerged(self, rows: Iterator[Row]) -> Iterator[Row]:
        area, choice = self._area, self._options.merged_cells
        first = max(area.top, self.header.last_row + 1)
        merged = [
            each
            for each in self._grid.merged or []
            if first <= each.top <= area.bottom and area.left <= each.left <= area.right
        ]
        if choice in ("fill", True):
            if self._grid.merged is None:
                raise DataError("Merged cells cannot be told in this format. Use `fill_down`.")
            return _filled(rows, merged, area)
        if choice is None and (tall := [each for each in merged if each.bottom > each.top]):
            columns = [replace(each, right=each.left) for each in tall]
            return _filled(rows, columns, area, self._refuse_number)
        return rows

    def _refuse_number(self, merged: Area, value: Any) -> None:
        if type(value) in (int, float):
            raise DataError(
                f"sheet {self._sheet}: The number {plain([value])[0]} is merged over rows "
                f"{merged.top} to {merged.bottom}. Set `merged_cells: first` to count it once, as "
                "suits an amount, or `merged_cells: fill` to repeat it, as suits a year."
            )


def _filled(
    rows: Iterable[Row],
    merged: list[Area],
    area: Area,
    check: Callable[[Area, Any], None] = lambda merged, value: None,
) -> Iterator[Row]:
    starting: dict[int, list[Area]] = {}
    for each in merged:
        starting.setdefault(each.top, []).append(each)
    covering: list[tuple[Area, Any]] = []
    for number, values in rows:
        covering = [(each, value) for each, value in covering if each.bottom >= number]
        for each, value in covering:
            check(each, value)
        for each in starting.get(number, []):
            covering += [(each, value) for value in values[each.left - area.left :][:1]]
        for each, value in covering:
            for column in range(each.left, min(each.right, area.right) + 1):
                put(values, column - area.left + 1, value)
        yield number, values


def _extent(values: list[Any]) -> int:
    """Count the cells up to the last one that holds more than spaces."""
    extent = len(values)
    while extent and isinstance(last := values[extent - 1], str) and not last.strip():
        extent -= 1
    return extent


def _texts(values: list[Any], width: int) -> list[str | None]:
    texts: list[str | None] = plain_text(cells(plain(values[:width]))).to_pylist()
    return texts + [None] * (width - len(texts))
