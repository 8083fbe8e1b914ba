"""The examples, run as a user runs them."""

import csv
import pathlib
import re
import runpy
import subprocess
import sys

import dm_env
import numpy as np
import pytest
from gymnasium.vector.utils import batch_space
from support import run_command

import framestep

EXAMPLES = pathlib.Path(__file__).parents[1] / "examples"


def run_example(name, *arguments):
    result = subprocess.run([sys.executable, EXAMPLES / name, *arguments], capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    return result.stdout


def games_in(output):
    return [(int(score), int(frames)) for score, frames in re.findall(r"score (-?\d+) in (\d+) frames", output)]


@pytest.mark.sweep
def test_own_agent_returns_the_ball_and_obeys_its_own_flags_and_ours():
    [(following, frames)] = games_in(run_example("own_agent.py", "--max_episode_frames=1200"))
    resting = games_in(run_example("own_agent.py", "--max_episode_frames=1200", "--tolerance=1", "--num_episodes=2"))
    assert 1200 < frames <= 1230  # With the no-ops.
    assert len(resting) == 2
    assert following >= max(score for score, _ in resting) + 3


@pytest.mark.sweep
def test_own_agent_can_be_evaluated_although_it_defines_a_flag_of_the_command(tmp_path):
    output = tmp_path / "follower.csv"
    flags = "--agent=own_agent:BallFollower", "--num_episodes=2", "--max_episode_frames=600", "--num_workers=1"
    result = run_command("evaluate", *flags, f"--output={output}", cwd=EXAMPLES)
    assert result.returncode == 0, result.stderr
    assert re.search(r"^pong +2 ", result.stdout, re.MULTILINE)
    rows = csv.DictReader(output.read_text().splitlines())
    assert [(row["agent"].split()[0], row["algorithm"]) for row in rows] == [("own_agent:BallFollower",) * 2] * 2


@pytest.mark.sweep
def test_custom_stage_sits_before_the_stack_and_leaves_little_lit():
    output = run_example("custom_stage.py")
    assert re.search(r"Resize.*\n +KeepMotion,\n +FrameStack", output)
    lit = dict(re.findall(r"(\w+): (\d+) of 7056 pixels", output))
    assert int(lit["atari"]) == 7056
    assert 0 < int(lit["motion"]) < 100


def test_custom_stage_keeps_what_moved_and_can_be_saved():
    stage_class = runpy.run_path(str(EXAMPLES / "custom_stage.py"))["KeepMotion"]
    first, second = (framestep.processors.Sequential(stage_class()) for _ in range(2))
    assert first(dm_env.restart(np.uint8([5, 5, 9]))).observation.tolist() == [0, 0, 0]
    second.set_state(first.get_state())
    assert second(dm_env.transition(0.0, np.uint8([5, 9, 9]))).observation.tolist() == [0, 9, 0]


@pytest.mark.sweep
def test_the_planner_outboxes_random_play():
    (random, _), (planner, frames) = games_in(run_example("planning.py", "600"))
    assert frames == 600
    assert planner >= max(random, 0) + 5


@pytest.mark.sweep
def test_vector_loop_reports_the_game_that_one_environment_plays_alone():
    output = run_example("vector_loop.py")
    assert "observations: (4, 4, 84, 84) uint8" in output
    assert set(re.findall(r"environment (\d)", output)) == set("0123")

    with framestep.make_gymnasium("breakout", recipe="gymnasium") as env:
        actions = batch_space(env.action_space, 4)
        actions.seed(1)
        _, info = env.reset(seed=1 + 2)
        while "game" not in info:
            info = env.step(actions.sample()[2])[-1]
    assert games_in(output[output.index("environment 2") :])[0] == (info["game"]["score"], info["game"]["frames"])
