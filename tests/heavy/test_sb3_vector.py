"""`make_sb3` beside Stable-Baselines3's own stack."""

import contextlib

import gymnasium
import numpy as np
import pytest
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecEnv, VecFrameStack

import framestep

pytestmark = pytest.mark.heavy


@pytest.mark.parametrize(("game", "cap", "num_workers"), [("Breakout", 108_000, 1), ("SpaceInvaders", 900, 0)])
def test_it_equals_make_atari_env_seed_for_seed(game, cap, num_workers):
    settings = {"max_num_frames_per_episode": cap}
    theirs = VecFrameStack(make_atari_env(f"{game}NoFrameskip-v4", 2, seed=7, env_kwargs=settings), 4)
    with contextlib.closing(
        framestep.make_sb3(game, 2, seed=7, num_workers=num_workers, max_episode_frames=cap)
    ) as ours:
        assert isinstance(ours, VecEnv)
        assert (ours.observation_space, ours.action_space) == (theirs.observation_space, theirs.action_space)
        np.testing.assert_array_equal(ours.reset(), theirs.reset(), strict=True)
        games = 0
        for actions in np.random.RandomState(0).randint(ours.action_space.n, size=(300, 2)):
            (*arrays, infos), (*expected_arrays, expected_infos) = ours.step(actions), theirs.step(actions)
            for array, expected in zip(arrays, expected_arrays, strict=True):
                np.testing.assert_array_equal(array, expected, strict=True)
            for info, expected in zip(infos, expected_infos, strict=True):
                for key in "lives", "TimeLimit.truncated":
                    assert info[key] == expected[key]
                for key in "episode", "terminal_observation":
                    assert (key in info) == (key in expected)
                if "episode" in expected:  # SB3's last picture of a game may be an old one.
                    games += 1
                    assert info["episode"] | {"t": 0} == expected["episode"] | {"t": 0}
                elif "terminal_observation" in expected:
                    np.testing.assert_array_equal(info["terminal_observation"], expected["terminal_observation"])
        assert games >= 2


def test_colours_are_stacked_as_vec_frame_stack_does():
    settings = {"num_workers": 0, "seed": 1, "grayscaling": False, "max_episode_frames": 120}
    with contextlib.closing(framestep.make_sb3("pong", 1, **settings)) as ours:
        theirs = VecFrameStack(framestep.make_sb3("pong", 1, num_stacked_frames=1, **settings), 4)
        assert ours.observation_space == theirs.observation_space and ours.observation_space.shape == (84, 84, 12)
        np.testing.assert_array_equal(ours.reset(), theirs.reset(), strict=True)
        finals = []
        for _ in range(30):
            (observations, *_, [info]), (expected, *_, [expected_info]) = ours.step([2]), theirs.step([2])
            np.testing.assert_array_equal(observations, expected, strict=True)
            if "terminal_observation" in expected_info:
                finals.append(np.array_equal(info["terminal_observation"], expected_info["terminal_observation"]))
        assert finals == [True]
        assert PPO("CnnPolicy", ours, device="cpu").predict(observations)[0].shape == (1,)


def test_a_reset_cancels_a_step_and_screens_of_different_heights_are_tiled():
    with contextlib.closing(framestep.make_sb3(["pong", "air_raid"], 2, seed=1, num_workers=0)) as envs:
        first = envs.reset()
        envs.step_async(np.array([2, 2]))
        envs.seed(1)
        np.testing.assert_array_equal(envs.reset(), first)
        pong, air_raid = envs.env_method("render")
        np.testing.assert_array_equal(envs.render(), np.concatenate([pong, np.zeros((40, 160, 3)), air_raid]))


def test_ppo_trains_on_it_and_logs_whole_games():
    torch.set_num_threads(1)  # On busy cores, more threads spend their time waiting for each other.
    settings = {"max_episode_frames": 120, "resize_shape": (36, 36), "num_workers": 0}
    with contextlib.closing(framestep.make_sb3("breakout", 4, seed=0, **settings)) as envs:
        model = PPO("CnnPolicy", envs, n_steps=32, n_epochs=1, seed=0, device="cpu")
        before = model.policy.parameters_to_vector()
        model.learn(128)
        assert not np.array_equal(model.policy.parameters_to_vector(), before)
        assert [game["l"] for game in model.ep_info_buffer] == [120] * 4
        assert evaluate_policy(model, envs, 4, return_episode_rewards=True)[1] == [120] * 4
        assert envs.render().shape == (420, 320, 3)


def test_record_video_writes_the_game(tmp_path):
    import imageio_ffmpeg

    game = framestep.make_gymnasium("pong", render_mode="rgb_array", max_episode_frames=40)
    with gymnasium.wrappers.RecordVideo(game, str(tmp_path)) as env:
        env.reset(seed=0)
        while not env.step(0)[3]:
            pass
    (video,) = tmp_path.glob("*.mp4")
    description, *frames = imageio_ffmpeg.read_frames(video)
    assert (description["size"], description["fps"]) == ((160, 210), 15)
    assert len(frames) >= 10


def test_a_users_wrappers_get_options_are_found_and_may_cut_games():
    class Echo(gymnasium.Wrapper):
        def reset(self, *, seed=None, options=None):
            return self.env.reset(seed=seed)[0], dict(options or {})

    class Idle:
        calls = 0

        def predict(self, observations, **_):
            self.calls += 1
            assert self.calls <= 5, "the cut games were not reported"
            return np.zeros(len(observations), int), None

    limit = gymnasium.wrappers.TimeLimit
    wrappers = [lambda env: limit(env, 5), Echo]
    with contextlib.closing(framestep.make_sb3("pong", 2, num_workers=1, wrappers=wrappers)) as envs:
        assert envs.env_is_wrapped(limit) + envs.env_is_wrapped(Echo, 1) == [True] * 3
        assert envs.env_is_wrapped(gymnasium.wrappers.ClipReward) == [False] * 2
        envs.set_options([{"level": 1}, {"level": 2}])
        assert envs.reset().any(axis=(1, 2, 3)).all() and envs.reset_infos == [{"level": 1}, {"level": 2}]
        envs.reset()
        assert envs.reset_infos == [{}, {}]
        assert evaluate_policy(Idle(), envs, n_eval_episodes=2) == (0, 0)
