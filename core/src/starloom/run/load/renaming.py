"""Which of the columns that are loaded now each stored column has become."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from starloom import names
from starloom.run.load.plan import is_unchanged
from starloom.run.load.spec import LoadSpec, ReadSplit
from starloom.run.state import StagingState


def new_names(
    spec: LoadSpec,
    stored: StagingState,
    seen: Mapping[ReadSplit, Iterable[str]],
    rows: Mapping[ReadSplit, int],
) -> dict[str, str]:
    """Stored name → present name, whether or not a column of that name is loaded.

    `seen` and `rows` are the columns and the number of rows that each slice has just given.
    """
    present = [name for each in seen.values() for name in each] or spec.named_columns
    loaded = {names.fold(name): name for name in present}
    moved, found = _by_position(spec, stored, seen, rows), {}
    for column in (*stored.columns, *stored.retired):
        aliases = stored.settings.aliases
        spellings = [column.name, *aliases.get(names.find(column.name, aliases) or "", [])]
        options = [spec.renames.get(names.fold(name), name) for name in spellings]
        known = (loaded[names.fold(name)] for name in options if names.fold(name) in loaded)
        found[column.name] = moved.get(column.name) or next(known, options[0])
    return found


def _by_position(
    spec: LoadSpec,
    stored: StagingState,
    seen: Mapping[ReadSplit, Iterable[str]],
    rows: Mapping[ReadSplit, int],
) -> dict[str, str]:
    """Match columns by position, in a part that is unchanged or by the source's options."""
    settings = stored.settings
    is_whole = settings.has_all_columns and spec.wanted is None
    if (
        not is_whole
        or settings.options == spec.options
        or settings.aliases != spec.pipeline.aliases
    ):
        return {}
    known, pairs = {piece.id: piece for piece in stored.pieces}, set[tuple[str, str]]()
    for piece, columns in seen.items():
        before = known.get(piece.id)
        if before and is_unchanged(piece, before) and before.rows == rows.get(piece):
            now = list(columns)
            pairs.update(
                zip(before.columns, now, strict=True) if len(now) == len(before.columns) else ()
            )
    by_position = spec.source.names_by_position()
    if by_position and not pairs:
        for before in stored.pieces:
            for position, name in enumerate(before.columns, 1):
                new = by_position.get(position, name)
                pairs.add((name, spec.renames.get(names.fold(new), new)))
    return dict(pairs) if len(dict(pairs)) == len(pairs) else {}
