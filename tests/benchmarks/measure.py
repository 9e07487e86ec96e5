"""What a command costs, and the machine that it ran on."""

import json
import os
import platform
import re
import subprocess
import sys
import time
from dataclasses import astuple, dataclass
from pathlib import Path

NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "RUNTIME__DLTHUB_TELEMETRY": "false",
    "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
    "SQLMESH__DISABLE_ANONYMIZED_ANALYTICS": "true",
}


@dataclass(frozen=True)
class Cost:
    wall_seconds: float
    cpu_seconds: float
    """User and system time, with that of the processes that the command waited for."""
    peak_mb: float
    """The greatest resident size of any one of those processes, in MiB."""


def measure(command, cwd=None, env=None):
    """Run a command that must succeed. `env` adds to the environment."""
    # A child's peak starts at its parent's, so the command gets a small parent of its own.
    finished = subprocess.run(
        [sys.executable, "-IS", __file__, *map(str, command)],
        cwd=cwd,
        env=os.environ | NO_TELEMETRY | {"PYTHONDONTWRITEBYTECODE": ""} | (env or {}),
        capture_output=True,
        text=True,
    )
    if finished.returncode:
        raise RuntimeError(f"{Path(command[0]).name} failed:\n{finished.stderr[-4000:]}")
    return Cost(*json.loads(finished.stdout))


def median(costs):
    """Of each figure on its own; for an even count, the higher."""
    figures = zip(*map(astuple, costs), strict=True)
    return Cost(*(sorted(each)[len(each) // 2] for each in figures))


def hardware():
    info = Path("/proc/cpuinfo")
    model = info.exists() and re.search(r"^model name\s*: (.+)", info.read_text(), re.MULTILINE)
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"{model[1] if model else platform.machine()}, {cores} cores, {memory:.0f} GB, "
        f"{platform.system()}, Python {platform.python_version()}, load {os.getloadavg()[0]:.1f}"
    )


def _launch(command):
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter() - start
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(json.dumps([wall, usage.ru_utime + usage.ru_stime, peak]))
    return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    sys.exit(_launch(sys.argv[1:]))
