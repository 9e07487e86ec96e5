"""Recognises the stored files and codes under the names that an edit has given them."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from sqlglot import exp

from starloom.compile.pairing import SOURCE
from starloom.datatypes import TEXT
from starloom.plugin.parts import Listing
from starloom.plugin.request import Part
from starloom.run.load.spec import LoadSpec, ReadSplit
from starloom.run.load.stored import FILE, STATUS, StoredRows, is_in
from starloom.run.state import PartState, StagingState
from starloom.sql import trees
from starloom.sql.trees import Node, template


@dataclass(frozen=True)
class Move:
    """Each maps what was stored to what it is called now."""

    codes: dict[str, str] = field(default_factory=dict)
    tables: dict[str, str] = field(default_factory=dict)
    folders: dict[str, tuple[str, str]] = field(default_factory=dict)
    """A stored table → how the names of its files began, and how they begin now."""

    @classmethod
    def of(cls, spec: LoadSpec, stored: StagingState, present: Sequence[ReadSplit]) -> Move:
        own, was = spec.codes[0], stored.codes[0] if stored.codes else ""
        codes = {was: own} if was not in spec.codes and own not in stored.codes else {}
        paired = _paired([piece.table for piece in stored.pieces], spec.tables)
        tables, folders = dict(paired), dict[str, tuple[str, str]]()
        source = spec.source
        for old, new in ({table: table for table in spec.tables} | paired).items():
            had = [Part(p.part, p.version) for p in stored.pieces if p.table == old and p.part]
            has = [piece.part for piece in present if piece.table == new and piece.part]
            before = Listing(old, tuple(had), stored.settings.period)
            after = Listing(new, tuple(has), source.location_period())
            move = source.find_move(before, after) if had else None
            if move:
                folders[old] = move.old_prefix, move.new_prefix
            if move and move.table:
                tables[old] = move.table
        return cls(codes, tables, folders)

    def state(self, stored: StagingState) -> StagingState:
        codes = [self.codes.get(code, code) for code in stored.codes]
        return replace(stored, codes=codes, pieces=list(map(self._piece, stored.pieces)))

    def rows(self, rows: StoredRows, stored: StagingState) -> exp.Select:
        """The rows under their present names, always with a code and a file."""
        code: Node = trees.literal(stored.codes[0] if stored.codes else "")
        code = trees.column(SOURCE) if SOURCE in rows.names else code
        for old, new in self.codes.items():
            renamed = "CASE WHEN :code = :old THEN :new ELSE :code END"
            code = template(renamed, code=code, old=old, new=new)
        file: Node = trees.column(FILE) if FILE in rows.names else exp.Null()
        for table, (old, new) in self.folders.items():
            file = template(
                "CASE WHEN :is_its THEN :new || substring(:own, :start) ELSE :other END",
                is_its=is_in(FILE, [each.part for each in stored.pieces if each.table == table]),
                new=new,
                own=trees.column(FILE),
                start=len(old) + 1,
                other=file,
            )
        places = [trees.named(trees.cast(code, TEXT), SOURCE)]
        places.append(trees.named(trees.cast(file, TEXT), FILE))
        others = [name for name in rows.names if name not in (SOURCE, FILE)]
        return trees.select([*others, *places, STATUS], rows.select())

    def _piece(self, piece: PartState) -> PartState:
        old, new = self.folders.get(piece.table, ("", ""))
        return replace(
            piece,
            code=self.codes.get(piece.code, piece.code),
            table=self.tables.get(piece.table, piece.table),
            part=piece.part and new + piece.part.removeprefix(old),
        )


def _paired(stored: list[str], tables: list[str]) -> dict[str, str]:
    """A table that is gone is the one that is new, or the one whose name ends like its own."""
    gone = [table for table in dict.fromkeys(stored) if table not in tables]
    new = [table for table in tables if table not in stored]
    if len(gone) == len(new) == 1:
        return {gone[0]: new[0]}
    alike = {o: [n for n in new if posixpath.basename(n) == posixpath.basename(o)] for o in gone}
    return {old: found[0] for old, found in alike.items() if len(found) == 1}
