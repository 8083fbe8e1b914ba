"""The action, the reward, the RAM and the lives beside the observation."""

import json

import gymnasium
import numpy as np
import pytest
from peers import raw_game
from support import ScriptedGame

import framestep
from framestep import environments, processors, recipes
from framestep.environments.wrappers.observe import NAMES, ObserveFrames

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def test_each_entry_is_this_timesteps_and_fits_its_spec():
    settings = {"recipe": "sb3", "seed": 1}
    env, plain = framestep.make("qbert", observe=NAMES, **settings), framestep.make("qbert", **settings)
    spec, kinds, rewards = env.observation_spec(), [], set()
    for action in np.random.RandomState(0).randint(1, 6, size=100):
        timestep, expected = env.step(action), plain.step(action)
        assert timestep[:3] == expected[:3]
        given = (0, 0) if expected.first() else (action, expected.reward)
        wanted = dict(zip(NAMES, (*given, plain.ale.getRAM(), plain.lives), strict=True))
        np.testing.assert_equal(timestep.observation, {"observation": expected.observation, **wanted})
        for name, entry in timestep.observation.items():
            spec[name].validate(entry)
        kinds.append(expected.first())
        rewards.add(timestep.observation["reward"])
    assert sum(kinds) > 1 and rewards == {0, 1}  # A life was lost, and the rewards are the clipped ones.


@pytest.mark.parametrize("wrapped", [False, True])
def test_the_gymnasium_space(wrapped):
    settings = {"recipe": "sb3", "observe": NAMES}
    env = framestep.wrap(raw_game("pong"), **settings) if wrapped else framestep.make_gymnasium("pong", **settings)
    box = gymnasium.spaces.Box
    assert dict(env.observation_space) == {
        "observation": box(0, 255, (84, 84, 4), np.uint8),
        "action": gymnasium.spaces.Discrete(6),
        "reward": box(-np.inf, np.inf, (), np.float64),
        "ram": box(0, 255, (128,), np.uint8),
        "lives": box(-(2**31), 2**31 - 1, (), np.int32),
    }
    assert env.reset(seed=0)[0] in env.observation_space
    observation = env.step(4)[0]
    assert observation in env.observation_space and observation["action"] == 4


@pytest.mark.parametrize("recipe", ["around the pipeline", "on every frame"])
def test_a_state_brings_back_the_last_action(recipe):
    stages = (
        processors.SelectPicture(),
        processors.OnKey("observation", processors.ActionRepeat(), processors.MaxPool()),
    )
    if recipe == "on every frame":
        recipe = recipes.Recipe(wrappers=(recipes.Observe(NAMES),), stages=stages)
    else:
        recipe = recipes.get("sb3", observe=NAMES)
    env, other = (framestep.make_gymnasium("pong", recipe=recipe) for _ in range(2))
    assert other.set_state(env.get_state()) is None
    env.reset(seed=1)
    saved, state = env.step(3)[0], json.loads(json.dumps(env.get_state()))
    np.testing.assert_equal(other.set_state(state), saved)
    np.testing.assert_equal(other.step(2), env.step(2))
    with pytest.raises(ValueError, match="Observe"):
        framestep.make_gymnasium("pong", recipe="sb3", observe="action").set_state(state)


def test_a_refused_action_is_not_observed():
    env = framestep.make("pong", observe="action")
    env.reset(), env.step(2)
    with pytest.raises(ValueError, match="0 to 5"):
        env.step(6)
    assert env.set_state(env.get_state()).observation["action"] == 2


def test_a_continuous_action_is_copied_and_its_bounds_allow_the_zero_of_first():
    game = ScriptedGame()
    game.action_space = gymnasium.spaces.Box(1, 2, (2,))
    env = environments.ToGymnasium(environments.Observe(environments.FromGymnasium(game), "action"))
    first, action = env.reset()[0], np.float32([1, 2])
    second = env.step(action)[0]
    action[:] = 1.5
    assert first in env.observation_space and (first["action"].tolist(), second["action"].tolist()) == ([0, 0], [1, 2])


def test_the_noop_of_a_game_without_one_is_observed_as_0():
    frames = environments.RandomNoopsEnvironmentWrapper(
        ObserveFrames(environments.GymAtari("backgammon"), "action"), 2, 2
    )
    frame, _ = frames.reset().observation
    assert frame["action"] == 0 and frames.tally.frames == 2


@pytest.mark.parametrize(("names", "words"), [("acton", "'action'"), ((), "none"), (3, "3"), ("ram", "Atari")])
def test_bad_names_are_refused(names, words):
    with pytest.raises(ValueError, match=words):
        environments.Observe(environments.FromGymnasium(ScriptedGame()), names)


def test_every_frame_cannot_be_observed_after_the_pipeline():
    with pytest.raises(ValueError, match="inside ProcessedEnvironment"):
        ObserveFrames(framestep.make("pong"), "action")
