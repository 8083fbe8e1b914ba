"""A recipe that was edited by name trains, resumes and is evaluated."""

import pytest
from test_training_recipes import evaluate, train

from framestep import environments, processors, recipes

pytestmark = pytest.mark.heavy

BASE = recipes.get("sb3", max_episode_frames=300)


def upside_down(timestep):
    return timestep._replace(observation=timestep.observation[::-1])


def test_built_in_stages_are_stored_with_the_checkpoint(tmp_path):
    recipe = BASE.replace_stage("Resize", processors.Resize((64, 64), "linear")).without("SignReward")
    train(tmp_path, recipe)
    label = evaluate(tmp_path).recipe
    assert "stages=" in label and evaluate(tmp_path, recipe=recipe).recipe == label
    with pytest.raises(ValueError, match="trained under"):
        evaluate(tmp_path, recipe=BASE)


def test_own_stages_and_wrappers_are_named_again(tmp_path):
    recipe = BASE.insert_after("Resize", upside_down).with_wrappers(environments.Wrapper)
    train(tmp_path, recipe)
    train(tmp_path, recipe)
    with pytest.raises(ValueError, match="name it again"):
        evaluate(tmp_path)
    assert len(evaluate(tmp_path, recipe=recipe).scores["breakout"]) == 1
