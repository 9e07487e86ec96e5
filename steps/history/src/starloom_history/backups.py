"""Writes and reads backups: one Parquet file for each history table, with its metadata."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from starloom import (
    Column,
    DataError,
    EnvironmentFailure,
    ModelError,
    StoredTable,
    atomic_write,
    names,
)
from starloom_history.notes import Notes

_METADATA_KEY = b"starloom.history"
_SAFE_IN_NAMES = " ()&+,"


class _Metadata(BaseModel):
    name: str
    columns: list[Column]
    notes: Notes
    environment: str | None = None
    """This is empty for runs without --env, and None if the backup does not say."""


@dataclass(frozen=True)
class Backup:
    path: Path
    table: StoredTable
    rows: int
    environment: str | None

    @classmethod
    def open(cls, path: Path) -> Backup | None:
        """Return None for a Parquet file that is not a backup."""
        with _reading(path), pq.ParquetFile(path) as file:
            text = (file.schema_arrow.metadata or {}).get(_METADATA_KEY)
            if text is None:
                return None
            metadata = _Metadata.model_validate_json(text)
            if file.schema_arrow.names != [column.name for column in metadata.columns]:
                raise ValueError("its columns have been changed")
            notes = metadata.notes.model_dump(mode="json")
            table = StoredTable(metadata.name, tuple(metadata.columns), notes)
            return cls(path, table, file.metadata.num_rows, metadata.environment)

    def batches(self) -> Iterator[pa.RecordBatch]:
        with _reading(self.path), pq.ParquetFile(self.path, page_checksum_verification=True) as f:
            for batch in f.iter_batches():
                yield batch.cast(_schema(self.table))


def path_of(table: StoredTable, folder: Path) -> Path:
    name = "".join(c if c.isalnum() else quote(c, safe=_SAFE_IN_NAMES) for c in table.name)
    return folder / f"{name}.parquet"


def check_environment(folder: Path, environment: str) -> None:
    """Refuse a folder with another environment's backups, which a restore would mix in."""
    for path in folder.glob("*.parquet"):
        with suppress(DataError):
            backup = Backup.open(path)
            other = backup.environment if backup else None
            if other is not None and names.fold(other) != names.fold(environment):
                whose = f"the environment '{other}'" if other else "runs without --env"
                raise ModelError(f"{folder} holds a backup of {whose}. Choose another folder.")


def write(table: StoredTable, batches: pa.RecordBatchReader, path: Path, environment: str) -> int:
    """Write the file atomically, and return its number of rows."""
    notes = Notes.model_validate(table.notes)
    metadata = _Metadata(
        name=table.name, columns=list(table.columns), notes=notes, environment=environment
    )
    schema = _schema(table).with_metadata({_METADATA_KEY: metadata.model_dump_json()})
    rows = 0
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with (
            atomic_write(path) as new,
            new.open("wb") as file,
            pq.ParquetWriter(file, schema, compression="zstd", write_page_checksum=True) as out,
        ):
            for batch in batches:
                out.write_batch(batch.cast(schema))
                rows += batch.num_rows
    except OSError as error:
        raise EnvironmentFailure(f"{path} cannot be written: {error.strerror or error}.") from None
    return rows


def find(place: Path) -> dict[str, Backup]:
    """Return the backups in a folder or a single file, by the name of their pipeline."""
    if not place.exists():
        raise ModelError(f"There is no folder or file {place}.")
    found: dict[str, Backup] = {}
    paths = sorted(place.glob("*.parquet")) if place.is_dir() else [place]
    for backup in filter(None, map(Backup.open, paths)):
        if other := found.get(backup.table.name):
            raise ModelError(
                f"Both {other.path} and {backup.path} hold the history '{backup.table.name}'. "
                "Give --from the one to restore."
            )
        found[backup.table.name] = backup
    if not found:
        raise ModelError(f"{place} holds nothing that `starloom history backup` wrote.")
    return found


def _schema(table: StoredTable) -> pa.Schema:
    return pa.schema([(column.name, column.type.arrow()) for column in table.columns])


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, pa.ArrowException) as error:
        raise DataError(f"{path} cannot be read as a backup: {str(error).strip()}") from None
