"""Puts the incoming rows into staging, in place of those that they replace, and logs the
changes."""

from __future__ import annotations

from sqlglot import exp

from starloom.compile.pairing import SOURCE
from starloom.run.changes import among, differences, staging_log
from starloom.run.load.incoming import FILE, Incoming, source_key_guard
from starloom.run.load.reading import Reading
from starloom.run.reshape import reshaped
from starloom.run.state import Loaded
from starloom.run.workbench import Workbench
from starloom.sql import trees
from starloom.sql.trees import Node, template


class Merge:
    def __init__(
        self, bench: Workbench, reading: Reading, loaded: Loaded, incoming: Incoming
    ) -> None:
        self._bench, self._store, self._incoming = bench, bench.store, incoming
        self._job, self._plan, self._stored, self._loaded = (
            reading.job,
            reading.plan,
            reading.stored,
            loaded,
        )
        self._staging = loaded.relation(self._job.name)
        self._log = staging_log(self._job.name)

    @property
    def replaces_all(self) -> bool:
        if self._stored is None:
            return True
        if self._incoming.has_moved and not self._plan.is_reload:
            return False
        is_all_new = self._job.mode == "full" and not self._plan.kept_pieces
        files_only = (is_all_new or self._plan.replaces_every_file) and not self._job.offline
        return files_only or self._plan.replaced_codes == set(self._job.codes)

    def has_uncovered_rows(self) -> bool:
        """Whether a file has lost a key or group that an earlier file may have too."""
        if self.replaces_all or not (self._incoming.competes_by_file and self._plan.replaced_files):
            return False
        assert self._stored
        stored = self._stored.relation(self._job.name)
        lost = [exp.Not(this=self._is_incoming(columns)) for columns in self._incoming.identities]
        where = trees.all_of([self._in_replaced_files(), trees.any_of(lost)])
        return self._store.has_rows(trees.select([exp.Null()], stored.table, where))

    def apply(self, remaining_keys: exp.Table | None) -> int:
        """Returns how many rows really changed. `remaining_keys` are all that the source still
        has."""
        stored, loaded = self._stored, self._loaded
        is_alike = (
            stored is not None
            and not self._plan.is_reload
            and [(c.name, c.type) for c in stored.columns]
            == [(c.name, c.type) for c in loaded.columns]
            and stored.key == loaded.key
        )
        if self.replaces_all:
            count = self._replace_all(compare=is_alike)
        else:
            if not is_alike:
                self._reshape()
            count = self._replace_some(remaining_keys)
        if stored is None or not is_alike or stored.visible != loaded.visible:
            self._bench.log.reset(self._log)
        return count

    def _replace_all(self, compare: bool) -> int:
        store, incoming, staging = self._store, self._incoming, self._staging
        count = self._log_changes(staging.table) if compare else None
        if count == 0 and not staging.find(FILE):
            assert self._stored
            self._loaded.rows = self._stored.rows
        elif (
            incoming.rows.table.db
            and incoming.passes is None
            and incoming.rows.names == staging.names
        ):
            store.rename(incoming.rows.table, staging.table)
            self._loaded.rows = store.count(staging.table)
        else:
            self._loaded.rows = store.create_table(staging.table, incoming.query())
        return self._loaded.rows if count is None else count

    def _replace_some(self, remaining_keys: exp.Table | None) -> int:
        assert self._stored
        store, incoming, staging = self._store, self._incoming, self._staging
        self._yield_to_later_files()
        replaced = [self._is_incoming(columns) for columns in incoming.identities]
        if not incoming.has_moved:
            replaced += [self._in_replaced_files(), self._in_replaced_sources()]
        if remaining_keys:
            replaced.append(self._is_deleted(remaining_keys))
        goes = trees.any_of(each for each in replaced if each != exp.false())
        count = self._log_changes(
            trees.select(self._loaded.visible, staging.table.copy(), goes.copy())
        )
        self._loaded.rows = self._stored.rows
        if count or staging.find(FILE):
            self._loaded.rows -= store.delete(staging.table, goes)
            self._loaded.rows += store.insert(staging.table, staging.names, incoming.query())
        if self._loaded.unique and (self._job.mode != "incremental" or self._plan.is_reload):
            is_new = None if self._plan.is_reload else self._is_incoming(self._loaded.key)
            self._bench.enforce(
                [source_key_guard(self._job, staging, is_new)], self._job.pipeline.sensitive
            )
        return count

    def _log_changes(self, old: Node) -> int:
        key = self._loaded.key if self._loaded.unique else []
        query = differences(
            old, self._incoming.query(), self._loaded.visible, key or self._loaded.visible
        )
        changed, count = self._store.hold(query)
        if count:
            self._bench.log.record(self._log, changed, key)
        return count

    def _reshape(self) -> None:
        assert self._stored
        stored = self._stored.relation(self._job.name)
        stays = (
            exp.Not(this=exp.Paren(this=self._in_replaced_sources()))
            if stored.find(SOURCE)
            else None
        )
        query, guards = reshaped(stored, self._staging.columns, stays)
        self._bench.enforce(guards, self._job.pipeline.sensitive)
        if self._staging.find(SOURCE) and not stored.find(
            SOURCE
        ):  # The source has just got children.
            position = self._staging.names.index(SOURCE)
            query.expressions[position].replace(
                trees.named(trees.literal(self._job.codes[0]), SOURCE)
            )
        self._stored.rows = self._store.replace(self._staging.table, query)

    def _yield_to_later_files(self) -> None:
        """For a key, or a value of `replace_by`, the greatest file name wins, though it came
        first."""
        incoming, staging = self._incoming, self._staging
        first = min((piece.part.name for piece in self._plan.slices if piece.part), default=None)
        if not incoming.competes_by_file or not any(
            first and (p.part or "") > first for p in self._plan.kept_pieces
        ):
            return
        name = incoming.rows.table.name
        for columns in incoming.identities:
            same = [trees.same(trees.column(c, name), trees.column(c, "stored")) for c in columns]
            later = template(":a > :b", a=trees.column(FILE, "stored"), b=trees.column(FILE, name))
            stays = trees.select(
                [*columns, FILE],
                staging.table.copy(),
                exp.Not(this=exp.Paren(this=self._in_replaced_files())),
            )
            rivals = trees.select(
                [exp.Null()], trees.aliased(stays, "stored"), trees.all_of([*same, later])
            )
            self._store.delete(incoming.rows.table, exp.Exists(this=rivals))

    def _is_incoming(self, columns: list[str]) -> Node:
        nullable = columns != self._loaded.key or not self._loaded.unique
        return among(self._job.name, columns, self._incoming.rows.table, nullable=nullable)

    def _is_deleted(self, remaining_keys: exp.Table) -> Node:
        columns = self._incoming.identities[0]
        is_there = among(self._job.name, columns, remaining_keys, nullable=True)
        online = [code for code in self._job.codes if code not in self._job.offline]
        return trees.all_of([self._is_from(online), exp.Not(this=is_there)])

    def _in_replaced_sources(self) -> Node:
        if self._plan.is_reload and self._staging.find(
            SOURCE
        ):  # Children may have been removed too.
            return exp.Not(this=self._is_from(sorted(self._job.offline)))
        return self._is_from(sorted(self._plan.replaced_codes))

    def _in_replaced_files(self) -> Node:
        files: dict[str, list[Node]] = {}
        for code, name in sorted(self._plan.replaced_files):
            files.setdefault(code, []).append(trees.literal(name))
        return trees.any_of(
            trees.all_of(
                [self._is_from([code]), exp.In(this=trees.column(FILE), expressions=listed)]
            )
            for code, listed in files.items()
        )

    def _is_from(self, codes: list[str]) -> Node:
        if not codes or not self._staging.find(SOURCE):
            return exp.Boolean(this=bool(codes))
        return exp.In(this=trees.column(SOURCE), expressions=list(map(trees.literal, codes)))
