"""Decides what to read, and which of the stored rows that replaces."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from starloom import names
from starloom.errors import ModelError, SourceError
from starloom.run.load.moves import Move
from starloom.run.load.reaching import reaching, splits_of
from starloom.run.load.spec import LoadSpec, ReadSplit
from starloom.run.load.stored import File
from starloom.run.state import PartState, StagingState


@dataclass
class LoadPlan:
    reason: str
    present: list[ReadSplit]
    """All that the sources which can be reached have."""
    splits: list[ReadSplit]
    """What is read."""
    is_reload: bool = False
    """Whether staging is made anew, from what is read and the stored rows that must be kept."""
    replaced_codes: set[str] = field(default_factory=set)
    """The sources whose stored rows all go."""
    replaced_files: set[File] = field(default_factory=set)
    """The files whose stored rows go."""
    kept_pieces: list[PartState] = field(default_factory=list)
    """Those that are not read, and whose rows stay."""
    resumes: bool = False
    """Whether reads go on from the saved cursors and bookmarks."""
    earlier_cursors: dict[tuple[str, str], str] = field(default_factory=dict)
    """Code and table → a value to read from, in place of the saved one."""
    move: Move = field(default_factory=Move)
    looks_for_missing: bool = False
    """Whether a reload must find the stored rows that the source no longer has."""
    keeps_types: bool = True
    """Whether inferred types start from the stored ones, and so only widen."""

    @property
    def is_idle(self) -> bool:
        return not (self.splits or self.replaced_codes or self.replaced_files)

    @property
    def replaces_every_file(self) -> bool:
        """Whether it reads files alone, and no stored row is left beside them."""
        has_files_only = all(piece.part for piece in self.present)
        return bool(self.replaced_files) and has_files_only and not self.kept_pieces

    def with_everything(self, spec: LoadSpec, reason: str) -> LoadPlan:
        """The same load, reading all that the source has. Rows that it no longer has still stay."""
        files = {piece.file for piece in self.present if piece.part}
        return replace(
            self,
            reason=reason,
            splits=self.present,
            replaced_files=self.replaced_files | (set() if spec.cursor else files),
            kept_pieces=_unread(self.kept_pieces, self.present),
            resumes=False,
        )


def plan_load(spec: LoadSpec, stored: StagingState | None, full: bool) -> LoadPlan:
    reload = _why_reload(spec, stored, full)
    if stored and not reload and spec.mode == "once" and set(stored.codes) >= set(spec.codes):
        return LoadPlan("it is loaded once", [], [], kept_pieces=stored.pieces)
    with reaching(spec.whole_tables()[0]):
        if spec.mode == "incremental" and not (spec.key or spec.pipeline.replace_by):
            raise ModelError("An incremental load needs a `key`, or `replace_by`.", at=("load",))
        if (
            stored
            and not reload
            and spec.mode == "incremental"
            and not _is_same(spec.key, stored.key)
        ):
            reload = "its source's key changed"
    present = splits_of(spec)
    if not present and not stored and not spec.pipeline.allow_empty:
        raise SourceError(f"No file matches {names.listed(spec.tables)}.", at=("table",))
    if stored is None or reload:
        return plan_reload(spec, stored, present, reload or "")
    plan = _plan_update(spec, stored, present)
    if stored.lacks_hidden_rows and spec.mode == "incremental" and present and present[0].part:
        return plan.with_everything(spec, "its superseded rows were not stored yet")
    if spec.mode == "incremental" and _has_other_scope(stored, present):
        return plan.with_everything(spec, "its source now gives other rows")
    return plan


def _has_other_scope(stored: StagingState, present: list[ReadSplit]) -> bool:
    scopes = {piece.id: piece.version for piece in stored.pieces if not piece.part}
    for piece in present:
        with reaching(piece):
            if piece.id in scopes and scopes[piece.id] != piece.version:
                return True
    return False


def plan_reload(
    spec: LoadSpec, stored: StagingState | None, present: list[ReadSplit], reason: str
) -> LoadPlan:
    plan = LoadPlan(reason, present, present, True, set(spec.codes) - spec.offline)
    plan.keeps_types = spec.keeps_types
    if stored is None:
        return plan
    with reaching(spec.whole_tables()[0]):
        plan.move = Move.of(spec, stored, present)
    stored = plan.move.state(stored)
    was_only_copy = stored.settings.keeps_missing and not spec.drops_deleted
    if (
        spec.offline
        and was_only_copy
        and not (spec.mode == "incremental" and bool(spec.cursor) == bool(stored.settings.cursor))
    ):
        raise SourceError(
            f"{names.listed(sorted(spec.offline))} is offline, and the warehouse may have the only "
            "copy of its rows. Change how they are loaded once it is back."
        )
    plan.looks_for_missing = (spec.keeps_missing or was_only_copy) and not spec.drops_missing
    plan.kept_pieces = [
        piece
        for piece in _unread(stored.pieces, present)
        if piece.code in spec.offline
        or (plan.looks_for_missing and piece.code in spec.codes and _is_gone(spec, stored, piece))
    ]
    return plan


def _is_gone(spec: LoadSpec, stored: StagingState, piece: PartState) -> bool:
    """Of a piece that is not read. A file that an edit only leaves out can be loaded again."""
    source = spec.model.origins[spec.name][piece.code]
    if not piece.part or stored.settings.cursor:
        return True
    with reaching(ReadSplit(piece.code, source, piece.table)):
        return not source.has_part(piece.part)


def _plan_update(spec: LoadSpec, stored: StagingState, present: list[ReadSplit]) -> LoadPlan:
    online = set(spec.codes) - spec.offline
    known = {piece.id: piece for piece in stored.pieces}
    replaced = online - set(stored.codes)
    if spec.mode == "full":
        replaced |= {piece.code for piece in present if piece.part is None}
    splits = [
        piece
        for piece in present
        if piece.code in replaced
        or (spec.mode != "once" and not is_unchanged(piece, known.get(piece.id)))
    ]
    gone = set[File]()
    if spec.mode == "full" or spec.drops_deleted:
        gone = {piece.file for piece in _unread(stored.pieces, present) if piece.code in online}
    had = {piece.file for piece in stored.pieces if piece.part and not spec.cursor}
    changed = {piece.file for piece in splits} & had
    has_files = all(piece.part for piece in present)
    return LoadPlan(
        _describe(splits, len(gone), spec),
        present,
        splits,
        replaced_codes=replaced,
        replaced_files={file for file in changed | gone if file[1] or has_files},
        kept_pieces=[
            piece
            for piece in _unread(stored.pieces, splits)
            if piece.file not in gone and piece.code not in replaced
        ],
        resumes=spec.mode == "incremental",
        keeps_types=spec.keeps_types,
    )


def _why_reload(spec: LoadSpec, stored: StagingState | None, full: bool) -> str | None:
    if stored is None:
        return "first run"
    if stored.definition != spec.definition:
        return "its definition changed"
    if stored.date_range != spec.date_range:
        return "the date range changed"
    if {piece.code for piece in stored.pieces} - {*stored.codes, *spec.offline}:
        return "a source was offline at its last reload"
    return "--full" if full and spec.mode != "once" else None


def _is_same(one: list[str], other: list[str]) -> bool:
    return set(map(names.fold, one)) == set(map(names.fold, other))


def is_unchanged(piece: ReadSplit, known: PartState | None) -> bool:
    return bool(piece.part and piece.part.version and known and known.version == piece.part.version)


def _unread(pieces: list[PartState], splits: list[ReadSplit]) -> list[PartState]:
    """A file is known by its name, whichever glob finds it."""
    files, ids = {each.file for each in splits if each.part}, {each.id for each in splits}
    return [piece for piece in pieces if piece.file not in files and piece.id not in ids]


def _describe(splits: list[ReadSplit], gone: int, spec: LoadSpec) -> str:
    if any(piece.part is None for piece in splits):
        return "from its cursor" if spec.cursor else ""
    removed = [f"{gone} removed"] if gone else []
    return (
        ", ".join([f"{len(splits)} new or changed", *removed]) if splits or gone else "nothing new"
    )
