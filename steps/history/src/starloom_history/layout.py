"""The columns of a history table, which only ever gains columns and widens them."""

from __future__ import annotations

from dataclasses import dataclass, replace

from starloom import Column, DataType, ModelError, Relation, StoredTable, names
from starloom_history.notes import END, START, Notes

_NULL, _TEXT, _MOMENT = DataType("null"), DataType("text"), DataType("timestamptz")
_INFERRED_PRECISION = 18


@dataclass(frozen=True)
class Slot:
    """Where an input column is stored."""

    given: Column
    stored: Column
    was: DataType
    """The stored type before this run."""
    is_new: bool
    """Whether the input lacked it at the last run."""


@dataclass(frozen=True)
class Layout:
    slots: list[Slot]
    removed: list[Column]
    """Stored, but no longer in the input."""

    @classmethod
    def of(cls, rows: Relation, stored: StoredTable | None, notes: Notes) -> Layout:
        held = {names.fold(column.name): column for column in stored.columns} if stored else {}
        slots = []
        for column in rows.columns:
            name = names.fold(column.name)
            was = held.pop(name).type if name in held else _NULL
            before = DataType.parse(notes.types[name]) if name in notes.types else _NULL
            if stored and not _widens(before, column.type):
                raise ModelError(
                    f"The history holds '{column.name}' as {before}, but it is now {column.type}. "
                    f"Make it {before} with `types` before this step. {or_clear(stored)}"
                )
            type_ = was.meet(column.type) or _TEXT
            slots.append(Slot(column, replace(column, type=type_), was, name not in notes.present))
        return cls(slots, [column for column in held.values() if column.name not in (START, END)])

    @property
    def columns(self) -> list[Column]:
        times = [Column(START, _MOMENT), Column(END, _MOMENT)]
        return [*(slot.stored for slot in self.slots), *self.removed, *times]

    def noted(self, notes: Notes) -> Notes:
        given = {names.fold(slot.given.name): slot.given.type for slot in self.slots}
        types = notes.types | {name: str(type_) for name, type_ in given.items() if type_ != _NULL}
        return notes.model_copy(update={"types": types, "present": list(given)})


def or_clear(stored: StoredTable) -> str:
    return f"Or back the history up, and start anew with `starloom history clear '{stored.name}'`."


def _widens(old: DataType, new: DataType) -> bool:
    """An inferred number widens by gaining decimal places at the same precision."""
    if _NULL in (old, new) or (new.kind == "text" and old.kind != "text"):
        return True
    if old.meet(new) == new:
        return True
    if old.kind not in ("integer", "decimal") or new.kind not in ("integer", "decimal"):
        return False
    if new.scale > old.scale:
        return new.precision >= (old.precision or _INFERRED_PRECISION)
    return new.scale == old.scale and new.whole_digits >= old.whole_digits
