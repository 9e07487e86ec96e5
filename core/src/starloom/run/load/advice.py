"""The ways on, for a run that stops to protect rows which only the warehouse has."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from starloom import names
from starloom.run.load.spec import LoadSpec

if TYPE_CHECKING:
    from starloom.reading.values.column import ColumnReader


def or_drop(spec: LoadSpec) -> str:
    """The command is for this pipeline alone, so that following it costs no other its rows."""
    name, alone = names.command(spec.name), " --no-dependencies" * bool(spec.model.uses[spec.name])
    return (
        f"Or give such rows up: some with `starloom unload {name}`, or all with "
        f"`starloom run {name}{alone} --full --drop-missing`."
    )


def lost_columns(spec: LoadSpec, counts: Mapping[str, int], loaded: Sequence[ColumnReader]) -> str:
    name, count = next(iter(counts.items()))
    meant = names.nearest(name, [reader.name for reader in loaded]) or "New Name"
    return (
        f"The source has no column {names.listed(counts)} now, but the warehouse has values there "
        f"in {names.counted(count, 'row')} that the source no longer has. If it has another name, "
        f"say so, as in `aliases: {{{meant}: {name}}}`. To go on without it, list the `columns` to "
        f"load. {or_drop(spec)}"
    )
