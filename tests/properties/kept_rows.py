"""Random lives of one incremental pipeline, each beside a plain model of what it must hold.

The model knows nothing of staging, cursors or reloads. It remembers what the source has given.
"""

import os
import shutil
from dataclasses import dataclass, replace
from datetime import date, timedelta

import pyarrow as pa

import starloom

IDS, PARTS, NUMBERS = range(1, 7), "ab", (1, 2, 9, 10, 11)
TYPES = [None, "integer", "decimal(12,2)", "text"]


@dataclass(frozen=True)
class Row:
    id: int
    part: str
    v: int
    note: str | None
    is_bad: bool = False
    is_loaded: bool = True
    """False if `where` left it out when the source last gave it."""


class Life:
    """What files and tables have in common: the pipeline's options, and their edits."""

    def __init__(self, random, bench, number):
        self.random, self.bench, self.number = random, bench, number
        self.name, self.former, self.source = f"p{number}", None, f"s{number}"
        self.published_name = None
        self.syncs = random.random() < 0.25
        self.has_bad_rows = random.random() < 0.3
        self.value, self.type, self.left_out, self.has_note = "v", None, None, True
        self.edits = [self.retype, self.alias, self.rename, self.rename_source]
        self.edits += [self.filter] * 2 + [self.choose_columns] * (not self.has_bad_rows)

    def pipeline(self):
        types = {"n": "integer"} | ({self.value: self.type} if self.type else {})
        options = {"source": self.source, "load": "incremental", "types": types}
        options |= {"sync_deletes": self.syncs, "allow_empty": True}
        options["on_bad_row"] = "reject" if self.has_bad_rows else "fail"
        if self.value != "v":
            options["aliases"] = {self.value: ["v", "amount"]}
        if self.left_out is not None:
            options["where"] = f"cast({self.value} as double) <> {self.left_out}"
        if not self.has_note:
            options["columns"] = ["id", "part", self.value, "n"]
        return options | ({"renamed_from": self.former} if self.former else {})

    def retype(self):
        self.type = self.random.choice(TYPES)

    def alias(self):
        self.value = "amount"

    def filter(self):
        self.left_out = self.random.choice([None, 0, 1, 2])

    def choose_columns(self):
        self.has_note = not self.has_note

    def rename(self):
        self.former, self.name = self.published_name, f"{self.name}x"

    def rename_source(self):
        self.source += "x"

    def new_row(self, id_, part):
        is_bad = self.has_bad_rows and self.random.random() < 0.3
        return Row(id_, part, self.random.randrange(4), self.random.choice("xyz"), is_bad)

    def as_read(self, row):
        note = row.note if self.has_note else None
        return replace(row, note=note, is_loaded=row.v != self.left_out)

    def shown(self, rows):
        return sorted(
            (row.id, row.part, row.v, (row.note or "") if self.has_note else "")
            for row in rows
            if row.is_loaded and row.v != self.left_out
        )

    def refusal(self):
        """How the message begins with which the next run must stop, if it must."""


class Files(Life):
    def __init__(self, random, bench, number):
        super().__init__(random, bench, number)
        self.key = random.choice([("id",), ("id",), ("id", "part"), ()])
        self.by_part = not self.key or random.random() < 0.3
        self.folder, self.inner = f"f{number}", ""
        self.files, self.archive, self.given = {}, {}, {}
        self.loaded_key, self.place, self.untouched = self.key, None, set()
        self.edits += [self.move, self.move_into_table, self.set_option]
        self.trims = False
        if self.key and not self.has_bad_rows and random.random() < 0.4:
            self.edits = [edit for edit in self.edits if edit != self.filter] + [self.rekey] * 3
        self.changes = [self.write] * 4 + [self.remove] * 3 + [self.touch, self.put_back]
        self.write(is_first=True)

    def source_options(self):
        return {"type": "csv", "path": self.folder, "trim": self.trims}

    def pipeline(self):
        options = {"table": f"{self.inner}s_*.csv", "key": list(self.key)}
        return super().pipeline() | options | ({"replace_by": "part"} if self.by_part else {})

    def write(self, is_first=False):
        random, number = self.random, self.random.choice(NUMBERS)
        touched = random.sample(IDS, random.randint(1, 3))
        rows = [row for row in self.files.get(number, []) if row.id not in touched]
        rows += [self.new_row(i, random.choice(PARTS)) for i in touched if random.random() < 0.8]
        if is_first:
            rows = [Row(1, "a", 3, "x"), *(row for row in rows if row.id != 1)]
        self._save(number, rows)

    def remove(self):
        if self.files and self.published_name:
            number = self.random.choice(sorted(self.files))
            self.archive[number] = self.files.pop(number)
            self._path(number).unlink()

    def put_back(self):
        if numbers := sorted(set(self.archive) - set(self.files)):
            number = self.random.choice(numbers)
            self._save(number, self.archive[number])

    def touch(self):
        if self.files:
            os.utime(self._path(number := self.random.choice(sorted(self.files))))
            self.untouched.discard(number)

    def move(self):
        shutil.move(self.bench.folder / self.folder, self.bench.folder / f"{self.folder}x")
        self.folder += "x"

    def move_into_table(self):
        old, self.inner = {n: self._path(n) for n in self.files}, "" if self.inner else "in/"
        (self.bench.folder / self.folder / "in").mkdir(exist_ok=True)
        for number, path in old.items():
            path.rename(self._path(number))
        self.untouched.clear()

    def set_option(self):
        self.trims = not self.trims

    def rekey(self):
        self.key = ("id",) if len(self.key) == 2 else ("id", "part")

    def refusal(self):
        if not self.syncs and self._is_another_folder():
            return "Its source has changed"
        return "With this `key`" if not self.syncs and self._hides_an_only_copy() else None

    def _is_another_folder(self):
        """The folder has moved, and no file of a known name is the same or shares a row."""
        namesakes = [number for number in self.files if number in self.given]
        if self.place == (self.folder, self.inner) or self.untouched.intersection(namesakes):
            return False
        sets = [each for each in (self.loaded_key, ("part",) * self.by_part) if each]
        winners = self._winners(self.given, self.loaded_key)
        had = [(number, row) for number, row in winners if number in namesakes and row.is_loaded]
        return bool(had) and not any(
            _key_of(row, columns) == _key_of(new, columns)
            for number, row in had
            for new in self.files[number]
            for columns in sets
            if not new.is_bad
        )

    def _hides_an_only_copy(self):
        if self.key == self.loaded_key:
            return False
        shown = set(self._winners(self.given, self.loaded_key))
        given = self._with_present_files(self.given)
        gone = [
            {(n, row) for n, row in self._winners(given, key) if n not in self.files} & shown
            for key in (self.loaded_key, self.key)
        ]
        return bool(gone[0] - gone[1])

    def after_run(self, drops_missing):
        self.given = self._with_present_files(self.given)
        if self.syncs or drops_missing:
            self.given = {number: self.given[number] for number in self.files}
        self.loaded_key, self.place = self.key, (self.folder, self.inner)
        self.untouched = set(self.files)
        return self.shown(row for _, row in self._winners(self.given, self.key))

    def _with_present_files(self, given):
        """A bad row leaves the last good row of its file and key."""
        given = dict(given)
        for number, rows in self.files.items():
            bad = {_key_of(row, self.key) for row in rows if row.is_bad and self.key}
            last_good = [
                row
                for row in given.get(number, [])
                if not row.is_bad and _key_of(row, self.key) in bad
            ]
            given[number] = [*map(self.as_read, rows), *last_good]
        return given

    def _winners(self, given, key):
        rows = [(number, row) for number in given for row in given[number]]
        good = [(number, row) for number, row in rows if not row.is_bad]
        for number, row in good:
            rivals = [
                (n, each) for n, each in rows if key and _key_of(each, key) == _key_of(row, key)
            ]
            if any(n > number and not each.is_bad for n, each in rivals):
                continue
            last = max(n for n, each in good if each.part == row.part) if self.by_part else number
            if last == number or any(n >= last and each.is_bad for n, each in rivals):
                yield number, row

    def _save(self, number, rows):
        self.files[number] = rows
        self.untouched.discard(number)
        lines = [f"{r.id},{r.part},{r.v},{r.note},{'bad' if r.is_bad else 0}\n" for r in rows]
        header = f"id,part,{self.random.choice(['v', self.value])},note,n\n"
        self.bench.write(self._path(number), header + "".join(lines))

    def _path(self, number):
        return self.bench.folder / self.folder / f"{self.inner}s_{number}.csv"


class Table(Life):
    """A table that is read by a cursor, or by the connector's own bookmark."""

    def __init__(self, random, bench, number):
        super().__init__(random, bench, number)
        self.has_cursor = random.random() < 0.7
        self.rows, self.given, self.days = {1: (Row(1, "b", 3, "x"), 0)}, {}, 0
        self.key, self.place = ["id"], "here"
        self.edits += [self.rekey, self.move]
        self.changes = [self.write] * 4 + [self.purge] * 3
        self.changes += [self.mistype] * self.has_cursor + [self.backdate] * self.syncs
        self.write()

    def source_options(self):
        return {"type": "tables", "place": self.place}

    def pipeline(self):
        options = {"table": str(self.number), "key": self.key}
        return super().pipeline() | options | ({"cursor": "at"} if self.has_cursor else {})

    def write(self, day=None):
        for id_ in self.random.sample(IDS[1:], self.random.randint(1, 2)):
            self.days += self.random.randrange(2)
            self.rows[id_] = self.new_row(id_, PARTS[id_ % 2]), day or self.days

    def mistype(self):
        self.write(day=30_000)

    def backdate(self):
        unseen = [id_ for id_ in IDS if id_ not in self.given]
        if unseen:
            id_ = self.random.choice(unseen)
            self.rows[id_] = self.new_row(id_, PARTS[id_ % 2]), -5

    def purge(self):
        if self.rows and self.published_name:
            del self.rows[self.random.choice(sorted(self.rows))]

    def rekey(self):
        self.key = ["id"] if len(self.key) == 2 else ["id", "part"]

    def move(self):
        self.place += "x"

    def read(self, request):
        since = request.state.get("since", -99)
        if request.cursor:
            since = (date.fromisoformat(request.cursor.values[0]) - _day(0)).days
        if not self.has_cursor:
            request.state["since"] = self.days
        rows = [(row, day) for row, day in self.rows.values() if day >= since]
        columns = {
            "id": pa.array([row.id for row, _ in rows], pa.int64()),
            "part": pa.array([row.part for row, _ in rows], pa.string()),
            "v": pa.array([row.v for row, _ in rows], pa.int64()),
            "note": pa.array([row.note for row, _ in rows], pa.string()),
            "n": pa.array(["bad" if row.is_bad else "0" for row, _ in rows], pa.string()),
            "at": pa.array([_day(day) for _, day in rows], pa.date32()),
        }
        return pa.record_batch(columns)

    def after_run(self, drops_missing):
        read = {id_: self.as_read(row) for id_, (row, _) in self.rows.items() if not row.is_bad}
        self.given = {id_: row for id_, row in (self.given | read).items() if row.is_loaded}
        if self.syncs or drops_missing:
            self.given = {id_: row for id_, row in self.given.items() if id_ in self.rows}
        return self.shown(self.given.values())


class Tables:
    """The plugin that serves them."""

    def __init__(self, lives):
        self.lives = {str(life.number): life for life in lives}

    @starloom.hookimpl
    def starloom_sources(self):
        lives = self.lives

        class TablesSource(starloom.Source):
            type = "tables"
            pushes_down = frozenset({"cursor"})
            place: str

            def tables(self):
                return list(lives)

            def read(self, request):
                yield lives[request.table].read(request)

        return [TablesSource]


def _key_of(row, key):
    return tuple(getattr(row, name) for name in key)


def _day(number):
    return date(2025, 1, 1) + timedelta(number)
