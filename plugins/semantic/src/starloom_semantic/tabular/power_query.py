"""Builds the M queries that load the tables."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from urllib.parse import unquote

from starloom.semantic import Field, SemanticModel, Table
from starloom_semantic.tabular.naming import file_stems
from starloom_semantic.tabular.objects import CONTROL
from starloom_semantic.tabular.storage import storage

DATA = "data"
_URL = re.compile(r"[\w+]+://(?:[^/]*@)?(?P<server>[^/?]*)/?(?P<database>[^?]*)")


@dataclass(frozen=True)
class Postgres:
    server: str
    database: str

    @classmethod
    def at(
        cls, url: str, server: str | None, database: str | None, warnings: list[str]
    ) -> Postgres:
        def from_url(option: str) -> str:
            found = _URL.match(url)
            part = unquote(found[option]) if found else ""
            if part and "${" not in part:
                return part
            warnings.append(
                f"The {option} is left empty, as the warehouse's URL does not spell it out. Set "
                f"the option `{option}`, or the parameter Warehouse{option.title()} in Power BI."
            )
            return ""

        return cls(server or from_url("server"), database or from_url("database"))

    @property
    def parameters(self) -> dict[str, str]:
        return {"WarehouseServer": self.server, "WarehouseDatabase": self.database}

    def rows(self, table: Table) -> str:
        item = f"[Schema = {_text(table.schema)}, Item = {_text(table.stored)}]"
        return f"PostgreSQL.Database(WarehouseServer, WarehouseDatabase){{{item}}}[Data]"

    def column(self, field: Field) -> str:
        return field.stored


class ParquetFiles:
    def __init__(self, model: SemanticModel, folder: str) -> None:
        self.parameters = {"DataFolder": folder.rstrip("/\\")}
        self._separator = "\\" if "\\" in folder else "/"
        self._stems = dict(zip(model.tables, file_stems(model.tables), strict=True))
        self.files = {f"{DATA}/{self._stems[n]}.parquet": t for n, t in model.tables.items()}

    def rows(self, table: Table) -> str:
        file = f"{self._separator}{self._stems[table.name]}.parquet"
        return f"Parquet.Document(File.Contents(DataFolder & {_text(file)}))"

    def column(self, field: Field) -> str:
        return field.name


Origin = Postgres | ParquetFiles


def parameter(value: str) -> str:
    marks = 'IsParameterQuery = true, Type = "Text", IsParameterQueryRequired = true'
    return f"{_text(value)} meta [{marks}]"


def query(table: Table, origin: Origin, names: Mapping[str, str]) -> str:
    """`names` maps each field to the name that its column must get."""
    columns = [
        (_text(origin.column(field)), _text(names[field.name]), storage(field.type))
        for field in table.fields
    ]
    changes = {
        "Chosen = Table.SelectColumns": [old for old, _, _ in columns],
        "Named = Table.RenameColumns": [_pair(old, new) for old, new, _ in columns if old != new],
        "Converted = Table.TransformColumns": [
            _pair(new, f"each {held.conversion}") for _, new, held in columns if held.conversion
        ],
        "Typed = Table.TransformColumnTypes": [_pair(new, held.m_type) for _, new, held in columns],
    }
    steps = [f"Source = {origin.rows(table)}"]
    for change, items in changes.items():
        if items:
            previous = steps[-1].split()[0]
            steps.append(f"{change}({previous}, {{\n{_lines(items, 2)}\n    }})")
    return f"let\n{_lines(steps, 1)}\nin\n    Typed"


def _pair(first: str, second: str) -> str:
    return f"{{{first}, {second}}}"


def _lines(items: Iterable[str], depth: int) -> str:
    return ",\n".join("    " * depth + item for item in items)


def _text(text: str) -> str:
    escaped = text.replace('"', '""').replace("#(", "#(#)(")
    return '"' + CONTROL.sub(lambda found: f"#({ord(found[0]):04X})", escaped) + '"'
