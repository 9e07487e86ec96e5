"""The base classes of warehouses."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from starloom.plugin.options import PluginType

if TYPE_CHECKING:
    import pyarrow as pa
    from sqlglot import exp

    from starloom.plugin.relation import Column


@dataclass(frozen=True)
class Capabilities:
    """What a warehouse can do. The core asks this, and never which warehouse it is."""

    indexes: bool = False
    """Whether indexes make its queries faster. Unique ones are checked by query either way."""


class Connection(ABC):
    """Reads a warehouse. Every method raises a StarloomError of the right category."""

    @abstractmethod
    def fetch(self, query: exp.Query | str) -> pa.RecordBatchReader:
        """The rows of a tree, or of a user's SQL, which goes to the engine unchanged."""

    @abstractmethod
    def rows(self, query: exp.Query) -> list[tuple[Any, ...]]:
        """A small result, as Python values."""

    @abstractmethod
    def objects(self, schemas: Sequence[str]) -> dict[tuple[str, str], str]:
        """(schema, name) → `TABLE` or `VIEW`, for all that these schemas hold."""


class Session(Connection):
    """One run. Readers see nothing of it until `publish`; leaving it without that abandons it.

    A table without a schema is a temporary one, and writing to it changes nothing.
    """

    @abstractmethod
    def execute(self, statement: exp.Expr) -> int:
        """Run a statement, and return how many rows it wrote or deleted."""

    @abstractmethod
    def ingest(
        self, table: exp.Table, columns: Sequence[Column], batches: Iterator[pa.RecordBatch]
    ) -> None:
        """Create `table` from the batches. An exception from the iterator must pass through."""

    @abstractmethod
    def publish(self) -> None:
        """Make all that was done visible at once."""


class Warehouse(PluginType):
    """Where the data is stored and the SQL is run."""

    capabilities: ClassVar[Capabilities] = Capabilities()

    @property
    @abstractmethod
    def location(self) -> str:
        """Where a person finds the result, without any secret."""

    @abstractmethod
    def connect(self, timezone: str) -> AbstractContextManager[Connection | None]:
        """Read what was last published, or None if nothing was. It writes nothing."""

    @abstractmethod
    def begin(self, timezone: str) -> AbstractContextManager[Session]:
        """Start a run, or raise EnvironmentFailure if another is under way."""
