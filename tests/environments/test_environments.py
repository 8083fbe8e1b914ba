"""GymAtari, and dm_env's contract."""

import unittest

import ale_py
import gymnasium
import numpy as np
import pytest
from dm_env import test_utils
from support import ScriptedGame, random_actions, run_python

import framestep
from framestep import environments, processors
from framestep.environments import gym_atari


class Contract(test_utils.EnvironmentTestMixin):
    def make_action_sequence(self):
        return [self.make_action()] * 40  # Long enough to meet each cap below.


class TestGymAtari(Contract, unittest.TestCase):
    def make_object_under_test(self):
        return gym_atari.GymAtari("pong", 1, max_episode_frames=25)


class TestRandomNoops(Contract, unittest.TestCase):
    def make_object_under_test(self):
        return gym_atari.RandomNoopsEnvironmentWrapper(gym_atari.GymAtari("pong", 1, max_episode_frames=25), 9, seed=1)


class TestProcessed(Contract, unittest.TestCase):
    def make_object_under_test(self):
        return environments.ProcessedEnvironment(environments.FromGymnasium(ScriptedGame(30)), processors.atari())


class TestMake(Contract, unittest.TestCase):
    def make_object_under_test(self):
        return framestep.make("breakout", seed=1, max_episode_frames=50)


class TestMakeWithEveryWrapper(Contract, unittest.TestCase):
    def make_object_under_test(self):
        return framestep.make("breakout", recipe="sb3", seed=1, max_episode_frames=50, cap_from="first")


@pytest.mark.sweep
@pytest.mark.parametrize(
    "settings",
    [{}, {"sticky_actions": 0.25, "full_action_space": True, "mode": 8, "difficulty": 1, "max_episode_frames": 150}],
)
def test_gym_atari_equals_gymnasiums_environment(settings):
    names = {"sticky_actions": "repeat_action_probability", "max_episode_frames": "max_num_frames_per_episode"}
    options = {"repeat_action_probability": 0.0} | {names.get(key, key): value for key, value in settings.items()}
    ours, theirs = environments.GymAtari("breakout", 3, **settings), ale_py.AtariEnv("breakout", frameskip=1, **options)
    assert np.array_equal(ours.reset().observation[0], theirs.reset(seed=3)[0])
    endings = 0
    for action in random_actions(ours, 1200):
        timestep, (rgb, reward, terminated, truncated, info) = ours.step(action), theirs.step(action)
        assert np.array_equal(timestep.observation[0], rgb)
        assert (timestep.reward, timestep.discount, timestep.last()) == (
            reward,
            not terminated,
            terminated or truncated,
        )
        assert timestep.observation[1] == info["lives"] and timestep.observation[1].dtype == np.int32
        if timestep.last():
            endings += 1
            assert (ours.ending.terminated, ours.ending.truncated) == (terminated, truncated)
            assert np.array_equal(ours.step(99).observation[0], theirs.reset()[0])
    assert endings


@pytest.mark.parametrize("name", ["MsPacman", "ms-pacman", " MS_PACMAN", "ALE/MsPacman-v5", "MsPacmanNoFrameskip-v4"])
def test_any_spelling_names_the_game(name):
    assert environments.game_name(name) == "ms_pacman"


def test_an_id_gives_its_sticky_actions_unless_others_are_named():
    cases = ("ALE/Pong-v5", {}), ("ALE/Pong-v5", {"sticky_actions": 0}), ("PongNoFrameskip-v4", {}), ("pong", {})
    played = [environments.GymAtari(name, **named).ale.getFloat("repeat_action_probability") for name, named in cases]
    assert played == [0.25, 0, 0, 0]


def test_every_gymnasium_id_names_its_game():
    specs = [spec for spec in gymnasium.registry.values() if spec.namespace == "ALE"]
    assert len(environments.games()) == 104
    assert {environments.game_name(spec.id) for spec in specs} == set(environments.games())


@pytest.mark.parametrize(
    ("game", "settings", "message"),
    [
        ("pnog", {}, "Did you mean 'pong'"),
        *[(game, {}, "two players") for game in ("combat", "joust", "MazeCraze", "warlords")],
        ("Pong-v0", {}, "random number of frames"),
        ("pong", {"mode": 77}, r"no mode 77. Choose from: \[0, 1\]"),
        ("pong", {"difficulty": 9}, "no difficulty 9"),
        ("pong", {"sticky_actions": float("nan")}, "sticky_actions"),
        ("pong", {"max_episode_frames": 0}, "max_episode_frames"),
        ("pong", {"seed": -1}, "seed"),
        ("pong", {"seed": 1.5}, "seed"),
    ],
)
def test_bad_settings(game, settings, message):
    with pytest.raises(ValueError, match=message):
        environments.GymAtari(game, **settings)


def test_a_bad_action_moves_nothing():
    env = framestep.make("pong", seed=1)
    env.reset()
    before = env.get_state()
    for action in -1, 6, 1.5, "1", None, np.array([1, 2]):
        with pytest.raises(ValueError, match="from 0 to 5"):
            env.step(action)
    assert env.get_state() == before
    assert env.step(np.array(5)).mid()


@pytest.mark.sample(every=4)
@pytest.mark.parametrize("seed", [0, 2**32 - 1, 2**32, np.int64(7)])
def test_seeds_at_the_edges(seed):
    env = framestep.make("pong", seed=seed)
    env.reset()
    assert env.tally.frames == np.random.RandomState(int(seed) % 2**32).randint(1, 31)


@pytest.mark.sample(every=5)
@pytest.mark.parametrize(
    ("game", "rows"), [("carnival", 214), ("pooyan", 220), ("journey_escape", 230), ("air_raid", 250)]
)
def test_tall_games_are_not_cropped(game, rows):
    env = framestep.make(game, resize_shape=None)
    assert env.reset().observation.shape == env.observation_spec().shape == (rows, 160, 4)


def test_sizes_are_height_then_width():
    env = framestep.make("pong", resize_shape=(64, 96))
    assert env.reset().observation.shape == env.observation_spec().shape == (64, 96, 4)


@pytest.mark.sweep
def test_the_core_is_light_and_silent():
    result = run_python("""
import sys, framestep
assert not {"numpy", "absl.flags", "ale_py"} & set(sys.modules)
framestep.make_gymnasium("pong", recipe="sb3").reset()
import framestep.agents, framestep.golden
print(sorted({"torch", "cv2", "skimage", "scipy", "matplotlib", "ray", "framestep.flags"} & set(sys.modules)))
""")
    assert (result.stdout, result.stderr) == ("[]\n", "")
