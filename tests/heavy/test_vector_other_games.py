"""Vectors of real environments that are not ALE's, and SB3's policies on dictionary observations."""

import contextlib
import functools

import gymnasium
import numpy as np
import pytest
import stable_retro
import torch
from stable_baselines3 import PPO
from vector_support import assert_same, make_vector, separate

import framestep
from framestep import processors, recipes

pytestmark = pytest.mark.heavy

# A function of this module would make each worker import torch.
airstriker = functools.partial(stable_retro.make, "Airstriker-Genesis-v0", render_mode="rgb_array")
grid = functools.partial(gymnasium.make, "minigrid:MiniGrid-Fetch-5x5-N2-v0")


def pendulum():
    return gymnasium.wrappers.AddRenderObservation(gymnasium.make("Pendulum-v1", render_mode="rgb_array"))


GRID = recipes.Recipe(
    "grid", wrappers=(), stages=(processors.SelectPicture(), processors.OnKey("image", processors.FrameStack(2)))
)
PIXELS = recipes.get("gymnasium", max_noops=0, sticky_actions=0)


def run(envs, num_steps=12):
    envs.action_space.seed(1)
    return [envs.reset(seed=1), *(envs.step(envs.action_space.sample()) for _ in range(num_steps))]


@pytest.mark.parametrize(("game", "recipe"), [(grid, GRID), (pendulum, PIXELS)])
def test_members_equal_separate_environments(game, recipe):
    with make_vector(game, 2, recipe=recipe, num_workers=int(game is grid)) as envs:
        assert_same(run(envs), run(separate([game] * 2, recipe=recipe)))


def test_each_stable_retro_game_gets_a_worker():
    with pytest.raises(ValueError, match="pass num_workers=3"):
        framestep.make_vector(airstriker, 3, recipe=PIXELS, num_workers=1)
    with make_vector(airstriker, 3, recipe=PIXELS) as envs:
        assert envs.num_workers == 3
        envs.reset(seed=1)
        observations = [envs.step(np.ones((3, 12), np.int8))[0][2] for _ in range(5)]
    with framestep.make_gymnasium(airstriker, recipe=PIXELS) as single:
        single.reset(seed=3)
        assert_same(observations, [single.step(np.ones(12, np.int8))[0] for _ in range(5)])


def test_sb3_takes_continuous_actions():
    settings = {"recipe": PIXELS, "max_episode_steps": 3, "num_workers": 0}
    reference = separate([pendulum], recipe=PIXELS)
    with contextlib.closing(framestep.make_sb3(pendulum, 1, seed=4, **settings)) as envs:
        assert envs.action_space == reference.single_action_space
        assert_same(envs.reset(), reference.reset(seed=4)[0])
        for torque in np.float32([[[1.5]], [[-0.25]], [[2]]]):
            observations, _, dones, (info,) = envs.step(torque)
            assert_same(info.get("terminal_observation", observations[0]), reference.step(torque)[0][0])
        assert dones[0] and info["TimeLimit.truncated"] and info["episode"]["r"] < 0


def test_sb3_trains_on_dictionaries_and_refuses_text():
    torch.set_num_threads(1)
    settings = {"observe": ("action", "reward", "lives"), "max_episode_steps": 5, "num_workers": 0}
    with contextlib.closing(framestep.make_sb3("pong", 2, seed=0, **settings)) as envs:
        envs.reset()
        final = [envs.step(np.array([2, 3]))[3] for _ in range(5)][-1][1]["terminal_observation"]
        assert final in envs.observation_space and final["action"] == 3 and final["reward"].shape == (1,)
        model = PPO("MultiInputPolicy", envs, n_steps=8, batch_size=16, n_epochs=1, device="cpu")
        before = model.policy.parameters_to_vector()
        assert not np.array_equal(model.learn(16).policy.parameters_to_vector(), before)
    with pytest.raises(TypeError, match=r"processors\.Select"):
        framestep.make_sb3(grid, 1, recipe=GRID, num_workers=0)
