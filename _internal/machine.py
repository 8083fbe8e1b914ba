"""How many cores and how much memory this process may use, containers' limits included."""

from __future__ import annotations

import contextlib
import math
import os
import pathlib
import re

_CGROUP = pathlib.Path("/sys/fs/cgroup")


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with contextlib.suppress(OSError, ValueError):  # Without a limit, the file is missing or says "max".
        quota, period = map(int, (_CGROUP / "cpu.max").read_text().split())
        cores = min(cores, math.ceil(quota / period))
    return cores


def available_memory() -> float:
    """In bytes. Infinite where the system does not say."""
    limits = [math.inf]
    with contextlib.suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with contextlib.suppress(OSError):
        kibibytes = re.findall(r"MemAvailable:\s*(\d+)", pathlib.Path("/proc/meminfo").read_text())
        limits += [int(amount) * 1024 for amount in kibibytes]
    for name in "memory.max", "memory/memory.limit_in_bytes":
        with contextlib.suppress(OSError, ValueError):
            limits.append(int((_CGROUP / name).read_text()))
    return min(limits)
