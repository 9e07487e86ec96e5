"""Looks into the columns that are inferred to be text, for numbers or dates among stray values.

A sample settles nearly every column. The others are searched for what their sample lacks.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import chain

import pyarrow as pa
from sqlglot import exp

from starloom import names
from starloom.datatypes import TEXT
from starloom.plugin.relation import Column
from starloom.reading.values.column import ColumnReader
from starloom.reading.values.strays import StrayFinding, TextSurvey
from starloom.run.changes import union
from starloom.run.context import RunContext
from starloom.run.load.reading import Reading
from starloom.run.load.retyping import fetched
from starloom.run.load.spec import LoadSpec
from starloom.run.load.stored import StoredRows, both, either, is_in, matches, negated
from starloom.run.state import StoredColumn
from starloom.run.store import Store
from starloom.sql import trees
from starloom.sql.trees import Node, template

_SAMPLE_ROWS = 500


def survey_sample(reading: Reading, batches: list[pa.RecordBatch]) -> None:
    assert reading.extraction
    for reader in _texts(reading):
        survey = _survey(reading.spec, reader)
        for batch in batches:
            survey.add(batch[reader.name])
        reading.extraction.columns.verdicts[reader.name] = _verdict(reading.spec, reader, survey)


def survey_stored(ctx: RunContext, reading: Reading, incoming: exp.Table) -> None:
    """Of the `incoming` rows, and the stored ones that stay beside them."""
    assert reading.extraction
    spec, columns, store = reading.spec, reading.extraction.columns, ctx.store
    readers = _texts(reading)
    if not readers:
        return
    rows = _with_staying(ctx, reading, incoming, [reader.name for reader in readers])
    layout = [Column(reader.name, TEXT) for reader in readers]
    samples = [list(fetched(store, each.limit(_SAMPLE_ROWS), layout)) for each in rows]
    has_more = any(sum(map(len, each)) == _SAMPLE_ROWS for each in samples)
    schema = pa.schema((column.name, pa.string()) for column in layout)
    sample = pa.Table.from_batches(chain(*samples), schema)
    for position, reader in enumerate(readers):
        survey, before = _survey(spec, reader), columns.stored_as(reader.name)
        earlier = StrayFinding(before.obstacle, before.strays) if before else StrayFinding()
        survey.add(sample[position].combine_chunks())
        if has_more:
            _search(store, survey, reader, rows, earlier)
        verdict = _verdict(spec, reader, survey)
        if verdict.obstacle != "words" and earlier.obstacle and _may_hide_strays(reading):
            verdict = earlier
        elif spec.feeds_history and before and before.type == "text" and not verdict.obstacle:
            strays = earlier.strays or verdict.strays
            verdict = StrayFinding(strays=strays and replace(strays, cure="rename"))
        elif earlier.strays and (spec.feeds_history or (has_more and len(rows) > 1)):
            # Earlier revisions and stored rows past the sample were not looked at.
            is_same = verdict.obstacle == earlier.obstacle
            verdict = earlier if is_same and not verdict.strays else verdict
        columns.verdicts[reader.name] = verdict


def _search(
    store: Store,
    survey: TextSurvey,
    reader: ColumnReader,
    rows: list[exp.Select],
    earlier: StrayFinding,
) -> None:
    """Past the sample, for values that are unlike it. `rows` are the incoming and the stored."""
    column, (incoming, *_) = Column(reader.name, TEXT), rows

    def look_at(query: exp.Select) -> None:
        for batch in () if survey.is_conclusive else fetched(store, query, [column]):
            if not survey.is_conclusive:
                survey.add(batch[0])

    def values(among: list[exp.Select], where: Node) -> exp.Select:
        is_given = template(":value IS NOT NULL", value=column.ref())
        return trees.select([column.name], union([e.copy() for e in among]), both(is_given, where))

    if not survey.has_typed_values:
        look_at(values([incoming], negated(is_in(column.name, survey.misfits))).limit(_SAMPLE_ROWS))
    if earlier.strays and earlier.strays.examples:
        look_at(values(rows, is_in(column.name, earlier.strays.examples)).distinct())
    if reader.inference.shape.kind == "text" and survey.has_typed_values:
        look_at(values(rows if earlier.obstacle else [incoming], exp.true()).distinct())
    elif survey.width:
        is_other = template("length(:value) <> :width", value=column.ref(), width=survey.width)
        look_at(values([incoming], is_other).limit(_SAMPLE_ROWS))


def is_mended(spec: LoadSpec, old: StoredColumn, new: StoredColumn) -> bool:
    """Whether what kept a column text has gone."""
    has_gone = old.obstacle is not None and new.obstacle not in (old.obstacle, "words")
    return has_gone and not (spec.keeps_types or old.keeps_text)


def _texts(reading: Reading) -> list[ColumnReader]:
    """Not those that the model or the source itself says are text."""
    assert reading.extraction
    columns = reading.extraction.columns
    return [
        reader
        for reader in columns.readers
        if reader.type == TEXT and not (reader.declared or reader.is_declared_text)
        if reader.is_inferred
        or ((before := columns.stored_as(reader.name)) and (before.obstacle or before.strays))
    ]


def _with_staying(
    ctx: RunContext, reading: Reading, incoming: exp.Table, columns: list[str]
) -> list[exp.Select]:
    """Queries for these columns: of the incoming rows, and of the stored ones that may stay."""
    assert reading.extraction
    spec, plan, stored = reading.spec, reading.plan, reading.stored
    queries = [trees.select(columns, incoming.copy())]
    if stored is None or (reading.replaces_all and not plan.kept_pieces):
        return queries
    rows = StoredRows(ctx, spec.name, stored)
    if plan.is_reload:
        stays = rows.is_in_files(piece.file for piece in plan.kept_pieces)
    else:
        goes = [rows.is_in_files(plan.replaced_files), rows.is_from(plan.replaced_codes)]
        if spec.mode == "incremental" and (spec.cursor or not reading.competes_by_file):
            given = [column.name for column in reading.extraction.layout]
            sets = stored.settings.identity.sets.values()
            goes += [matches(each, incoming) for each in sets if set(each) <= set(given)]
        stays = negated(either(goes))
    items = [
        trees.named(trees.column(was.name), name)
        if (was := reading.extraction.columns.stored_as(name)) and was.type == "text"
        else trees.named(trees.cast(exp.Null(), TEXT), name)
        for name in columns
    ]
    return queries if stays == exp.false() else [*queries, trees.select(items, rows.select(stays))]


def _may_hide_strays(reading: Reading) -> bool:
    """Rows that `where` left out are not stored, but have a say until their file is replaced."""
    spec, plan = reading.spec, reading.plan
    is_partial = not (plan.is_reload or plan.replaced_files or reading.replaces_all)
    return bool(spec.offline or (spec.filter_columns and is_partial))


def _survey(spec: LoadSpec, reader: ColumnReader) -> TextSurvey:
    return TextSurvey(spec.name, reader.name, spec.value_options(spec.codes[0]))


def _verdict(spec: LoadSpec, reader: ColumnReader, survey: TextSurvey) -> StrayFinding:
    is_key = bool(names.find(reader.name, [*spec.key, *spec.pipeline.replace_by]))
    return survey.verdict(is_key, reader.sensitive)
