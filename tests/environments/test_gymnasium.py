"""make_gymnasium, and the adapters in both directions."""

import warnings

import dm_env
import gymnasium
import numpy as np
import pytest
from dm_env import specs
from gymnasium.utils.env_checker import check_env
from support import ScriptedGame, random_actions

import framestep
from framestep import environments, processors


@pytest.mark.sweep
@pytest.mark.parametrize("recipe", ["dqn_zoo", "sb3"])
def test_gymnasiums_own_check_passes_without_a_warning(recipe):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(framestep.make_gymnasium("pong", recipe=recipe, render_mode="rgb_array"))


@pytest.mark.sample(every=2)
@pytest.mark.parametrize("recipe", ["dqn_zoo", "sb3"])
def test_a_seeded_reset_gives_the_run_of_make(recipe):
    env, reference = (
        framestep.make_gymnasium("breakout", recipe=recipe),
        framestep.make("breakout", recipe=recipe, seed=5),
    )
    env.reset(seed=9)
    env.step(1)
    assert np.array_equal(env.reset(seed=5)[0], reference.reset().observation)
    for action in random_actions(reference, 250):
        (observation, reward, terminated, _, info), timestep = env.step(action), reference.step(action)
        assert np.array_equal(observation, timestep.observation)
        assert (reward, info["discount"], terminated) == (timestep.reward, timestep.discount, timestep.last())
        assert info["lives"] == reference.ale.lives()
        if terminated:
            assert np.array_equal(env.reset()[0], reference.reset().observation)


def test_it_works_under_record_episode_statistics_and_renders():
    env = framestep.make_gymnasium("pong", max_noops=0, max_episode_frames=12, render_mode="rgb_array")
    env = gymnasium.wrappers.RecordEpisodeStatistics(env)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)
    env.reset(seed=0)
    info = [env.step(0) for _ in range(3)][-1][4]
    assert (info["episode"]["l"], info["game"]) == (3, {"score": 0, "frames": 12, "steps": 3})
    assert np.array_equal(env.render(), env.unwrapped.ale.getScreenRGB())
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)


class Foreign(dm_env.Environment):
    def __init__(self, timestep):
        self._timestep = timestep

    def reset(self):
        return dm_env.restart({"x": 0.0})

    def step(self, action):
        return self._timestep

    def observation_spec(self):
        return {"x": specs.Array((), float)}

    def action_spec(self):
        return specs.BoundedArray((2,), np.float32, -1, 1)


@pytest.mark.parametrize(
    ("kind", "discount", "flags"),
    [("LAST", 0.99, (False, True)), ("LAST", 0.0, (True, False)), ("MID", 0.0, (False, False))],
)
def test_a_foreign_dm_envs_discount_tells_why_it_ended(kind, discount, flags):
    env = environments.ToGymnasium(Foreign(dm_env.TimeStep(dm_env.StepType[kind], 1.0, discount, {"x": 2.0})))
    with pytest.warns(UserWarning, match="seed=0 does not reach Foreign"):
        env.reset(seed=0)
    observation, _, *ended, _ = env.step(env.action_space.sample())
    assert tuple(ended) == flags and observation in env.observation_space


def test_an_environment_that_skips_frames_is_refused():
    with pytest.raises(ValueError, match="frameskip=1"):
        environments.FromGymnasium(gymnasium.make("ALE/Pong-v5"))


def test_any_environment_with_pictures_feeds_the_processors():
    inner = gymnasium.wrappers.GrayscaleObservation(ScriptedGame(), keep_dim=True)
    pipeline = processors.Sequential(processors.SelectPicture(), processors.Resize((84, 84)), processors.ScaleToFloat())
    env = environments.ToGymnasium(environments.ProcessedEnvironment(environments.FromGymnasium(inner), pipeline))
    assert env.observation_space == gymnasium.spaces.Box(0, 1, (84, 84, 1), np.float32)
    env.reset()
    assert [env.step(0)[0] for _ in range(6)][-1].max() == pytest.approx(6 / 255, abs=1.1 / 255)
    with pytest.raises(ValueError, match="expected pictures"):
        environments.FromGymnasium(gymnasium.make("CartPole-v1"))


def test_reset_options_reach_the_inner_environment_at_its_next_reset():
    seen = []

    class Game(ScriptedGame):
        def reset(self, *, seed=None, options=None):
            seen.append(options)
            return super().reset(seed=seed)

    lives = environments.EpisodicLife(environments.FromGymnasium(Game(lives=lambda frame: 3 - (frame > 0))))
    env = environments.ToGymnasium(environments.ProcessedEnvironment(lives, processors.atari()))
    env.reset(options={"level": 1})
    env.reset()
    assert env.step(0)[2]
    env.reset(options={"level": 2})  # The game goes on after its lost life.
    assert seen == [{"level": 1}, None]
    env.reset()
    env.reset()
    assert seen[2:] == [{"level": 2}, None]
