"""The life and death of a vector environment's worker processes."""

import contextlib
import copy
import os
import pathlib
import shutil
import signal
import subprocess
import sys
import threading
import time

import psutil
import pytest
from support import run_python

import framestep
from framestep import processors, recipes
from framestep._internal import processes


def children():
    return [child for child in psutil.Process().children() if processes.__name__ in " ".join(child.cmdline())]


def assert_all_end(workers):
    deadline = time.monotonic() + 30
    for process in workers:
        with contextlib.suppress(psutil.NoSuchProcess):
            while process.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline, f"{process} is still running"
                time.sleep(0.05)


def doing_on_a_step(fault):
    def stage(timestep):
        if not timestep.first():
            fault()
        return timestep

    return recipes.get("dqn_zoo", pipeline=lambda: processors.Sequential(processors.atari(), stage))


@pytest.mark.sweep
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_waiting_worker_sleeps_and_closing_leaves_no_process_descriptor_or_shared_memory():
    descriptors = psutil.Process().num_fds()
    envs = framestep.make_vector("pong", 2, num_workers=1)
    maps = pathlib.Path("/proc/self/maps")
    assert "memfd:framestep" in maps.read_text()
    envs.reset(seed=0)
    for _ in range(20):
        envs.step([0, 0])
    (worker,) = children()
    deadline = time.monotonic() + 30
    while worker.status() != psutil.STATUS_SLEEPING and time.monotonic() < deadline:
        time.sleep(0.05)
    before = worker.cpu_times(), worker.num_ctx_switches()
    time.sleep(0.3)
    assert (worker.cpu_times(), worker.num_ctx_switches()) == before

    envs.step_async([0, 0])
    envs.close()
    envs.close()
    assert children() == [] and "memfd:framestep" not in maps.read_text()
    assert psutil.Process().num_fds() <= descriptors


@pytest.mark.sample(every=2)
@pytest.mark.parametrize("in_a_step", [False, True])
def test_a_killed_worker_is_named(in_a_step):
    envs = framestep.make_vector(["pong", "alien"], 2, recipe=doing_on_a_step(lambda: time.sleep(600)), num_workers=2)
    envs.reset(seed=0)
    workers = children()
    if in_a_step:
        envs.step_async([0, 0])
    max(workers, key=lambda worker: (worker.create_time(), worker.pid)).kill()
    with pytest.raises(RuntimeError, match=r"environment 1 \(alien\) was killed by SIGKILL"):
        envs.step_wait() if in_a_step else envs.step([0, 0])
    assert envs.closed
    assert_all_end(workers)


@pytest.mark.sample(every=5)
@pytest.mark.parametrize(
    ("fault", "num_workers", "message"),
    [
        (lambda: 1 / 0, 0, r"environment 0 \(pong\) raised ZeroDivisionError: division by zero"),
        (lambda: 1 / 0, 1, r"environment 0 \(pong\) raised ZeroDivisionError: division by zero"),
        (input, 1, "raised EOFError"),
        (lambda: sys.exit(7), 1, r"environments 0 to 1 \(pong\) exited with status 7"),
    ],
)
def test_a_failing_stage_is_named(fault, num_workers, message):
    envs = framestep.make_vector("pong", 2, recipe=doing_on_a_step(fault), num_workers=num_workers)
    envs.reset(seed=0)
    with pytest.raises(RuntimeError, match=message):
        envs.step([0, 0])
    assert envs.closed and children() == []


# No main guard, and a stage that exists only here, as in a notebook.
SCRIPT = """
import time
import framestep
import psutil
from framestep import processors, recipes

def stall(timestep):
    if not timestep.first():
        print("stalling", flush=True)
        time.sleep(600)
    return timestep

recipe = recipes.get("dqn_zoo", pipeline=lambda: processors.Sequential(processors.atari(), stall))
envs = framestep.make_vector("pong", 2, recipe=recipe, num_workers=1)
envs.reset(seed=0)
try:
    envs.step([0, 0])
except KeyboardInterrupt:
    print("closed", envs.closed, psutil.Process().children(), flush=True)
    raise
"""


@pytest.mark.sweep
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_busy_workers_end_with_their_parent(number, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    with subprocess.Popen(
        [sys.executable, tmp_path / "script.py"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as parent:
        assert parent.stdout.readline().startswith("stalling")
        workers = psutil.Process(parent.pid).children()
        os.killpg(parent.pid, number)
        assert len(workers) == 1
        assert_all_end(workers)
        assert parent.stderr.read().count("Traceback") == (number == signal.SIGINT)
        assert ("closed True []" in parent.stdout.read()) == (number == signal.SIGINT)


def test_what_cannot_be_sent_or_copied_leaves_the_workers_running():
    with contextlib.closing(framestep.make_vector("pong", 2, num_workers=1)) as envs:
        with pytest.raises(TypeError, match="pickle"):
            envs.call("render", threading.Lock())
        with pytest.raises(TypeError, match="get_state"):
            copy.deepcopy(envs)
        envs.set_attr("note", ["a", "b"])
        assert envs.get_attr("note") == ("a", "b")


@pytest.mark.skipif(sys.platform != "linux", reason="needs CPU affinity")
def test_the_default_worker_count_follows_the_affinity_and_dropping_the_vector_stops_them():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        envs = framestep.make_vector("pong", 2)
    finally:
        os.sched_setaffinity(0, cores)
    workers = children()
    assert envs.num_workers == len(workers) == 1
    del envs
    assert_all_end(workers)


@pytest.mark.sweep
def test_a_shortage_of_shared_memory_is_refused():
    result = run_python(
        "import framestep, resource\n"
        "make = framestep.make_vector\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))\n"
        "make('pong', 64, num_workers=1)"
    )
    assert "MemoryError: 64 environments need 7.2 MB of shared memory" in result.stderr


def test_forked_children_each_have_their_own_games_in_process():
    result = run_python(
        "import framestep, os\n"
        "envs = framestep.make_vector('breakout', 1, num_workers=0, max_episode_frames=8)\n"
        "envs.reset(seed=0)\n"
        "if not os.fork():\n"
        "    while not envs.step([0])[3]: pass\n"
        "    os._exit(0)\n"
        "os.wait()\n"
        "print([envs.step([0])[3].item() for _ in range(2)])"
    )
    assert result.stdout == "[False, True]\n", result.stderr


@pytest.mark.sweep
def test_a_forked_child_cannot_step_and_an_observation_that_it_holds_never_changes():
    result = run_python(
        "import framestep, os, sys\n"
        "envs = framestep.make_vector('breakout', 1, num_workers=1)\n"
        "envs.reset(seed=0)\n"
        "held, (wait, go) = envs.step([2])[0], os.pipe()\n"
        "copy = held.copy()\n"
        "if not os.fork():\n"
        "    os.read(wait, 1)\n"
        "    print((held == copy).all(), flush=True)\n"
        "    sys.exit(envs.reset())\n"
        "del held\n"
        "for _ in range(5): envs.step([3])\n"
        "os.write(go, b'!')\n"
        "os.wait()\n"
        "print(envs.reset(seed=0)[0].shape)",
        preexec_fn=lambda: os.close(0),  # Without stdin, the shared memory could get its number.
    )
    assert result.stdout == "True\n(1, 84, 84, 4)\n", result.stderr
    assert "belongs to the process that made it" in result.stderr


def test_without_worker_processes_the_games_run_here(monkeypatch):
    monkeypatch.setattr(processes, "SUPPORTED", False)  # As on Windows.
    with pytest.warns(RuntimeWarning, match="all games run in this process") as caught:
        envs = framestep.make_vector("pong", 1)
    assert caught[0].filename == __file__
    assert envs.num_workers == 0 and envs.reset(seed=0)[0].any()
    with pytest.raises(OSError, match="num_workers=0"):
        framestep.make_vector("pong", 1, num_workers=1)


@pytest.mark.sweep
def test_a_frozen_program_starts_no_copies_of_itself():
    result = run_python(
        "import sys\n"
        "sys.frozen, sys.executable = True, '/bin/false'\n"
        "import framestep\n"
        "print(framestep.make_vector('pong', 2).reset(seed=0)[0].shape)\n"
        "framestep.make_vector('pong', 2, num_workers=2)"
    )
    assert result.stdout == "(2, 84, 84, 4)\n" and result.stderr.endswith("PyInstaller: pass num_workers=0\n")


@pytest.mark.sweep
def test_missing_kernels_give_no_second_warning_in_a_worker(tmp_path):
    ignored = shutil.ignore_patterns(".*", "*.so", "tests", "docs", "build")
    shutil.copytree(pathlib.Path(framestep.__file__).parent, tmp_path / "framestep", ignore=ignored)
    variables = {name: value for name, value in os.environ.items() if name != "FRAMESTEP_KERNELS"}
    result = run_python(
        "import sys\n"
        "sys.meta_path[:] = [each for each in sys.meta_path if 'editable' not in repr(each).lower()]\n"
        "import framestep\n"
        "envs = framestep.make_vector('pong', 1, num_workers=1)\n"
        "envs.reset(seed=0)\n"
        "envs.set_attr('variant', lambda: framestep.processors.kernel_variant())\n"
        "print(envs.call('variant'))",
        cwd=tmp_path,
        env=variables,
    )
    assert result.stdout == "('numpy',)\n", result.stderr
    assert result.stderr.count("RuntimeWarning") == 1, result.stderr
