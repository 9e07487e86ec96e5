"""Loads rows by writing a Parquet file, which the cluster reads through a Hive table."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from typing import Any

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq

from starloom import Column, EnvironmentFailure, names
from starloom_trino.cluster import Cluster, Refused
from starloom_trino.dialect import STATE, TrinoDialect

# Hive has no such types, or none with microseconds.
_AS_TEXT = ("time", "timestamp", "timestamptz")


class Staging:
    def __init__(
        self,
        cluster: Cluster,
        dialect: TrinoDialect,
        place: str,
        options: Mapping[str, Any],
        catalog: str | None,
    ) -> None:
        self._cluster, self._dialect, self._catalog = cluster, dialect, catalog
        own = hashlib.sha256(f"{cluster.location} {dialect.schema(STATE)}".encode()).hexdigest()[:8]
        self._url, self._options = f"{place.rstrip('/')}/starloom-{own}", options
        self._tables: list[str] = []

    def load(
        self,
        name: str,
        columns: Sequence[Column],
        types: Sequence[str],
        batches: Iterator[pa.RecordBatch],
    ) -> str:
        """Write the rows, and return a subquery that reads them. `types` are Trino's type names."""
        fields = [f"c{number}" for number in range(1, len(columns) + 1)]
        first = next(filter(len, batches), None)
        if first is None:
            nulls = (f"CAST(NULL AS {t}) AS {f}" for f, t in zip(fields, types, strict=True))
            return f"(SELECT {', '.join(nulls)} WHERE FALSE)"
        location = self._write(name, fields, columns, chain([first], batches))
        declared, items = [], []
        for field, column, type_ in zip(fields, columns, types, strict=True):
            declared.append(f"{field} {'varchar' if column.type.kind in _AS_TEXT else type_}")
            zone = " || ' UTC'" if column.type.kind == "timestamptz" else ""
            items.append(f"CAST({field}{zone} AS {type_}) AS {field}")
        table = f"{self._schema}.{self._dialect.quoted(name)}"
        try:
            self._cluster.rows(
                f"CREATE TABLE {table} ({', '.join(declared)}) "
                f"WITH (format = 'PARQUET', external_location = {self._dialect.string(location)})"
            )
        except Refused as error:
            raise EnvironmentFailure(
                f"Trino cannot read {location}: {error.message.partition(': ')[2]}. Set `staging` "
                "to a place that every node reaches, such as s3://bucket/folder.",
                at=("warehouse", "staging"),
            ) from None
        self._tables.append(table)
        return f"(SELECT {', '.join(items)} FROM {table})"

    def clear(self, after_others: bool = False) -> None:
        if after_others:
            found = self._cluster.rows(f"SHOW TABLES FROM {self._schema} LIKE 'files%'")
            self._tables = [f"{self._schema}.{self._dialect.quoted(name)}" for (name,) in found]
        while self._tables:
            self._cluster.rows(f"DROP TABLE IF EXISTS {self._tables.pop()}")
        with self._files() as (system, root):
            if system.exists(root):
                system.rm(root, recursive=True)

    def _write(
        self,
        name: str,
        fields: list[str],
        columns: Sequence[Column],
        batches: Iterator[pa.RecordBatch],
    ) -> str:
        stored = [pa.string() if c.type.kind in _AS_TEXT else c.type.arrow() for c in columns]
        schema = pa.schema(zip(fields, stored, strict=True))
        with self._files() as (system, root):
            system.makedirs(f"{root}/{name}", exist_ok=True)
            file = system.open(f"{root}/{name}/rows.parquet", "wb")
        with file, pq.ParquetWriter(file, schema) as writer:
            for batch in batches:
                arrays = [
                    _naive(values).cast(t) for values, t in zip(batch.columns, stored, strict=True)
                ]
                with self._files():
                    writer.write_batch(pa.record_batch(arrays, schema=schema))
        return f"{self._url}/{name}" if "://" in self._url else f"file://{root}/{name}"

    @contextmanager
    def _files(self) -> Iterator[tuple[Any, str]]:
        try:
            yield fsspec.url_to_fs(self._url, **self._options)
        except (OSError, ImportError, ValueError) as error:
            raise EnvironmentFailure(
                f"Cannot write to {self._url}: {error}", at=("warehouse", "staging")
            ) from None

    @cached_property
    def _schema(self) -> str:
        query = "SELECT catalog_name FROM system.metadata.catalogs WHERE connector_name = 'hive'"
        found = (
            [self._catalog] if self._catalog else [name for (name,) in self._cluster.rows(query)]
        )
        if len(found) != 1:
            raise EnvironmentFailure(
                "Rows go in through a Hive catalog, and the cluster has "
                f"{names.listed(found) or 'none'}. Name one in `staging_catalog`.",
                at=("warehouse",),
            )
        schema = self._dialect.quoted(found[0], self._dialect.schema(STATE))
        self._cluster.rows(f"CREATE SCHEMA IF NOT EXISTS {schema}")
        return schema


def _naive(values: pa.Array) -> pa.Array:
    return values.cast(pa.timestamp("us")) if pa.types.is_timestamp(values.type) else values
