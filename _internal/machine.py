"""How many cores and how much memory this process may use, containers' limits included."""

from __future__ import annotations

import contextlib
import math
import os
import pathlib
import re
from collections.abc import Iterator

CGROUPS = pathlib.Path("/sys/fs/cgroup")
MEMBERSHIPS = pathlib.Path("/proc/self/cgroup")


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for _, (quota, period) in *_limits("", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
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
    for folder, (limit,) in *_limits("", "memory.max"), *_limits("memory", "memory.limit_in_bytes"):
        limits.append(max(limit - _memory_in_use(folder), 0))
    return min(limits)


def _memory_in_use(cgroup: pathlib.Path) -> int:
    """Cached files do not count, since the kernel drops them when it needs the room."""
    used = 0
    for usage, prefix in ("memory.current", ""), ("memory.usage_in_bytes", "total_"):
        with contextlib.suppress(OSError):
            used = int((cgroup / usage).read_text())
            cached = re.findall(rf"^{prefix}(?:in)?active_file (\d+)", (cgroup / "memory.stat").read_text(), re.M)
            used -= sum(map(int, cached))
    return max(used, 0)


def _limits(controller: str, *files: str) -> Iterator[tuple[pathlib.Path, list[int]]]:
    """This process's cgroup and each one above it, with the numbers in `files`. In version 2, `controller` is ""."""
    own = pathlib.PurePosixPath()
    with contextlib.suppress(OSError):
        for _, controllers, path in (line.split(":", 2) for line in MEMBERSHIPS.read_text().splitlines()):
            if controller in controllers.split(","):
                own = pathlib.PurePosixPath(path.lstrip("/"))
    for group in own, *own.parents:
        with contextlib.suppress(OSError, ValueError):  # Without a limit, a file is missing or says "max" or -1.
            folder = CGROUPS / controller / group
            numbers = [int(word) for name in files for word in (folder / name).read_text().split()]
            if min(numbers) > 0:
                yield folder, numbers
