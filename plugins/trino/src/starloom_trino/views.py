"""Creates the views that readers see. Each shows the rows that the pointer row selects."""

from __future__ import annotations

from sqlglot import exp

from starloom import ModelError, sql
from starloom.portable import Catalog, Entry, Stored, Translator
from starloom_trino.connection import POINTER, TrinoConnection, fields_of
from starloom_trino.dialect import STATE


class Views:
    def __init__(self, run: TrinoConnection) -> None:
        self.descriptions: dict[str, str | None] | None = None
        self._run, self._dialect = run, run.dialect
        self._translator = Translator(run.dialect, run.timezone, self._find)

    def repair(self) -> None:
        """Repair the views after a run that may have ended between its switch and its views."""
        catalog = self._run.catalog
        statements = self._dropping(catalog.notes.get("dropped", []))
        for statement in [*statements, *self._creating(list(catalog))]:
            self._run.cluster.rows(statement)
        self._run.present = self._run.listing(sorted({STATE, *(s for s, _ in self._run.present)}))

    def changes(self, before: Catalog) -> list[str]:
        """Return the statements to run after the switch, and note them in the catalog as done."""
        catalog, made = self._run.catalog, before.notes.get("views", {})
        if self.descriptions is not None:
            catalog.notes["descriptions"] = {k: v for k, v in self.descriptions.items() if v}
        marks = {".".join(entry.key): self._fingerprint(entry) for entry in catalog}
        stale = [
            entry
            for entry in catalog
            if made.get(id_ := ".".join(entry.key)) != marks[id_]
            or (entry.schema, self._dialect.name(entry.name)) not in self._run.present
        ]
        statements = self._creating(stale)
        dropped = [[e.schema, e.name] for e in before if e.key not in catalog.entries]
        catalog.notes |= {"views": marks, "dropped": dropped}
        return [*statements, *self._dropping(dropped)]

    def _creating(self, entries: list[Entry]) -> list[str]:
        dialect, catalog = self._dialect, self._run.catalog
        schemas = {entry.schema for entry in entries} - {schema for schema, _ in self._run.present}
        statements = [
            f"CREATE SCHEMA IF NOT EXISTS {dialect.quoted(dialect.schema(name))}"
            for name in schemas
        ]
        for entry in entries:
            table = exp.Table(this=sql.identifier(entry.name), db=sql.identifier(entry.schema))
            try:
                query = self._translator.query(sql.select([exp.Star()], table)).sql
            except ModelError:  # After a partial run, a view may no longer fit its tables.
                del catalog.entries[entry.key]
                continue
            description = self._description(entry)
            comment = f" COMMENT {dialect.string(description)}" if description else ""
            address = self._address(entry.schema, entry.name)
            statements.append(f"CREATE OR REPLACE VIEW {address}{comment} AS {query}")
        return statements

    def _dropping(self, views: list[list[str]]) -> list[str]:
        return [f"DROP VIEW IF EXISTS {self._address(*each)}" for each in views]

    def _find(self, table: exp.Table) -> Stored | exp.Query:
        """Resolve a table.

        The pointer is read first, so that a reader's rows are never older than it.
        """
        entry = self._run.catalog[table]
        if entry.definition:
            return entry.query
        name, own = entry.place["table"], self._dialect.own
        source = (
            f"(SELECT rows.* FROM {own(POINTER)} AS pointer JOIN {own(name)} AS rows "
            f"ON generation = generations['{name}'] "
            "AND since <= run AND (until IS NULL OR until > run))"
        )
        return Stored(source, entry.columns, fields_of(entry))

    def _fingerprint(self, entry: Entry) -> str:
        catalog = self._run.catalog
        tables = catalog.tables_under(entry) if entry.definition else [entry]
        places = [each.place["table"] for each in tables]
        return catalog.fingerprint(entry, places, self._run.timezone, self._description(entry))

    def _description(self, entry: Entry) -> str | None:
        known = self._run.catalog.notes.get("descriptions", {})
        return known.get(entry.key[1]) if entry.schema == "warehouse" else None

    def _address(self, schema: str, name: str) -> str:
        return self._dialect.quoted(self._dialect.schema(schema), self._dialect.name(name))
