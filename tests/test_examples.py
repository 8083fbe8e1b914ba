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
def test_r2d2s_inputs_are_the_last_action_and_the_raw_reward():
    shape, *rows = run_example("r2d2_inputs.py").splitlines()
    rows = np.loadtxt(rows)
    assert shape == "pictures: (2, 4, 84, 84)"
    np.testing.assert_array_equal(rows[:, :-1], np.eye(18)[[1, 11]])
    assert rows[:, -1].max() in range(5, 35, 5)  # What an invader is worth.


def test_muzeros_stack_has_each_picture_with_the_action_that_led_to_it(capsys):
    example = runpy.run_path(str(EXAMPLES / "muzero_planes.py"), run_name="__main__")
    assert capsys.readouterr().out == "planes: (128, 96, 96)\nlast actions: 0 2 3 17\n"
    env = framestep.make("pong", recipe=example["MUZERO"], seed=1)
    plain = framestep.make(
        "pong",
        recipe="dreamerv3_100k",
        seed=1,
        sticky_actions=0,
        seeding="gymnasium",
        resize_shape=(96, 96),
        full_action_space=True,
    )
    for action in 0, 3, 3, 4:
        planes, picture = env.step(action).observation, plain.step(action).observation
    np.testing.assert_array_equal(np.rint(255 * planes[-4:-1]), picture.transpose(2, 0, 1))


def test_the_agent_on_ram_returns_the_ball(capsys):
    runpy.run_path(str(EXAMPLES / "ram_agent.py"), run_name="__main__")
    output = capsys.readouterr().out
    [(score, frames)] = games_in(output)
    assert "Box(0, 255, (128,), uint8)" in output and frames == 3000
    assert score >= -8  # An agent that rests is at -20 by then.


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
