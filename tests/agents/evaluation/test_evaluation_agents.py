"""Evaluation from scripts, pools and notebooks, of agents that are objects or take arguments, and on bad disks."""

import errno
import functools
import os
import pathlib
import random
import re
import subprocess
import sys

import filelock
import numpy as np
import pytest
import sample_agents
from evaluating import rows_of
from support import run_command

from framestep import agents, processors, recipes
from framestep._internal import files
from framestep.agents.evaluation import builders

FREEWAY = {"games": "freeway", "num_episodes": 1, "max_episode_frames": 250, "num_workers": 0}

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


@pytest.mark.parametrize("processor", [processors.atari(), processors.atari(resize_shape=(64, 64)), lambda step: step])
def test_an_object_with_another_processor_than_the_recipes_is_refused(processor, tmp_path):
    with pytest.raises(ValueError, match="other timesteps than recipe 'sb3'"):
        agents.evaluate(agents.RandomAgent(3, 1, processor=processor), tmp_path / "a.csv", recipe="sb3", **FREEWAY)


def test_an_object_whose_processor_acts_as_the_recipes_gets_raw_frames(tmp_path):
    alike = recipes.get("sb3", additional_discount=0.9).processor()
    agent = agents.RandomAgent(3, 1, processor=processors.Sequential(alike, lambda timestep: timestep))
    assert agents.evaluate(agent, tmp_path / "a.csv", recipe="sb3", **FREEWAY).recipe == "sb3 max_episode_frames=250"


def label_of(agent, **arguments):
    return builders.find(agent, arguments)[""].label


def test_labels_show_numbers_and_tell_all_arguments_apart():
    arguments = 0, 1, [0, 1], [0, 2], "a", "b", ["a"], np.zeros(2), np.ones(2), min, max, True, None
    labels = [label_of(functools.partial(sample_agents.holds, argument)) for argument in arguments]
    assert len(set(labels)) == len(arguments)
    assert labels[2] == "sample_agents:holds [0, 1]"
    assert (
        label_of(functools.partial(sample_agents.holds, action=2), note=0.5) == "sample_agents:holds action=2 note=0.5"
    )


def test_arguments_reach_the_agent_and_make_it_another_one_and_their_text_stays_out_of_the_file(tmp_path):
    path, flags = tmp_path / "scores.csv", [f"--{name}={value}" for name, value in FREEWAY.items()]
    flags += ["--agent=sample_agents:holds", "--agent_argument=action=1", "--agent_argument=note=a=b,c.pt"]
    result = run_command(
        "evaluate", *flags, f"--output={path}", "--run=7", cwd=pathlib.Path(sample_agents.__file__).parent
    )
    assert result.returncode == 0, result.stderr
    [row] = rows_of(path)
    assert re.fullmatch("sample_agents:holds action=1 note=#[0-9a-f]{12}", row["algorithm"])
    assert float(row["score"]) > 0 and "c.pt" not in path.read_text() + result.stdout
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


@pytest.mark.filterwarnings("error")
def test_a_score_goes_on_past_the_end_of_the_games_counter(tmp_path, monkeypatch):
    make = recipes.Recipe.environment
    monkeypatch.setattr(recipes.Recipe, "environment", lambda *arguments: nearly_a_million(make(*arguments)))
    options = FREEWAY | {"games": "up_n_down", "max_episode_frames": 900}
    assert 1_000_000 <= agents.evaluate("random", tmp_path / "a.csv", **options).scores["up_n_down"][0] < 1_010_000


def test_a_finished_file_is_summarised_where_nothing_can_be_written(tmp_path, monkeypatch):
    expected = agents.evaluate("random", tmp_path / "a.csv", **FREEWAY)

    def refuse(*_, **__):  # A folder's permissions would not stop root.
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(filelock, "FileLock", refuse)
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
