"""Commands that go on while a test looks at them."""

import subprocess
import time
from contextlib import contextmanager

from support.processes import STARLOOM


def until(is_so):
    deadline = time.monotonic() + 60
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def started(bench, *arguments):
    with subprocess.Popen(
        [STARLOOM, *arguments],
        cwd=bench.folder,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def log(bench):
    return [(each.trigger, each.status) for each in reversed(bench.project.runs().latest())]
