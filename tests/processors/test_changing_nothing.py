"""In every recipe, at every position, a stage that changes nothing changes nothing."""

import copy

import dm_env
import numpy as np
import pytest

from framestep import environments, recipes
from framestep import processors as p
from framestep.processors.stage import walk

STEPS = 70


def rebuild(timestep):
    return dm_env.TimeStep(*copy.deepcopy(tuple(timestep)))


def play(recipe, game, pipeline):
    random, played = np.random.RandomState(0), []
    with environments.ProcessedEnvironment(recipe.environment(game, 1), pipeline) as environment:
        for action in random.randint(environment.action_spec().num_values, size=STEPS):
            played.append(tuple(environment.step(action)))
    return played


def at_every_position(recipe, *stages):
    """Pipelines with `stages` before each stage, those in an EachFrame too, and at the end."""
    pipeline = recipe.processor()
    for stage in walk(*pipeline):
        yield f"before {p.stage_name(stage)}", pipeline.insert_before(type(stage), *stages)
    yield "at the end", p.Sequential(pipeline, *stages)


# Breakout loses lives early, and Air Raid has grays that its colours do not tell.
@pytest.mark.sweep
@pytest.mark.parametrize("game", ["breakout", "air_raid"])
@pytest.mark.parametrize("name", recipes.names())
def test_a_copy_at_any_position(name, game):
    recipe = recipes.get(name)
    expected = play(recipe, game, recipe.processor())
    for place, pipeline in at_every_position(recipe, rebuild):
        np.testing.assert_equal(play(recipe, game, pipeline), expected, err_msg=place)


@pytest.mark.parametrize(
    ("name", "game", "before", "stage"),
    [
        ("rllib", "breakout", "ActionRepeat", p.MapObservation(np.copy)),
        ("rllib", "breakout", "ActionRepeat", p.Crop()),
        ("iris", "breakout", "EachFrame", rebuild),
        ("bbf", "breakout", "ActionRepeat", p.Grayscale()),
        ("envpool_lives", "breakout", "FrameStack", rebuild),
        ("gymnasium", "air_raid", "SelectPicture", rebuild),
    ],
)
def test_a_copy_where_more_than_the_pixels_counts(name, game, before, stage):
    recipe = recipes.get(name)
    edited = recipe.processor().insert_before(before, stage)
    np.testing.assert_equal(play(recipe, game, edited), play(recipe, game, recipe.processor()))
