"""Evaluation on a real Ray cluster of two nodes, each with one CPU.

Each driver is a new process, since Ray reads the settings that keep it on loopback when it is imported.
"""

import contextlib
import os
import pathlib
import signal
import subprocess
import sys
import tempfile
import time

import psutil
import pytest
import ray_cluster
import sample_agents
from evaluating import SHORT, WATCHED, assert_recorded, results_in, start
from support import run_process, run_python

from framestep import agents

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def address():
    # Not pytest's folder or TMPDIR: Ray's sockets go here, and their paths must be short.
    folder = tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True)
    with folder as home, pytest.MonkeyPatch.context() as patch:
        paths = filter(None, [os.path.dirname(sample_agents.__file__), os.environ.get("PYTHONPATH")])
        ours = {sample_agents.NOTES: f"{home}/notes", "PYTHONPATH": os.pathsep.join(paths)}
        for name, value in (ray_cluster.environment(home) | ours).items():
            patch.setenv(name, value)
        command = [sys.executable, ray_cluster.__file__]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as cluster:
            yield next(line.strip() for line in cluster.stdout if line.startswith("127.0.0.1:"))
            cluster.communicate()


@pytest.fixture
def notes(address):
    folder = pathlib.Path(os.environ[sample_agents.NOTES])
    folder.mkdir(exist_ok=True)
    for path in folder.iterdir():
        path.unlink()
    return folder


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    path = tmp_path_factory.mktemp("local") / "scores.csv"
    agents.evaluate("random", path, **SHORT | {"num_workers": 0})
    return results_in(path)


def flags(address, path, **changes):
    settings = SHORT | {"agent": WATCHED, "output": path, "ray_address": address, "progress": False} | changes
    return ["evaluate", *(f"--{name}={value}" for name, value in settings.items() if name != "num_workers")]


@contextlib.contextmanager
def held_in_qbert(address, notes):
    """An evaluation, and its two workers, once each of them waits at the start of a game."""
    (notes / "wait").touch()
    with start(flags(address, notes / "scores.csv")) as process:
        try:
            deadline = time.monotonic() + 300
            while len(sample_agents.starts(notes, "qbert")) < 2 or not (notes / "scores.csv").exists():
                assert process.poll() is None, process.stderr.read()
                assert time.monotonic() < deadline
                time.sleep(0.05)
            yield process, [psutil.Process(pid) for pid in sample_agents.starts(notes, "qbert")]
        finally:
            process.kill()


def raylet_of(worker):
    return next(parent for parent in worker.parents() if parent.name() == "raylet")


def finish(process, notes):
    (notes / "wait").unlink()
    errors = process.communicate(timeout=300)[1]
    assert process.returncode == 0, errors
    return results_in(notes / "scores.csv")


def test_two_nodes_give_the_local_scores_although_a_worker_is_killed(address, notes, local):
    with held_in_qbert(address, notes) as (process, workers):
        assert raylet_of(workers[0]) != raylet_of(workers[1])
        workers[0].kill()
        assert finish(process, notes) == local
    assert len(sample_agents.starts(notes, "qbert")) == 3


def test_ctrl_c_frees_the_cluster_and_local_processes_finish_the_file(address, notes, local):
    with held_in_qbert(address, notes) as (process, workers):
        process.send_signal(signal.SIGINT)
        assert "Finished games are kept" in process.communicate(timeout=300)[1]
        assert process.returncode == 130
        assert not psutil.wait_procs(workers, timeout=300)[1]
    assert set() < set(results_in(notes / "scores.csv")) < set(local)
    (notes / "wait").unlink()
    agents.evaluate(WATCHED, notes / "scores.csv", **SHORT | {"num_workers": 0})
    assert results_in(notes / "scores.csv") == local


@pytest.mark.parametrize(
    ("fault", "words", "attempts"), [("raise", "KeyError: 'no such policy'", 1), ("die", "died", 4)]
)
def test_a_game_that_cannot_be_played_is_named(address, notes, fault, words, attempts):
    (notes / fault).touch()
    result = run_process(*flags(address, notes / "scores.csv", num_episodes=1))
    assert result.returncode == 2
    [message] = [line for line in result.stderr.splitlines() if line.startswith("framestep: on Ray, in qbert")]
    assert words in message
    assert len(sample_agents.starts(notes, "qbert")) == attempts


def test_an_agent_that_differs_between_the_nodes_is_refused(address, tmp_path):
    result = run_process(*flags(address, tmp_path / "a.csv", agent="sample_agents:of_the_node"))
    assert result.returncode == 2 and "same code, weights and packages" in result.stderr
    assert not (tmp_path / "a.csv").exists()


def test_a_folder_of_checkpoints_gives_the_local_scores(address, tmp_path):
    settings = agents.DQNSettings(steps=30, warmup_steps=20, replay_capacity=50, evaluation_epsilon=0.5)
    for seed in 1, 2:
        options = {"settings": settings, "seed": seed, "device": "cpu", "progress": False}
        agents.train("alien", tmp_path / str(seed), max_episode_frames=500, **options)
    agents.evaluate(tmp_path, tmp_path / "local.csv", num_episodes=3, num_workers=0)
    result = run_process(*flags("auto", tmp_path / "ray.csv", agent=tmp_path, games="alien", num_episodes=3))
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "ray.csv").read_bytes() == (tmp_path / "local.csv").read_bytes()
    assert len({row[3] for row in results_in(tmp_path / "ray.csv")}) > 1


def test_recordings_come_back_to_the_machine_that_runs_the_command(address, tmp_path, local):
    result = run_process(*flags(address, tmp_path / "ray.csv", agent="random", record="games"), cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert results_in(tmp_path / "ray.csv") == local
    assert_recorded(tmp_path / "ray.csv", tmp_path / "games")


def test_the_callers_patch_reaches_the_cluster_and_its_sigterm_handler_stays(address, tmp_path):
    code = """
import signal, sys
from framestep import agents
signal.signal(signal.SIGTERM, handler := lambda *_: None)
agents.RandomAgent.step = lambda self, timestep: 1  # Always up. Random play scores 0.
options = {"games": "freeway", "num_episodes": 1, "max_episode_frames": 250, "ray_address": sys.argv[2]}
print(agents.evaluate("random", sys.argv[1], **options).scores, signal.getsignal(signal.SIGTERM) is handler)
"""
    result = run_python(code, tmp_path / "scores.csv", address)
    assert result.stdout.endswith("{'freeway': (1.0,)} True\n"), result.stderr


def test_a_whole_node_can_be_lost(address, notes, local):
    """Last, since it leaves the cluster with one node."""
    with held_in_qbert(address, notes) as (process, workers):
        second_node = max(map(raylet_of, workers), key=psutil.Process.create_time)
        for member in [second_node, *second_node.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()
        assert finish(process, notes) == local
    assert len(sample_agents.starts(notes, "qbert")) == 3
