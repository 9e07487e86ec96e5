"""Loads one pipeline's staging table."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from sqlglot import exp

from starloom import names
from starloom.compile.compiler import Compiler
from starloom.compile.keys import key_guard
from starloom.compile.plan import STATE
from starloom.errors import ModelError, SourceError, located
from starloom.plugin.relation import Relation
from starloom.run import guards
from starloom.run.load.job import Job
from starloom.run.load.reaching import persistently, reaching, slices_of
from starloom.run.state import Loaded, SliceState, StoredColumn
from starloom.run.store import Store
from starloom.sql import trees
from starloom.sql.trees import Node, template

if TYPE_CHECKING:
    from starloom.run.load.extraction import Extraction, Sink

REJECTS = trees.table(STATE, "rejects")


@dataclass
class LoadOutcome:
    loaded: Loaded
    read: int = 0
    written: int = 0
    rejected: int = 0
    detail: str = ""


def extract(
    job: Job, stored: Loaded | None, sink: Sink, progress: Callable[[int], None]
) -> Extraction:
    from starloom.run.load.columns import Columns
    from starloom.run.load.extraction import Extraction

    with reaching(job.whole_tables()[0]):
        _ = job.key
    slices = slices_of(job)
    if not slices and not stored and not job.pipeline.allow_empty:
        raise SourceError(f"No file matches {names.listed(job.tables)}.", at=("table",))
    columns = Columns(job, stored, keep_types=bool(stored and stored.definition == job.definition))
    extraction = Extraction(job, slices, columns, job.request)
    extraction.on_progress = progress
    extraction.run(sink)
    return extraction


def describe(job: Job, extraction: Extraction, rows: int) -> Loaded:
    notes = [
        StoredColumn(name=column.name, type=str(column.type)) for column in extraction.bookkeeping
    ]
    columns = [*extraction.columns.kept(), *notes]
    with located(*job.at, "key"):
        key = [
            names.resolve(name, [column.name for column in columns], "column") for name in job.key
        ]
    with located(*job.at, "columns"):
        for name in job.pipeline.columns or []:
            names.resolve(name, [column.name for column in columns], "column")
    slices = [
        SliceState(
            code=piece.code,
            table=piece.table,
            part=piece.id[2],
            version=piece.part.version if piece.part else None,
            columns=list(extraction.columns.seen.get(piece, [])),
        )
        for piece in extraction.slices
    ]
    unique = bool(key) and job.pipeline.unique_key
    return Loaded(
        origin=job.origin,
        definition=job.definition,
        columns=columns,
        key=key,
        unique=unique,
        rows=rows,
        slices=slices,
    )


def row_filter(job: Job, rows: Relation, compiler: Compiler) -> Node | None:
    pipeline, conditions = job.pipeline, []
    compiler.know(rows)
    if pipeline.where is not None:
        with located(*job.at, "where"):
            conditions.append(compiler.scope(job.name).condition(pipeline.where, rows))
    if pipeline.date_filter:
        with located(*job.at, "date_filter"):
            column = rows.column(pipeline.date_filter)
            if not (column.type.is_moment or column.type.kind == "null"):
                raise ModelError(
                    f"`date_filter` needs a date, but '{column.name}' is {column.type}."
                )
        if job.date_range:
            first, last = job.date_range
            within = "CAST(:column AS DATE) BETWEEN :first AND :last"
            conditions.append(template(within, column=column.ref(), first=first, last=last))
    return trees.all_of(conditions) if conditions else None


def load(
    job: Job,
    stored: Loaded | None,
    store: Store,
    compiler: Compiler,
    progress: Callable[[int], None],
) -> LoadOutcome:
    incoming = trees.table(job.staging.db, f"{job.staging.name} (incoming)")
    extraction = persistently(
        job, partial(extract, job, stored, partial(store.ingest, incoming), progress)
    )
    if extraction is None:
        if stored is None:
            raise SourceError("Its source is offline, and there are no earlier rows to keep.")
        return LoadOutcome(stored, detail="offline")
    read = extraction.rows.total()
    extraction.columns.check_drift(extraction.rows, is_complete=True)
    if read == len(extraction.rejects) and stored and stored.rows and not job.pipeline.allow_empty:
        raise SourceError(
            f"The source suddenly has no rows; it had {stored.rows:,}. Set `allow_empty: true` if "
            "that is right."
        )
    loaded = describe(job, extraction, read - len(extraction.rejects))
    rows = Relation(incoming, (*extraction.columns.loaded(), *extraction.bookkeeping))
    condition = row_filter(job, rows, compiler)
    if condition or rows.names != [column.name for column in loaded.columns]:
        query = trees.select([column.name for column in loaded.columns], incoming.copy(), condition)
        loaded.rows = store.create_table(job.staging, query)
        store.drop(incoming)
    else:
        store.rename(incoming, job.staging)
    if loaded.unique:
        staged = loaded.relation(job.staging)
        guard = key_guard(staged, (*job.at, "key"), " in the source", _places(staged))
        guards.enforce(guard, store, job.model.findings, job.pipeline.sensitive)
    _store_rejects(job, extraction, store)
    return LoadOutcome(loaded, read, loaded.rows, len(extraction.rejects), "loaded")


def _places(rows: Relation) -> list[Node]:
    place = template(
        "concat_ws(', ', :file, 'row ' || :row)",
        file=trees.column("_file") if rows.find("_file") else None,
        row=trees.column("_row"),
    )
    order = template(
        "concat(:file, lpad(CAST(:row AS TEXT), 19, '0'))",
        file=trees.column("_file") if rows.find("_file") else None,
        row=trees.column("_row"),
    )
    return [
        trees.named(template("arg_min(:place, :order)", place=place, order=order), "first"),
        trees.named(template("arg_max(:place, :order)", place=place, order=order), "last"),
    ]


def _store_rejects(job: Job, extraction: Extraction, store: Store) -> None:
    from starloom.run.load.rejects import COLUMNS

    if store.kind_of(REJECTS):
        store.delete(
            REJECTS, template(":column = :name", column=trees.column("pipeline"), name=job.name)
        )
    elif job.pipeline.on_bad_row == "reject":
        store.ingest(REJECTS, COLUMNS, iter([]))
    if count := len(extraction.rejects):
        new = trees.table(None, "new rejects")
        store.ingest(new, COLUMNS, iter(extraction.rejects.batches))
        store.insert(
            REJECTS, [column.name for column in COLUMNS], trees.select([exp.Star()], new.copy())
        )
        message = f"{names.counted(count, 'bad row')} went to _starloom.rejects."
        job.model.findings.warn(message, (*job.at, "on_bad_row"), "data")
