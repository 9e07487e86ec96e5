"""Decides what to read, and which of the stored rows that replaces."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from starloom import names
from starloom.errors import ModelError, SourceError
from starloom.run.load.job import Job, Slice
from starloom.run.load.reaching import reaching, slices_of
from starloom.run.state import Loaded, Piece


@dataclass
class LoadPlan:
    reason: str
    present: list[Slice]
    """All that the sources which can be reached have."""
    slices: list[Slice]
    """What is read."""
    is_reload: bool = False
    replaced_codes: set[str] = field(default_factory=set)
    """The sources whose stored rows all go."""
    replaced_files: set[tuple[str, str]] = field(default_factory=set)
    """The code and name of each file whose stored rows go."""
    kept_pieces: list[Piece] = field(default_factory=list)
    """Those that are not read, and whose rows stay."""
    resumes: bool = False
    """Whether reads go on from the saved cursors and bookmarks."""

    @property
    def is_idle(self) -> bool:
        return not (self.slices or self.replaced_codes or self.replaced_files)

    @property
    def replaces_every_file(self) -> bool:
        """Whether it reads files alone, and no stored row is left beside them."""
        has_files_only = all(piece.part for piece in self.present)
        return bool(self.replaced_files) and has_files_only and not self.kept_pieces

    def with_everything(self, job: Job, reason: str) -> LoadPlan:
        """The same load, reading all that the source has. Rows that it no longer has still stay."""
        ids = {piece.id for piece in self.present}
        files = (
            set()
            if job.cursor
            else {(piece.code, piece.part.name) for piece in self.present if piece.part}
        )
        return replace(
            self,
            reason=reason,
            slices=self.present,
            replaced_files=self.replaced_files | files,
            kept_pieces=[piece for piece in self.kept_pieces if piece.id not in ids],
            resumes=False,
        )


def plan_load(job: Job, stored: Loaded | None, full: bool) -> LoadPlan:
    reload = _why_reload(job, stored, full)
    if stored and not reload and job.mode == "once" and set(stored.codes) >= set(job.codes):
        return LoadPlan("it is loaded once", [], [], kept_pieces=stored.pieces)
    with reaching(job.whole_tables()[0]):
        if job.mode == "incremental" and not (job.key or job.pipeline.replace_by):
            raise ModelError("An incremental load needs a `key`, or `replace_by`.", at=("load",))
    present = slices_of(job)
    if not present and not stored and not job.pipeline.allow_empty:
        raise SourceError(f"No file matches {names.listed(job.tables)}.", at=("table",))
    online = set(job.codes) - job.offline
    known = {piece.id: piece for piece in stored.pieces} if stored else {}
    if stored is None or reload:
        kept = [piece for piece in known.values() if piece.code in job.offline]
        return LoadPlan(reload or "", present, present, True, online, kept_pieces=kept)

    replaced = online - set(stored.codes)
    if job.mode == "full":
        replaced |= {piece.code for piece in present if piece.part is None}
    slices = [
        piece
        for piece in present
        if piece.code in replaced
        or (job.mode != "once" and not _is_unchanged(piece, known.get(piece.id)))
    ]
    gone = {id_ for id_ in known.keys() - {piece.id for piece in present} if id_[0] in online}
    if not (job.mode == "full" or job.pipeline.sync_deletes):
        gone = set()
    changed = {piece.id for piece in slices if piece.id in known and not job.cursor}
    read = {piece.id for piece in slices} | gone
    plan = LoadPlan(
        _describe(slices, gone, job),
        present,
        slices,
        replaced_codes=replaced,
        replaced_files={(code, part) for code, _, part in changed | gone if part},
        kept_pieces=[
            piece for piece in known.values() if piece.id not in read and piece.code not in replaced
        ],
        resumes=job.mode == "incremental",
    )
    if (
        job.mode == "incremental"
        and job.filter_columns
        and not job.cursor
        and _is_out_of_order(plan)
    ):
        # Staging has no trace of the keys that a later file took out of it.
        return plan.with_everything(job, "an earlier file changed")
    return plan


def _why_reload(job: Job, stored: Loaded | None, full: bool) -> str | None:
    if stored is None:
        return "first run"
    if stored.definition != job.definition:
        return "its definition changed"
    if stored.date_range != job.date_range:
        return "the date range changed"
    return "--full" if full and job.mode != "once" else None


def _is_unchanged(piece: Slice, known: Piece | None) -> bool:
    return bool(piece.part and piece.part.version and known and known.version == piece.part.version)


def _is_out_of_order(plan: LoadPlan) -> bool:
    first = min((piece.part.name for piece in plan.slices if piece.part), default=None)
    return bool(plan.replaced_files) or any(
        first and (piece.part or "") > first for piece in plan.kept_pieces
    )


def _describe(slices: list[Slice], gone: set[tuple[str, str, str | None]], job: Job) -> str:
    if any(piece.part is None for piece in slices):
        return "from its cursor" if job.cursor else ""
    removed = [f"{len(gone)} removed"] if gone else []
    return (
        ", ".join([f"{len(slices)} new or changed", *removed]) if slices or gone else "nothing new"
    )
