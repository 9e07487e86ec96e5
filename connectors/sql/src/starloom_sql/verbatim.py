"""Passes the user's SQL on as it was written, with bound values between its fragments."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import sqlalchemy as sa
import sqlglot
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlglot import exp

from starloom import names
from starloom_sql.columns import Sql

# For a driver that takes `?`, SQLAlchemy searches the whole statement for `%(name)s`. This marker
# hides the user's own `%(` until the statement is sent.
_SHIELDED = "%\0("
_BARE_TABLE = re.compile(r'\b(?:from|join)\s+[\["`]?(\w++)(?![]"`]?\.)', re.IGNORECASE)


class Verbatim(sa.TextClause):
    """SQL text in which `:name` is not a parameter, unlike in `sa.text`."""

    inherit_cache = False

    def __init__(self, fragments: Sequence[str], values: Sequence[Sql]) -> None:
        super().__init__("")
        self.fragments, self.values = fragments, values

    def named(self, *columns: str) -> sa.Subquery:
        return self.columns(*(sa.column(sa.quoted_name(c, True)) for c in columns)).subquery("q")

    def by_position(self, width: int) -> sa.Subquery:
        """Return the query with its columns renamed by position, because names may repeat."""
        places = [f"c{position}" for position in range(1, width + 1)]
        fragments = list(self.fragments)
        fragments[0] = f'WITH "as written" ({", ".join(places)}) AS (' + fragments[0]
        fragments[-1] += '\n) SELECT * FROM "as written"'
        return Verbatim(fragments, self.values).named(*places)

    def bare_tables(self) -> list[str]:
        """Return the tables that the query names without a schema."""
        text = " NULL ".join(self.fragments)
        for dialect in ("tsql", "oracle", "postgres", "mysql"):
            with suppress(sqlglot.errors.SqlglotError):
                tree = sqlglot.parse_one(text, dialect)
                if isinstance(tree, exp.Query):
                    own = {names.fold(each.alias) for each in tree.find_all(exp.CTE)}
                    found = (each.name for each in tree.find_all(exp.Table) if not each.db)
                    return [name for name in found if names.fold(name) not in own]
        return _BARE_TABLE.findall(text)


@compiles(Verbatim)
def _compile(element: Verbatim, compiler: SQLCompiler, **options: Any) -> str:
    # The line break ends a trailing comment, which would otherwise swallow what follows.
    values = [*(compiler.process(value) for value in element.values), "\n"]
    fragments: list[str] = [*map(compiler.post_process_text, element.fragments)]
    if compiler.positional:
        fragments = [fragment.replace("%(", _SHIELDED) for fragment in fragments]
    return "".join(fragment + value for fragment, value in zip(fragments, values, strict=True))


def without_semicolon(text: str) -> str:
    """Remove a final semicolon, even before comments, so that the query can be a subquery."""
    with suppress(sqlglot.TokenError):
        for last in sqlglot.tokenize(text)[-1:]:
            if last.token_type == sqlglot.TokenType.SEMICOLON:
                return text[: last.start]
    return text


def unshield(
    connection: sa.Connection, cursor: Any, statement: str, parameters: Any, *_: Any
) -> tuple[str, Any]:
    return statement.replace(_SHIELDED, "%("), parameters
