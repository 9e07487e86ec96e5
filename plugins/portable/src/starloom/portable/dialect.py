"""The class that a warehouse plugin gives as its `dialect`."""

from collections.abc import Callable, Iterable, Sequence

from sqlglot import exp

from starloom import Column
from starloom.portable.queries import Stored, Translator
from starloom.portable.syntax import Syntax


class Dialect(Syntax):
    """The SQL of one warehouse. Subclass it, and set what `Syntax` lists."""

    def check_queries(
        self,
        queries: Iterable[exp.Query],
        timezone: str,
        columns_of: Callable[[exp.Table], Sequence[Column]],
    ) -> None:
        """Raise `Unsupported` if one of the queries cannot be translated."""

        def find(table: exp.Table) -> Stored:
            columns = columns_of(table)
            return Stored("", columns, [column.name for column in columns])

        translator = Translator(self, timezone, find)
        for query in queries:
            translator.query(query)
