"""Evaluation from scripts, pools and notebooks, of agents that are objects or take arguments, and on bad disks."""

import errno
import os
import pathlib
import random
import subprocess
import sys

import filelock
import numpy as np
import pytest
import sample_agents
from support import run_command

from framestep import agents, recipes
from framestep._internal import files
from framestep.agents.evaluation import score_plot
from framestep.agents.score_overflow import ScoreOverflowWarning, warn_if_overflowed

FREEWAY = {"games": "freeway", "num_episodes": 1, "max_episode_frames": 500, "num_workers": 0}

NOTEBOOK = """
import multiprocessing, os
from framestep import agents

class Up:
    def step(self, timestep):
        return 1
    def reset(self):
        pass

def score(agent, output):
    return agents.evaluate(agent, output, games="freeway", num_episodes=1, max_episode_frames=500, num_workers=1).scores

os.close(0)
first = score("__main__:Up", "a.csv")
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(first == pool.apply(score, [Up, "b.csv"]), first["freeway"][0] > 0)
"""


@pytest.mark.sweep
def test_an_agent_of_a_script_plays_in_workers_without_a_main_guard_or_stdin_and_inside_a_pool(tmp_path):
    (tmp_path / "script.py").write_text(NOTEBOOK)
    result = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, timeout=300, cwd=tmp_path)
    assert (result.stdout, result.stderr) == ("True True\n", "")


def test_an_object_plays_here_and_the_callers_generators_are_left_alone(tmp_path):
    before = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    result = agents.evaluate(sample_agents.always_up(), tmp_path / "up.csv", **FREEWAY)
    assert result.scores["freeway"][0] > 0
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before  # noqa: NPY002
    with pytest.warns(UserWarning, match="are taken to be this agent's"):
        assert agents.evaluate(sample_agents.holds(0), tmp_path / "up.csv", **FREEWAY) == result


def test_an_object_with_a_processor_gets_raw_frames_and_is_held_against_the_recipe(tmp_path):
    with pytest.warns(UserWarning, match="not the pipeline of recipe 'sb3'"):
        agents.evaluate(agents.RandomAgent(3, 1), tmp_path / "a.csv", recipe="sb3", **FREEWAY)


@pytest.mark.sweep
def test_arguments_reach_the_agent_and_make_it_another_one(tmp_path):
    path, flags = tmp_path / "scores.csv", [f"--{name}={value}" for name, value in FREEWAY.items()]
    flags += ["--agent=sample_agents:holds", "--agent_argument=action=1", "--agent_argument=note=a=b,c.pt"]
    result = run_command(
        "evaluate", *flags, f"--output={path}", "--run=7", cwd=pathlib.Path(sample_agents.__file__).parent
    )
    assert result.returncode == 0, result.stderr
    with pytest.warns(UserWarning, match="single run"):
        assert agents.report(path)['sample_agents:holds action=1 note="a=b,c.pt"'].scores["freeway"][0] > 0
    with pytest.raises(ValueError, match="was played with agent"):
        agents.evaluate(
            "sample_agents:holds", path, agent_arguments={"action": 0, "note": "a=b,c.pt"}, run=7, **FREEWAY
        )


def nearly_a_million(environment):
    reset = environment.reset

    def reset_with_points():
        timestep = reset()
        for address, digits in enumerate([0x99, 0x99, 0x90]):
            environment.ale.setRAM(address, digits)
        return timestep

    environment.reset = reset_with_points
    return environment


@pytest.mark.sweep
def test_a_counter_that_wraps_is_named_and_the_score_stays_ales(tmp_path, monkeypatch):
    make = recipes.Recipe.environment
    monkeypatch.setattr(recipes.Recipe, "environment", lambda *arguments: nearly_a_million(make(*arguments)))
    with pytest.warns(ScoreOverflowWarning, match="in up_n_down, seed 1, episode 1: .* wrap at 1,000,000") as caught:
        result = agents.evaluate(
            "random", tmp_path / "a.csv", **FREEWAY | {"games": "up_n_down", "max_episode_frames": 1500}
        )
    assert len(caught) == 1
    assert 0 <= result.scores["up_n_down"][0] < 10_000


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("before", "after"), [(1000, 0), (-100, -30_000), (25_000, 5_000), (0, 999_990)])
def test_a_penalty_is_no_wrap(before, after):
    assert warn_if_overflowed(before, after) is None


@pytest.mark.sweep
def test_a_finished_file_is_summarised_where_nothing_can_be_written(tmp_path, monkeypatch):
    expected = agents.evaluate("random", tmp_path / "a.csv", **FREEWAY)

    def refuse(*_, **__):  # A folder's permissions would not stop root.
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(filelock, "FileLock", refuse)
    monkeypatch.setattr(score_plot, "draw", refuse)
    with pytest.warns(UserWarning, match="the plot was not drawn"):
        assert agents.evaluate("random", tmp_path / "a.csv", **FREEWAY) == expected
    with pytest.raises(PermissionError, match=r"cannot write .*a\.csv"):
        agents.evaluate("random", tmp_path / "a.csv", **FREEWAY | {"num_episodes": 2})


def test_a_full_disk_names_the_file_and_keeps_the_old_one(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    (tmp_path / "a.csv").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"a\.csv: No space left"), files.atomic_write(tmp_path / "a.csv") as file:
        file.write(b"new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
