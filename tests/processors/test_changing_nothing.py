"""In every recipe, at every position, a stage or wrapper that changes nothing changes nothing."""

import copy

import dm_env
import numpy as np
import pytest
from support import play

from framestep import environments, recipes
from framestep import processors as p
from framestep.processors.stage import walk

STEPS = {"breakout": 45, "air_raid": 4}


def rebuild(timestep):
    return dm_env.TimeStep(*copy.deepcopy(tuple(timestep)))


class Copying(environments.Wrapper):
    def reset(self):
        return rebuild(super().reset())

    def step(self, action):
        return rebuild(super().step(action))


class PlainCopying(dm_env.Environment):
    """The same with dm_env's interface alone."""

    def __init__(self, env):
        self.env = env

    def reset(self):
        return rebuild(self.env.reset())

    def step(self, action):
        return rebuild(self.env.step(action))

    def observation_spec(self):
        return self.env.observation_spec()

    def action_spec(self):
        return self.env.action_spec()


def run(recipe, game, pipeline=None, around=lambda frames: frames):
    """Breakout loses a life within these steps. Air Raid has grays that its colours do not tell, from the start."""
    frames = around(recipe.environment(game, 1))
    return play(environments.ProcessedEnvironment(frames, pipeline or recipe.processor()), STEPS[game])


@pytest.mark.sweep
@pytest.mark.parametrize("game", STEPS)
@pytest.mark.parametrize("name", recipes.names())
def test_copies_at_every_position(name, game):
    """A copy can only lose what a picture carries, so one run with all of them shows what a run with each would."""
    recipe = recipes.get(name)
    pipeline = p.Sequential(recipe.processor(), rebuild)
    for stage in walk(*recipe.processor()):
        pipeline = pipeline.insert_before(type(stage), rebuild)
    assert run(with_copying_wrappers(recipe, Copying), game, pipeline) == run(recipe, game)


def with_copying_wrappers(recipe, kind):
    return recipe.replace(wrappers=(kind, *(each for wrapper in recipe.wrappers for each in (wrapper, kind))))


@pytest.mark.parametrize(
    ("name", "game", "kind"),
    [("rllib", "breakout", Copying), ("envpool_lives", "breakout", PlainCopying), ("gymnasium", "air_raid", Copying)],
)
def test_a_copying_wrapper_where_more_than_the_pixels_counts(name, game, kind):
    recipe = recipes.get(name)
    assert run(with_copying_wrappers(recipe, kind), game, around=Copying) == run(recipe, game)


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
    assert run(recipe, game, edited) == run(recipe, game)
