"""Kills a tap's child processes on Windows, with a job object in place of a process group."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager

# These describe JOBOBJECT_EXTENDED_LIMIT_INFORMATION, as 32-bit words on a 64-bit system.
_EXTENDED_LIMITS, _WORDS, _FLAGS_WORD, _KILL_ON_CLOSE = 9, 36, 4, 0x2000
_MAY_SET_QUOTA_AND_TERMINATE = 0x0101


@contextmanager
def in_a_job(pid: int) -> Iterator[None]:
    """Kill the process and all its children after the block, or when our own process ends."""
    if sys.platform != "win32":
        yield
        return
    import ctypes

    kernel, limits = ctypes.WinDLL("kernel32"), (ctypes.c_uint32 * _WORDS)()
    limits[_FLAGS_WORD] = _KILL_ON_CLOSE
    job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
    process = ctypes.c_void_p(kernel.OpenProcess(_MAY_SET_QUOTA_AND_TERMINATE, False, pid))
    try:
        kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, limits, ctypes.sizeof(limits))
        kernel.AssignProcessToJobObject(job, process)
        yield
    finally:
        kernel.CloseHandle(process)
        kernel.CloseHandle(job)
