"""Shows that the scheduler's memory and open files stay flat. It needs Linux's /proc.

    make bench-scheduler [ARGS=--real]

`schedule serve` starts 500 processes back to back. After each it reads the published model again
and posts an alert. Without --real, a shell script stands in for the run, which saves ten minutes.
"""

import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.bench import Bench
from support.http import Server
from support.processes import STARLOOM

RUNS, MOST_GROWTH = 500, 0.02
# Like a run, it leaves a trace in the run log's folder, and prints a result.
STAND_IN = """#!/bin/sh
touch .starloom/runs
echo '{"status": "ok", "id": 1, "pipelines": {}}'
"""
WITH_STAND_IN = "import sys, starloom.__main__ as m; sys.executable = './stand-in'; m.main()"


def usage(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    kilobytes, threads = (
        int(re.search(rf"{key}:\s+(\d+)", status)[1]) for key in ("VmRSS", "Threads")
    )
    files = len(list(Path(f"/proc/{pid}/fd").iterdir()))
    return {"megabytes": round(kilobytes / 1024, 1), "threads": threads, "open files": files}


def measure(bench, hook, is_real):
    """The usage at each tenth of the runs, taken while the scheduler waits for the webhook."""
    samples = {}

    def sample(request):
        if (done := len(hook.requests)) % (RUNS // 10) == 0:
            samples[done] = usage(scheduler.pid)
            print(done, json.dumps(samples[done]), flush=True)
        return {}

    hook.on("/", sample)
    bench.write("t.csv", "id\n1\n")
    bench.model(
        sources={"s": {"type": "csv", "path": "."}},
        pipelines={"T": {"source": "s", "table": "t.csv"}},
        schedules={name: {"every": "1 second", "email_on": "always"} for name in "abcdefghij"},
        alerts={"webhook": f"{hook.url}/"},
    )
    bench.run()
    bench.write("stand-in", STAND_IN).chmod(0o700)
    program = [STARLOOM] if is_real else [sys.executable, "-c", WITH_STAND_IN]
    command = [*program, "schedule", "serve"]
    with subprocess.Popen(command, cwd=bench.folder, stderr=subprocess.DEVNULL) as scheduler:
        try:
            while len(samples) < 10 and scheduler.poll() is None:
                time.sleep(0.5)
        finally:
            scheduler.terminate()
    assert len(samples) == 10, "The scheduler ended early."
    assert {each.json["status"] for each in hook.requests} == {"ok"}
    return list(samples.values())


if __name__ == "__main__":
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as folder, Server() as hook:
        first, *_, last = measure(Bench(Path(folder)), hook, "--real" in sys.argv)
    growth = last["megabytes"] / first["megabytes"] - 1
    print(f"Memory grew by {growth:.1%}, in {time.monotonic() - started:.0f} s.")
    sys.exit(growth > MOST_GROWTH or last["open files"] > first["open files"])
