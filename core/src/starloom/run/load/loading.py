"""Loads a run's pipelines in order, reading ahead where a source's `max_parallel` allows."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from datetime import date
from functools import partial

from starloom import names
from starloom.errors import DataError, ModelError, SourceError, located
from starloom.plugin.events import Event
from starloom.run.context import RunContext
from starloom.run.failures import categorised
from starloom.run.load.loader import Loader
from starloom.run.load.reaching import splits_of
from starloom.run.load.reading import Reader, Reading
from starloom.run.load.spec import LoadSpec
from starloom.run.recognition import renew_fingerprints
from starloom.run.spool import Spool
from starloom.sql.trees import template


def load_all(ctx: RunContext, pipelines: list[str]) -> None:
    reporter, stopping = ctx.reporter, threading.Event()

    def on_progress(name: str, rows: int | None, message: str) -> None:
        if stopping.is_set():
            raise CancelledError
        if rows is not None or message:
            reporter.emit(Event("progress", name, "load", rows, message=message))

    keepers = [name for name in ctx.model.uses if names.find(name, ctx.state.kept)]
    feeding_history = set(ctx.model.with_upstream(keepers))
    readers = {
        name: Reader(
            spec_for(ctx, name, name in feeding_history),
            ctx.state.loaded.get(name),
            ctx.options.full,
            partial(on_progress, name),
        )
        for name in pipelines
        if name in ctx.model.origins and name not in ctx.failed
    }
    is_unfinished = any(each.when == "after_load" for each in ctx.model.settings.scripts.values())
    with ExitStack() as stack:
        ahead = _read_ahead(list(readers.values()), stack)
        stack.callback(stopping.set)
        for name, reader in readers.items():
            with categorised("pipelines", name), suppress(_Unread):
                _load(ctx, reader, ahead.get(name))
                if not is_unfinished:
                    ctx.checkpoint()
    if any(reporter.pipeline(name).rows_read for name in readers):
        import pyarrow as pa

        pa.default_memory_pool().release_unused()  # The warehouse may need it now.


class _Unread(Exception):
    """The run goes on without this pipeline."""


def _load(
    ctx: RunContext, reader: Reader, ahead: tuple[Spool, Future[Reading | None]] | None
) -> None:
    name, loader = reader.spec.name, Loader(ctx, reader)
    with ctx.reporter.phase(name, "load") as phase:
        with _going_on(ctx, name, loader):
            if ahead:
                spool, future = ahead
                if (reading := future.result()) and reading.extraction:
                    spool.replay(loader.sink_for(reading.plan))
                spool.close()
            else:
                reading = reader.read(loader.sink_for)
        if ctx.is_clock_ahead and reading and _follows_the_clock(reading):
            ctx.refuse_future_clock()
        outcome, result = loader.store(reading), ctx.reporter.pipeline(name)
        result.rows_read, result.rows_rejected = outcome.read or 0, outcome.rejected
        result.rows_written, result.rows_kept = outcome.changed, outcome.kept
        phase.rows, phase.detail = outcome.read, outcome.detail
        if reading and (reading.plan.is_reload or outcome.changed):
            reason = reading.plan.reason if reading.plan.is_reload else "its source changed"
            result.needs("reload" if reading.plan.is_reload else "update", reason)


def _follows_the_clock(reading: Reading) -> bool:
    """Whether the source would give other parts today, as a calendar that ends this year may."""
    today = splits_of(replace(reading.spec, clock=reading.spec.now)) if reading.extraction else []
    return bool(today) and [p.part for p in today] != [p.part for p in reading.plan.present]


@contextmanager
def _going_on(ctx: RunContext, name: str, loader: Loader) -> Iterator[None]:
    """A source that fails has changed nothing yet, so the run need not start again."""
    try:
        with located("pipelines", name):
            yield
    except SourceError as error:
        if ctx.model.pipelines[name].on_error != "continue":
            raise
        loader.discard()
        ctx.diagnostics.add(error)
        ctx.reporter.set_aside()
        ctx.failed.add(name)
        raise _Unread from None


def _read_ahead(
    readers: list[Reader], stack: ExitStack
) -> dict[str, tuple[Spool, Future[Reading | None]]]:
    tables = Counter(names.fold(reader.spec.pipeline.source or "") for reader in readers)
    pools: dict[str, ThreadPoolExecutor] = {}
    ahead = {}
    for reader in readers:
        source, most = (
            names.fold(reader.spec.pipeline.source or ""),
            reader.spec.source.max_parallel,
        )
        if most > 1 and tables[source] > 1:
            spool = stack.enter_context(closing(Spool()))
            pool = pools.get(source) or pools.setdefault(source, ThreadPoolExecutor(most))
            ahead[reader.spec.name] = spool, pool.submit(_read_into, spool, reader)
    for pool in pools.values():
        stack.callback(pool.shutdown, cancel_futures=True)
    return ahead


def _read_into(spool: Spool, reader: Reader) -> Reading | None:
    return reader.read(lambda plan: spool.take)


def complete_settings(ctx: RunContext) -> None:
    """Format 1 lacks their fingerprints, without which every reload would look like an edit."""
    lacking = {name: each for name, each in ctx.state.loaded.items() if not each.settings.place}
    for model in (ctx.published_model(), ctx.model) if lacking else ():
        renew_fingerprints(ctx.state, model)
        for name, loaded in lacking.items():
            spec = LoadSpec.of(model, name)
            is_its = (
                name in model.uses
                and name in model.origins
                and spec.definition == loaded.definition
            )
            if is_its and not loaded.settings.place:
                loaded.settings = spec.settings(loaded.settings.identity)


def spec_for(ctx: RunContext, name: str, feeds_history: bool = False) -> LoadSpec:
    spec = LoadSpec(ctx.model, name, ctx.clock, ctx.diagnostics, feeds_history=feeds_history)
    spec.drops_missing = ctx.options.drop_missing
    spec.on_wait = lambda message: ctx.reporter.emit(
        Event("progress", name, "load", message=ctx.model.secrets.hide(message))
    )
    if spec.pipeline.date_filter:
        with categorised(*spec.at, "date_filter"):
            spec.date_range = _date_range(ctx)
    return spec


def _date_range(ctx: RunContext) -> tuple[date, date]:
    name = ctx.model.pipeline_name(ctx.model.settings.dates or "")
    if not (dates := ctx.compiler.results.get(name)):
        raise ModelError(f"'{name}' has never been built. Run that first.")
    days = [column for column in map(dates.column, dates.key) if column.type.is_moment]
    days = days or [column for column in dates.columns if column.type.is_moment][:1]
    if len(days) != 1:
        raise ModelError(
            f"`date_filter` needs a date pipeline whose key is a date, and '{name}' is none."
        )
    bounds = [template(f"CAST({end}(:day) AS DATE)", day=days[0].ref()) for end in ("min", "max")]
    first, last = ctx.store.session.rows(dates.select(bounds))[0]
    if first is None:
        raise DataError(f"'{name}' has no rows, so `date_filter` would let none through.")
    return first, last
