"""The limits of cgroups, read from a tree of files like the kernel's."""

import os

import pytest

from framestep._internal import machine

SLURM = "system.slice/slurmstepd.scope/job_7"


@pytest.mark.parametrize(
    ("memberships", "files", "cores", "memory"),
    [
        ("0::/", {"cpu.max": "250000 100000", "memory.max": "5000"}, 3, 5000),
        (
            f"0::/{SLURM}/step_0/user",
            {
                f"{SLURM}/step_0/user/cpu.max": "max 100000",
                f"{SLURM}/step_0/cpu.max": "800000 100000",
                f"{SLURM}/cpu.max": "400000 100000",
                f"{SLURM}/step_0/memory.max": "max",
                f"{SLURM}/memory.max": "7000",
                "system.slice/other/cpu.max": "100000 100000",
            },
            4,
            7000,
        ),
        (
            "4:memory:/job\n3:cpuset:/other\n2:cpu,cpuacct:/job",
            {
                "cpu/cpu.cfs_quota_us": "-1",
                "cpu/cpu.cfs_period_us": "100000",
                "cpu/job/cpu.cfs_quota_us": "100000",
                "cpu/job/cpu.cfs_period_us": "50000",
                "memory/job/memory.limit_in_bytes": "9000",
            },
            2,
            9000,
        ),
        (  # Docker with version 1 mounts the container's own group as the root.
            "2:cpu,cpuacct:/docker/abc\n1:memory:/docker/abc",
            {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000", "memory/memory.limit_in_bytes": "10"},
            1,
            10,
        ),
        ("0::/", {"cpu.max": "max 100000", "memory.max": "20"}, 64, 20),
        (  # Memory in use is not free, unless it only caches files.
            "0::/",
            {"memory.max": "900", "memory.current": "800", "memory.stat": "anon 750\ninactive_file 30\nactive_file 20"},
            64,
            150,
        ),
        (
            "1:memory:/",
            {
                "memory/memory.limit_in_bytes": "900",
                "memory/memory.usage_in_bytes": "800",
                "memory/memory.stat": "inactive_file 1\ntotal_inactive_file 30",
            },
            64,
            130,
        ),
    ],
)
def test_the_tightest_limit_holds(memberships, files, cores, memory, tmp_path, monkeypatch):
    for name, text in {**files, "memberships": memberships}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "MEMBERSHIPS", tmp_path / "memberships")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert (machine.usable_cores(), machine.available_memory()) == (cores, memory)
