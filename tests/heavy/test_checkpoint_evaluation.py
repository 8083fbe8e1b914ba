"""Evaluating what `train` wrote."""

import pathlib
import re

import pytest
from support import assert_refused, run_command, run_python
from test_evaluation import results_in, rows_of

from framestep import agents, recipes
from framestep._internal import states
from framestep.agents.dqn import checkpoints
from framestep.agents.evaluation.contestants import Trained
from framestep.agents.evaluation.jobs import Job, play_job

pytestmark = pytest.mark.heavy


def train(folder, game="alien", seed=1, epsilon=0.5):
    settings = agents.DQNSettings(steps=30, warmup_steps=20, replay_capacity=50, evaluation_epsilon=epsilon)
    options = {"settings": settings, "seed": seed, "device": "cpu", "progress": False}
    agents.train(game, folder, recipe="sb3", max_episode_frames=700, **options)
    return folder


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train(tmp_path_factory.mktemp("run"))


def test_a_checkpoint_brings_its_game_and_recipe(run, tmp_path):
    path = tmp_path / "scores.csv"
    result = run_command("evaluate", f"--agent={run}", f"--output={path}", "--num_episodes=3", "--num_workers=1")
    assert result.returncode == 0, result.stderr
    assert re.search(r"^alien +3 ", result.stdout, re.MULTILINE)
    described = checkpoints.describe(run)
    assert {(row["agent"], row["recipe"]) for row in rows_of(path)} == {
        (f"checkpoint {described.weights_hash[:12]} epsilon=0.5", "sb3 max_episode_frames=700 additional_discount=0.99")
    }
    # The last game again, alone and in this process.
    alone = play_job(Trained(str(run / checkpoints.FILE_NAME)), described.recipe, Job("alien", 1, 3))
    assert results_in(path)[2] == ("alien", "1", "3", f"{alone.score:.0f}", str(alone.frames))

    with pytest.raises(ValueError, match="was played with agent 'checkpoint"):
        agents.evaluate(train(tmp_path / "other", seed=2), path)


def test_the_saved_network_is_what_plays(tmp_path):
    with checkpoints.read(train(tmp_path, "freeway", epsilon=0.0)) as (description, members):
        weights = states.decode(members["network"])
    scores = []
    for action in range(3):  # Rest, up and down.
        last_bias = list(weights.values())[-1]
        last_bias[:] = 0
        last_bias[-3 + action] = 1e6
        checkpoints.write(tmp_path / checkpoints.FILE_NAME, description, {"network": states.encode(weights)})
        scores.append(play_job(Trained(str(tmp_path)), description.recipe, Job("freeway", 1, 1)).score)
    assert scores[0] == scores[2] == 0 < scores[1]


def test_another_recipe_needs_the_flag(run, tmp_path):
    path = tmp_path / "scores.csv"
    command = "evaluate", f"--agent={run}", f"--output={path}", "--num_episodes=1", "--num_workers=1"
    assert_refused(run_command(*command, "--recipe=dqn_zoo"), "'sb3 ", "'dqn_zoo'", "allow_other_recipe")
    with pytest.raises(ValueError, match=r"sticky_actions=0\.25"):
        agents.evaluate(run, path, sticky_actions=0.25)
    assert not path.exists()
    result = run_command(*command, "--recipe=dqn_zoo", "--max_episode_frames=200", "--allow_other_recipe")
    assert result.returncode == 0, result.stderr
    [row] = rows_of(path)
    assert row["recipe"] == "dqn_zoo max_episode_frames=200"
    assert 200 < int(row["frames"]) <= 230  # With the no-ops.


def test_the_recipe_as_it_was_given_to_train_needs_no_flag(run, tmp_path):
    recipe = recipes.get("sb3", max_episode_frames=700)
    assert list(agents.evaluate(run, tmp_path / "a.csv", recipe=recipe, num_episodes=1).scores) == ["alien"]


def test_what_the_network_cannot_play_is_refused(run, tmp_path):
    with pytest.raises(ValueError, match="plays alien only"):
        agents.evaluate(run, tmp_path / "a.csv", games="pong")
    with pytest.raises(RuntimeError, match="does not fit the pictures"):
        agents.evaluate(run, tmp_path / "a.csv", num_stacked_frames=2, allow_other_recipe=True, num_episodes=1)


def test_an_agent_that_imports_torch_late_is_repeatable():
    code = """
import sys
sys.path.insert(0, sys.argv[1])
from framestep import recipes
from framestep.agents.evaluation import contestants, jobs
job = contestants.Imported("contestants:late_torch"), recipes.get("dqn_zoo"), jobs.Job("alien", 1, 1)
print("torch" in sys.modules, jobs.play_job(*job) == jobs.play_job(*job))
"""
    assert run_python(code, pathlib.Path(__file__).parents[1]).stdout == "False True\n"
