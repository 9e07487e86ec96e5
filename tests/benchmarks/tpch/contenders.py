"""The same job in Starloom and in each peer, and the files that arrive for it."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from benchmarks.environments import BIN, WORK, python_with
from benchmarks.measure import measure
from benchmarks.tpch.checksums import ANALYTICS, TABLES, checksums

HERE = Path(__file__).parent
SCENARIOS = {"full": "base", "1% changed": "delta", "nothing changed": None}


def data_of(scale):
    folder = WORK / "data" / f"sf{scale}"
    if not folder.exists():
        unfinished = folder.with_name("unfinished")
        shutil.rmtree(unfinished, ignore_errors=True)
        python = python_with(HERE / "peers/hand/requirements.txt")
        command = [python, HERE / "make_data.py", unfinished, "--sf", scale]
        subprocess.run(command, check=True, stdout=sys.stderr)
        unfinished.rename(folder)
    return folder


@dataclass
class Peer:
    name: str
    folder: str
    options: tuple = ()
    needs_day: bool = False
    script: str = "run.py"
    file = "warehouse.duckdb"
    is_current = "valid_to IS NULL"

    def command(self, work, day):
        folder = HERE / "peers" / self.folder
        python = python_with(folder / "requirements.txt")
        days = [day] if self.needs_day else []
        return [python, folder / self.script, *self.options, work / "landing", work, *days]


@dataclass
class Starloom:
    name: str = "Starloom"
    warehouse: str = ""
    """The model's `warehouse`, if not the default."""
    model: str = "model"
    program: Path = BIN / "starloom"
    file = "starloom.duckdb"
    is_current = "IsCurrent"

    def command(self, work, day):
        model = (HERE / self.model / "starloom.yaml").read_text()
        (work / "starloom.yaml").write_text(
            model + (self.warehouse and f"warehouse: {self.warehouse}\n")
        )
        return [self.program, "run", "--model", work]


HAND = Peer("by hand", "hand")
PEERS = [
    Peer("dbt", "dlt_dbt", ("csv",)),
    Peer("SQLMesh", "sqlmesh", needs_day=True),
    Peer("dlt and dbt", "dlt_dbt", ("dlt",)),
]


@dataclass
class Job:
    name: str
    by_hand: Peer
    starloom: Starloom
    tables: dict

    def checksums(self, contender, work):
        return checksums(work / contender.file, contender.is_current, self.tables)


JOBS = {
    "star": Job("star", HAND, Starloom(), TABLES),
    "analytics": Job(
        "analytics",
        Peer("by hand", "hand", script="run_analytics.py"),
        Starloom(model="analytics"),
        ANALYTICS,
    ),
}


def land(folder, work):
    for file in folder.glob("*/*.csv"):
        landed = work / "landing" / file.parent.name / file.name
        landed.parent.mkdir(parents=True, exist_ok=True)
        landed.hardlink_to(file)


def play(contender, data):
    """Yields each scenario, its cost and the folder of the warehouse, starting from nothing."""
    work = WORK / "work"
    shutil.rmtree(work, ignore_errors=True)
    for day, (scenario, arriving) in enumerate(SCENARIOS.items()):
        if arriving:
            land(data / arriving, work)
        yield scenario, measure(contender.command(work, day)), work
    shutil.rmtree(work)
