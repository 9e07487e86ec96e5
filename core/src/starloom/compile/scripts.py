"""Splits a script into statements, and finds which of Starloom's tables each one changes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from starloom import names
from starloom.compile.plan import HISTORY, SEMANTIC, STAGING, STATE, WAREHOUSE
from starloom.errors import ModelError, Problem, located
from starloom.model.model import Model
from starloom.model.settings import Script
from starloom.sql import placeholders, trees

_ENDS_A_TRANSACTION = ("BEGIN", "START", "COMMIT", "END", "ROLLBACK", "ABORT", "PREPARE")
_MOVES_THE_SESSION = re.compile(r"(?i)(use|attach|detach)\b|set\s+(\w+\s+)?(search_path|schema)\b")
_CHANGES_NO_ROW = (
    "GRANT",
    "REVOKE",
    "ANALYZE",
    "COMMENT",
    "CREATE",
    "REFRESH",
    "NOTIFY",
    "SET",
    "ALTER",
)


@dataclass(frozen=True)
class Statement:
    sql: str
    changes: tuple[tuple[str, str], ...]
    """The schema and the pipeline of each table that it may change."""
    counts_rows: bool = False
    """Whether the warehouse reports how many rows it changed, so that zero means no change."""


def statements_of(model: Model, script: Script) -> list[Statement]:
    assert model.warehouse
    dialect = model.warehouse.script_dialect
    if dialect is None:
        raise ModelError(
            f"The {model.warehouse.type} warehouse has no transaction to run a script in."
        )
    for position, name in enumerate(script.uses):
        with located("uses", position):
            model.pipeline_name(name)
    with located("sql"):
        text = placeholders.substitute(
            script.sql, lambda each: _placeholder_sql(model, each, dialect)
        )
        try:
            tokens = sqlglot.tokenize(text, dialect)
        except SqlglotError:
            raise ModelError("Cannot read the SQL: a quote is not closed.") from None
        return [_statement(model, script, text, each, dialect) for each in _split(tokens)]


def check_scripts(model: Model) -> list[Problem]:
    diagnostics = model.new_diagnostics()
    if model.warehouse:
        for name, script in model.settings.scripts.items():
            with diagnostics.catching("scripts", name):
                statements_of(model, script)
    return diagnostics.problems


def _placeholder_sql(
    model: Model, placeholder: placeholders.Placeholder, dialect: str
) -> str | None:
    if placeholder.kind == "parameter":
        return trees.literal(model.parameter(placeholder.name, "").typed()).sql(dialect)
    name = names.find(placeholder.name, model.pipelines) if placeholder.kind == "pipeline" else None
    if not name:
        return None
    return trees.table(*_stored_name(model, WAREHOUSE, model.physical_name(name))).sql(dialect)


def _stored_name(model: Model, schema: str, name: str) -> tuple[str, str]:
    dialect = model.warehouse and model.warehouse.dialect
    return (dialect.schema(schema), dialect.name(name)) if dialect else (schema, name)


def _split(tokens: list[Token]) -> Iterator[list[Token]]:
    groups = groupby(tokens, lambda token: token.token_type == TokenType.SEMICOLON)
    return (list(each) for is_end, each in groups if not is_end)


def _statement(
    model: Model, script: Script, text: str, tokens: list[Token], dialect: str
) -> Statement:
    after = text.find(";", tokens[-1].end + 1)
    sql = text[tokens[0].start : after if after >= 0 else None].strip()
    word = tokens[0].text.upper().split()[0]
    if word in _ENDS_A_TRANSACTION or _MOVES_THE_SESSION.match(sql):
        raise ModelError(
            f"A script works in the run's transaction and session, so it cannot hold this {word}."
        )
    try:
        tree = sqlglot.parse_one(sql, dialect)
    except SqlglotError:
        tree = exp.Command()
    if isinstance(tree, exp.Command):
        return Statement(
            sql, () if word in _CHANGES_NO_ROW else _assumed_changes(model, script, sql)
        )
    changes = []
    for node in tree.find_all(
        exp.Insert, exp.Update, exp.Delete, exp.Merge, exp.TruncateTable, exp.Copy
    ):
        if isinstance(node, exp.Copy) and not node.args.get("kind"):  # COPY TO only reads.
            continue
        targets = node.expressions if isinstance(node, exp.TruncateTable) else [node.this]
        tables = (each.find(exp.Table) for each in targets if isinstance(each, exp.Expr))
        changes += [found for table in tables if table and (found := _managed_table(model, table))]
    if isinstance(tree, exp.Drop | exp.Alter) or tree.args.get("replace"):
        table = tree.find(exp.Table)
        if table and _managed_table(model, table):
            raise ModelError(f"The columns of {table.db}.{table.name} are the model's to change.")
    for schema, name in changes:
        _refuse_late_change(model, script, schema, name)
    return Statement(sql, tuple(changes), word in ("INSERT", "UPDATE", "DELETE", "MERGE"))


def _assumed_changes(model: Model, script: Script, sql: str) -> tuple[tuple[str, str], ...]:
    """Assume that an unparsed statement changes each table that it names or that is in `uses`."""
    schema = WAREHOUSE if script.when == "after_transform" else STAGING
    text, used = names.fold(sql.replace('"', "")), set(map(model.pipeline_name, script.uses))
    own = {
        name: model.physical_name(name) if schema == WAREHOUSE else name for name in model.pipelines
    }
    named = {
        n
        for n, table in own.items()
        if names.fold(".".join(_stored_name(model, schema, table))) in text
    }
    return tuple((schema, name) for name in sorted(used | named))


def _refuse_late_change(model: Model, script: Script, schema: str, pipeline: str) -> None:
    dates = names.find(model.settings.dates or "", model.uses)
    is_first = dates and any(each.date_filter for each in model.pipelines.values())
    if schema == STAGING and script.when == "after_transform":
        raise ModelError("The results are built by then. Change staging `after_load`.")
    if script.when == "after_load" and is_first and pipeline in model.with_upstream([str(dates)]):
        raise ModelError(f"'{pipeline}' is built by then, as `date_filter` needs it. Use a step.")


def _managed_table(model: Model, table: exp.Table) -> tuple[str, str] | None:
    """Return the table's schema and pipeline, or None if the table is not Starloom's."""
    place = names.fold(table.db), names.fold(table.name)
    for schema in (HISTORY, SEMANTIC, STATE):
        if place[0] == _stored_name(model, schema, "")[0]:
            raise ModelError(f"Only Starloom writes to the schema {table.db}.")
    for name in model.pipelines:
        for schema, own in ((STAGING, name), (WAREHOUSE, model.physical_name(name))):
            if tuple(map(names.fold, _stored_name(model, schema, own))) == place:
                return schema, name
    return None
