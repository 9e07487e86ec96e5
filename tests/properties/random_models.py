"""Random models over random tables. Every result has id, ref and v, so that steps compose."""

from dataclasses import dataclass, field

IDS = range(1, 9)
LOADS = {
    "full": {"source": "db"},
    "cursor": {"source": "db", "cursor": "at", "sync_deletes": True},
    "files": {"source": "files", "load": "incremental", "sync_deletes": True},
    "full files": {"source": "files"},
}
TYPES = dict.fromkeys(["id", "ref", "v"], "integer")


@dataclass
class Pipeline:
    options: dict
    key: list
    steps: list = field(default_factory=list)
    relationships: dict = field(default_factory=dict)
    has_history: bool = False

    def written(self):
        options = self.options | {"steps": self.steps, "relationships": self.relationships}
        return options | ({"materialize": "table"} if self.has_history else {})


class RandomModel:
    def __init__(self, random):
        self.random = random
        self.pipelines = {}
        self.loads = {f"t{number}": random.choice(list(LOADS)) for number in range(3)}
        for table, load in self.loads.items():
            name = f"{table}_*.csv" if "files" in load else table
            options = {"table": name, "key": "id", "types": TYPES, "allow_empty": True}
            self._add(table, Pipeline(LOADS[load] | options | {"columns": list(TYPES)}, ["id"]))
        for _ in range(random.randint(2, 3)):
            self.add_pipeline()

    def written(self):
        return {
            "sources": {"db": {"type": "memory", "retries": 0}, "files": {"type": "csv"}},
            "pipelines": {name: each.written() for name, each in self.pipelines.items()},
        }

    def add_pipeline(self):
        plain = [n for n, each in self.pipelines.items() if "RevisionStart" not in each.key]
        name = self.random.choice(plain)
        number = self.random.randrange(10**9)
        self._add(f"p{number}", Pipeline({"from": name}, list(self.pipelines[name].key)))

    def edit(self):
        """A change that keeps every key."""
        random, names = self.random, list(self.pipelines)
        name = random.choice(names)
        pipeline = self.pipelines[name]
        kind = random.choice(["step", "step", "materialize", "where", "add", "remove", "rename"])
        if kind == "step":
            make = random.choice([self._filter, self._calculation, self._lookup])
            pipeline.steps[:0] = make(pipeline, names[: names.index(name)])
        elif kind == "materialize":
            pipeline.options["materialize"] = random.choice(["table", "view"])
        elif kind == "where" and name in self.loads:
            pipeline.options["where"] = f"coalesce(v, 0) <> {random.randrange(5)}"
        elif kind == "rename":
            pipeline.options["physical_name"] = f"{name} {random.randrange(3)}"
        elif kind == "remove" and names[-1] not in self.loads:
            del self.pipelines[names[-1]]
        else:
            self.add_pipeline()

    def _add(self, name, pipeline):
        random, earlier = self.random, list(self.pipelines)
        by_row = [self._lookup] * 6 + [self._filter, self._calculation, self._rekey] * 2
        whole = [self._window, self._aggregate, self._union, self._subquery, self._unpivot]
        for _ in range(random.choice([0, 1, 1, 2, 3])):
            pipeline.steps += random.choice(by_row + whole)(pipeline, earlier)
        if (
            earlier
            and random.random() < 0.25
            and not any("group_by" in step for step in pipeline.steps)
        ):
            pipeline.steps.append({"type": "history", "track": random.choice(["v", "ref"])})
            pipeline.key, pipeline.has_history = [*pipeline.key, "RevisionStart"], True
        elif random.random() < 0.25:
            pipeline.options["materialize"] = random.choice(["table", "view"])
        self.pipelines[name] = pipeline

    def _lookup(self, pipeline, earlier):
        random = self.random
        targets = [n for n in earlier if set(self.pipelines[n].key) <= {"id", "RevisionStart"}]
        if not targets:
            return []
        name, target = f"r{len(pipeline.relationships)}", random.choice(targets)
        forms = [{"match": "ref"}] * 4 + [{"match": "ref", "when": f"{name}.v >= v"}]
        forms += [{"as_of": {"ref": "id"}}] * (self.pipelines[target].key == ["id"])
        pipeline.relationships[name] = {"to": target, **random.choice(forms)}
        path = [name]
        while self.pipelines[target].relationships and random.random() < 0.7:
            hop, relationship = random.choice(list(self.pipelines[target].relationships.items()))
            path, target = [*path, hop], relationship["to"]
        column = random.choice(["v", "v", "ref"])
        return [
            {"lookups": {"found": ".".join([*path, column])}},
            {"calculations": {column: f"(coalesce(found, 9) + {column}) % 9"}, "drop": "found"},
        ]

    def _filter(self, pipeline, earlier):
        return [{"filter": f"v is distinct from {self.random.randrange(5)}"}]

    def _calculation(self, pipeline, earlier):
        return [{"calculations": {"v": f"v // {self.random.randint(1, 3)}"}}]

    def _rekey(self, pipeline, earlier):
        moved = {"calculations": {"id": "9 - id"}}
        return self.random.choice([[moved], [{"rename": {"id": "no"}}, {"rename": {"no": "id"}}]])

    def _window(self, pipeline, earlier):
        window = self.random.choice(
            ["max(v) over (partition by ref)", "lag(v) over (order by ref)"]
        )
        return [{"calculations": {"v": window}}]

    def _subquery(self, pipeline, earlier):
        if not earlier:
            return []
        other = self.random.choice(earlier)
        return [{"calculations": {"v": f"v + (select count(*) from ${other}) % 3"}}]

    def _aggregate(self, pipeline, earlier, by="ref"):
        pipeline.key = ["id"]
        totals = {"total": "sum(v) % 9", "last": "max(ref)"}
        rename = {"total": "v", "last": "ref"} | ({by: "id"} if by != "id" else {})
        return [{"type": "aggregate", "group_by": by, "aggregates": totals, "rename": rename}]

    def _union(self, pipeline, earlier):
        if not earlier:
            return []
        union = {"type": "union", "with": self.random.choice(earlier), "key": []}
        return [union, *self._aggregate(pipeline, earlier, by="id")]

    def _unpivot(self, pipeline, earlier):
        if pipeline.key != ["id"]:
            return []
        pipeline.key = ["id", "part"]
        return [
            {"calculations": {"a": "v", "b": "ref"}, "drop": "v"},
            {"type": "unpivot", "columns": ["a", "b"], "pivot_column": "part", "value_column": "v"},
        ]


class RandomTables:
    """The sources' rows: in a database, or as files that arrive, change and go."""

    def __init__(self, random, loads, memory, bench):
        self._random, self._loads, self._memory, self._bench = random, loads, memory, bench
        self._files = {table: {} for table in loads}
        self._time = 0
        for table in loads:
            memory[table] = []
            self._put(table, [self._row(id_) for id_ in random.sample(IDS, 6)], file=0)

    def rows(self, table):
        """What staging must hold, before `where`."""
        files = [rows for _, rows in sorted(self._files[table].items())]
        latest = {row["id"]: row for rows in [self._memory[table], *files] for row in rows}
        return [(id_, row["ref"], row["v"]) for id_, row in sorted(latest.items())]

    def change(self):
        random = self._random
        table = random.choice(list(self._loads))
        file = random.randrange(3) if self._loads[table] == "files" else 0
        old = self._files[table].get(file, self._memory[table])
        touched = random.sample(IDS, random.randint(1, 3))
        rows = [row for row in old if row["id"] not in touched]
        self._put(table, rows + [self._row(id_) for id_ in touched if random.random() < 0.7], file)

    def _row(self, id_):
        self._time += self._random.randrange(2)
        ref, v = (self._random.choice([None, *values]) for values in (IDS, range(5)))
        return {"id": id_, "ref": ref, "v": v, "at": self._time}

    def _put(self, table, rows, file):
        if "files" not in self._loads[table]:
            self._memory[table] = rows
            return
        self._files[table][file] = rows
        lines = [",".join("" if row[c] is None else str(row[c]) for c in TYPES) for row in rows]
        path = self._bench.write(f"{table}_{file}.csv", "\n".join(["id,ref,v", *lines]) + "\n")
        if not rows and file:
            path.unlink()
