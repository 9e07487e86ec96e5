"""Each source here has one mistake, which the suite must name."""

import logging
from base64 import b64encode
from dataclasses import replace
from datetime import date

import pyarrow as pa
import pytest
from pydantic import Field, SecretStr

from starloom import (
    AnyOf,
    ColumnInfo,
    DataType,
    ForeignKey,
    ModelError,
    Options,
    Part,
    Source,
    SourceError,
    TableInfo,
    Test,
    names,
)
from starloom.testing import SourceSuite

from support.memory import records
from support.suites import complaint

pytestmark = pytest.mark.extended

SECRET = "right-secret-41aa"
ROWS = records("Id Name Seen", (1, "a", 5), (2, "b", 7), (3, None, 7), (4, "b", None))
SCHEMA = pa.Table.from_pylist(ROWS).schema
COLUMNS = tuple(
    ColumnInfo(name, DataType(kind))
    for name, kind in [("Id", "integer"), ("Name", "text"), ("Seen", "integer")]
)


class Sound(Source):
    type = "sound"
    pushes_down = frozenset({"columns", "filter", "cursor"})

    token: SecretStr = Field(description="Proves who asks.")

    def tables(self):
        return ["rows", "none"]

    def describe(self, table):
        return TableInfo(table, COLUMNS, key=("Id",))

    def parts(self, table, clock):
        return [Part("all", str(self.rows(table)))]

    def read(self, request):
        self.log_in(request)
        rows = [
            row
            for row in self.rows(request.table)
            if not request.filter or self.passes(row, request.filter)
            if not request.cursor or self.is_new(row["Seen"], int(request.cursor.values[0]))
        ]
        batch = pa.RecordBatch.from_pylist(rows, SCHEMA)
        yield batch.select(self.wanted(request.columns or SCHEMA.names))

    def rows(self, table):
        if names.resolve(table, self.tables(), "table") == "none":
            return []
        return ROWS[:-1] if (self.folder / "changed").exists() else ROWS

    def log_in(self, request):
        if self.token.get_secret_value() != SECRET:
            raise SourceError("The token was refused.")

    def passes(self, row, test):
        if isinstance(test, Test) and test.operator == "=":
            return str(row[test.column]) == test.values[0]
        return True

    def is_new(self, seen, bound):
        return seen is None or seen >= bound

    def wanted(self, columns):
        return [name for name in SCHEMA.names if names.find(name, columns)]


SETTINGS = {
    "table": "rows",
    "empty_table": "none",
    "cursor": "Seen",
    "change": lambda self, folder: (folder / "changed").touch(),
}


class TestTheSoundOnePasses(type("Suite", (SourceSuite,), SETTINGS)):
    @pytest.fixture
    def options(self):
        return {"type": Sound, "token": SECRET}


def described(**changes):
    return {"describe": lambda self, table: replace(Sound.describe(self, table), **changes)}


def reading(change):
    return {"read": lambda self, request: change(Sound.read(self, request), request)}


def refusing(spell):
    def log_in(self, request):
        if (token := self.token.get_secret_value()) != SECRET:
            raise SourceError(f"{spell(token)} was refused.")

    return {"log_in": log_in}


def telling(tell):
    return {"log_in": lambda self, request: tell(request, self.token.get_secret_value())}


def field(name, type_, default):
    return {"__annotations__": {name: type_}, name: default}


def first_branch_only(self, row, test):
    return Sound.passes(self, row, test.parts[0] if isinstance(test, AnyOf) else test)


class Login(Options):
    password: str = Field(description="In the clear.")


TICKS = iter(range(10**6))
MISTAKES = {
    "a described column is not read": (
        described(columns=(*COLUMNS, ColumnInfo("Fax"))), "describe", "only one has 'Fax'",
    ),
    "a read column is not described": (
        described(columns=COLUMNS[:2]), "describe", "only one has 'Seen'",
    ),
    "a wrong type": (
        described(columns=(*COLUMNS[:2], ColumnInfo("Seen", DataType("date")))),
        "describe", "'Seen' is date, but it loads as integer",
    ),
    "a key that repeats": (described(key=("Name",)), "keys", "The key 'Name' repeats"),
    "a foreign key to nowhere": (
        described(foreign_keys=(ForeignKey(("Id",), "gone", ("Id",)),)), "keys", "no such column",
    ),
    "an ignored cursor": ({"is_new": lambda *_: True}, "cursor", "Apply `request.cursor`"),
    "a cursor that loses ties": (
        {"is_new": lambda _, seen, bound: seen is None or seen > bound}, "cursor", "rows that tie",
    ),
    "a cursor that loses NULLs": (
        {"is_new": lambda _, seen, bound: (seen or 0) >= bound}, "cursor", "cursor is NULL",
    ),
    "an ignored filter": ({"passes": lambda *_: True}, "filters", "Apply `request.filter`"),
    "an unknown test taken as false": (
        {"passes": lambda _, row, test: test.operator == "=" and Sound.passes(_, row, test)},
        "filters", "`Id <> 3` it loses",
    ),
    "a dropped branch of an or": ({"passes": first_branch_only}, "filters", "`Id = 3 or "),
    "ignored columns": ({"wanted": lambda *_: SCHEMA.names}, "columns", "Apply `request.columns`"),
    "columns by exact case": (
        {"wanted": lambda _, columns: [n for n in SCHEMA.names if n in columns]},
        "columns", "any letter case",
    ),
    "no batch for no rows": (
        reading(lambda batches, _: filter(len, batches)), "empty", "yield one empty batch",
    ),
    "a table for a batch": (
        reading(lambda batches, _: [pa.Table.from_batches(batches)]), "same_rows", "to_batches()",
    ),
    "too few for a limit": (
        reading(lambda batches, request: (b[: 1 if request.limit else 9] for b in batches)),
        "same_rows", "never less",
    ),
    "rows that differ by read": (
        {"rows": lambda *_: [row | {"Seen": next(TICKS)} for row in ROWS]},
        "same_rows", "Only one of two reads",
    ),
    "a state that is not JSON": (
        telling(lambda request, _: request.state.update(at=date(2025, 1, 1))),
        "same_rows", "only JSON values",
    ),
    "a traceback for a typo": (
        {"rows": lambda _, table: {"rows": ROWS}[table]}, "unknown_table", "not KeyError",
    ),
    "rows for a typo": ({"rows": lambda *_: ROWS}, "unknown_table", "must not load"),
    "a version that stays": (
        {"parts": lambda *_: [Part("all", "1")]}, "version", "its version did not",
    ),
    "a version that never stays": (
        {"parts": lambda *_: [Part("all", str(next(TICKS)))]}, "version", "every run reads it",
    ),
    "a secret in an error": (refusing(str), "secrets_stay", "shows in an error"),
    "a secret in a Basic header": (
        refusing(lambda token: b64encode(f"user:{token}".encode())), "secrets_stay", "in an error",
    ),
    "a secret in a warning": (
        telling(lambda request, token: request.warn(token)), "secrets_stay", "in a warning",
    ),
    "a secret in the log": (
        telling(lambda _, token: logging.getLogger().warning(token)), "secrets_stay", "in the log",
    ),
    "a secret in the state": (
        telling(lambda request, token: request.state.update(next=f"/rows?t={token}")),
        "secrets_stay", "stored between runs",
    ),
    "a credential as plain text": (
        field("api_key", str, Field("", description="A key.")), "credentials", "'api_key' looks",
    ),
    "a nested one": (
        field("login", Login | None, Field(None, description="Who.")), "credentials", "'password'",
    ),
    "no description": (field("region", str, "eu"), "descriptions", "'region' has no description"),
}  # fmt: skip


@pytest.mark.parametrize("mistake", MISTAKES)
def test_the_suite_names(request, mistake):
    changes, test, expected = MISTAKES[mistake]
    options = {"type": type("Broken", (Sound,), {"__module__": __name__, **changes})}
    message = complaint(request, SourceSuite, test, options | {"token": SECRET}, **SETTINGS)
    assert expected in message
    assert SECRET not in message


@pytest.mark.quick
def test_a_misspelt_claim_stops_the_suite(request):
    claim = {"__module__": __name__, "pushes_down": frozenset({"filters"})}
    options = {"type": type("Broken", (Sound,), claim), "token": SECRET}
    with pytest.raises(ModelError, match="`pushes_down` cannot be 'filters'"):
        complaint(request, SourceSuite, "same_rows", options, **SETTINGS)
