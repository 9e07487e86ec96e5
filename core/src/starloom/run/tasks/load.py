"""The tasks that work on a pipeline's staging table."""

from __future__ import annotations

from concurrent.futures import CancelledError
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import date
from typing import ClassVar, NamedTuple, cast

from starloom.errors import DataError, KeyPath, ModelError, SourceError, located
from starloom.plugin.events import Event, Phase
from starloom.run.changes import Changes, staging_log
from starloom.run.context import RunContext, Status
from starloom.run.load.loader import Loader
from starloom.run.load.reaching import splits_of
from starloom.run.load.reading import Reader, Reading
from starloom.run.load.spec import LoadSpec
from starloom.run.plan import PipelineTask, Task
from starloom.run.report import Outcome
from starloom.run.spool import Spool
from starloom.sql.trees import template

_MANY_ROWS = 50_000


class DateRange(NamedTuple):
    first: date
    last: date


class _Prefetched(NamedTuple):
    reader: Reader
    reading: Reading | None
    rows: Spool


@dataclass(frozen=True, kw_only=True)
class Load(PipelineTask):
    """Reads what is new in a source, and merges it into staging."""

    phase: ClassVar[Phase] = "load"

    date_range: DateRange | None = None
    feeds_history: bool = False
    limit: int | None = None
    """If this is set, only so many first rows are read. The outcome's value is the reading."""
    readers: tuple[str, int] | None = None
    """Its source, and how many of that source's tables may be read at once."""

    @property
    def pool(self) -> tuple[str, int] | None:
        return self.readers

    def prefetch(self, ctx: RunContext) -> _Prefetched:
        reader, spool = self._reader(ctx), ctx.resources.enter_context(closing(Spool()))
        return _Prefetched(reader, reader.read(lambda plan: spool.take), spool)

    def run(self, ctx: RunContext) -> Outcome:
        try:
            with located(*self.at):
                loader, reading = self._read(ctx)
        except SourceError as error:
            if ctx.model.pipelines[self.pipeline].on_error != "continue" or self.limit:
                raise
            # Nothing has been changed yet, so the run can go on without starting again.
            ctx.diagnostics.add(error)
            ctx.status |= Status.FAILED | Status.STALE
            return Outcome()
        if ctx.is_clock_ahead and reading and _follows_the_clock(reading):
            ctx.refuse_future_clock()
        outcome = loader.store(reading)
        if (outcome.rows or 0) > _MANY_ROWS:
            import pyarrow as pa

            pa.default_memory_pool().release_unused()  # The warehouse may need the memory now.
        if reading and reading.plan.is_reload:
            outcome = replace(outcome, action="reload", cost="reload", reason=reading.plan.reason)
        elif outcome.rows_written:
            outcome = replace(outcome, action="load", cost="update", reason="its source changed")
        else:
            outcome = replace(outcome, action="load", reason="its source has nothing new")
        return replace(outcome, value=reading) if self.limit else outcome

    def _read(self, ctx: RunContext) -> tuple[Loader, Reading | None]:
        if ctx.prefetched is None:
            loader = Loader(ctx, reader := self._reader(ctx))
            try:
                return loader, reader.read(loader.sink_for)
            except SourceError:
                loader.discard()
                raise
        reader, reading, spool = cast(_Prefetched, ctx.prefetched.result())
        loader = Loader(ctx, reader)
        with closing(spool):
            if reading and reading.extraction:
                spool.replay(loader.sink_for(reading.plan))
        return loader, reading

    def _reader(self, ctx: RunContext) -> Reader:
        def on_progress(rows: int | None, message: str) -> None:
            if ctx.stopping.is_set():
                raise CancelledError
            if rows is not None or message:
                ctx.reporter.emit(Event("progress", self.pipeline, "load", rows, message=message))

        spec = LoadSpec(
            ctx.model,
            self.pipeline,
            ctx.clock,
            ctx.diagnostics,
            date_range=self.date_range and (self.date_range.first, self.date_range.last),
            limit=self.limit,
            feeds_history=self.feeds_history,
            drops_missing=self.options.drop_missing,
            on_wait=lambda message: on_progress(None, message),
            replay=ctx.replay,
        )
        stored = ctx.state.loaded.get(self.pipeline)
        return Reader(spec, stored and replace(stored), self.options.full, on_progress)


@dataclass(frozen=True, kw_only=True)
class ReadDateRange(Task):
    """Its value is the first and the last day of the date pipeline."""

    needed_by: str
    """The first pipeline with a `date_filter`."""

    @property
    def at(self) -> KeyPath:
        return "pipelines", self.needed_by, "date_filter"

    def run(self, ctx: RunContext) -> Outcome:
        name = ctx.model.pipeline_name(ctx.model.settings.dates or "")
        if name not in ctx.state.built:
            raise ModelError(f"'{name}' has never been built. Run that first.")
        dates = ctx.state.built[name].relation()
        days = [column for column in map(dates.column, dates.key) if column.type.is_moment]
        days = days or [column for column in dates.columns if column.type.is_moment][:1]
        if len(days) != 1:
            raise ModelError(
                f"`date_filter` needs a date pipeline whose key is a date, and '{name}' is none."
            )
        ends = [template(f"CAST({end}(:day) AS DATE)", day=days[0].ref()) for end in ("min", "max")]
        first, last = ctx.store.session.rows(dates.select(ends))[0]
        if first is None:
            raise DataError(f"'{name}' has no rows, so `date_filter` would let none through.")
        return Outcome(value=DateRange(first, last))


@dataclass(frozen=True, kw_only=True)
class MigrateStaging(PipelineTask):
    """Gives staging the columns that the model asks for, and reads only a sample to learn them."""

    def run(self, ctx: RunContext) -> Outcome:
        from starloom.run.load.restructuring import restructure

        restructure(ctx, LoadSpec(ctx.model, self.pipeline, ctx.clock, ctx.diagnostics))
        ctx.status |= Status.STALE
        return Outcome()


@dataclass(frozen=True, kw_only=True)
class ResetChanges(PipelineTask):
    """Changes to `_row` and the like are logged only while a step names them. When that starts or
    ends, the earlier changes say too little."""

    visible: list[str]

    def run(self, ctx: RunContext) -> Outcome:
        loaded = ctx.state.loaded[self.pipeline]
        ctx.state.loaded[self.pipeline] = replace(loaded, visible=self.visible)
        ctx.changes.append(Changes(staging_log(self.pipeline)))
        return Outcome()


def _follows_the_clock(reading: Reading) -> bool:
    """Whether the source would give other parts today, as a calendar that ends this year may."""
    today = splits_of(replace(reading.spec, clock=reading.spec.now)) if reading.extraction else []
    return bool(today) and [p.part for p in today] != [p.part for p in reading.plan.present]
