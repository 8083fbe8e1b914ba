"""Real trainers log the score that the game shows, with the manual's own lines."""

import contextlib
import json
import multiprocessing
import os
import pathlib
import re

import gymnasium
import numpy as np
import pytest
import torch
from score_display import shown_score
from support import run_python

import framestep

pytestmark = pytest.mark.heavy

GAME = "SpaceInvadersNoFrameskip-v4"
DOCS = pathlib.Path(__file__).parents[2] / "docs"
MANUAL = "".join((DOCS / page).read_text(encoding="utf-8") for page in ("migrating.md", "reference/libraries.md"))
SMALL = {"resize_shape": (36, 36)}  # The least that the usual network takes. It spares the CPU.


@pytest.fixture(autouse=True)
def one_thread():
    torch.set_num_threads(1)  # On busy cores, more threads spend their time waiting for each other.


@pytest.fixture(autouse=True)
def start_method_kept():
    """Importing TorchRL chooses one for the whole process, and so for other files' tests."""
    method = multiprocessing.get_start_method(allow_none=True)
    yield
    multiprocessing.set_start_method(method, force=True)


def with_wrap():
    from stable_baselines3.common.env_util import make_vec_env

    settings = {"recipe": "sb3", "ram": True, **SMALL}
    return make_vec_env(f"ale_py:{GAME}", 2, seed=0, wrapper_class=framestep.wrap, wrapper_kwargs=settings)


def with_make_sb3():
    return framestep.make_sb3(GAME, 2, seed=0, ram=True, num_workers=1, **SMALL)


@pytest.mark.parametrize("build", [with_wrap, with_make_sb3])
def test_stable_baselines3(build):
    from stable_baselines3 import PPO
    from stable_baselines3.common.evaluation import evaluate_policy

    shown, rewards, lives = [], set(), []

    def note(infos, step_rewards, dones):
        rewards.update(step_rewards.tolist())
        lives.extend(info["lives"] for info, done in zip(infos, dones, strict=True) if done)
        shown.extend(shown_score(info["ram"]) for info in infos if "game" in info)
        return len(shown) < 2

    with contextlib.closing(build()) as envs:
        model = PPO("CnnPolicy", envs, n_steps=128, n_epochs=1, seed=0, device="cpu")
        model.learn(10_000, lambda names, _: note(names["infos"], names["rewards"], names["dones"]))
        assert rewards == {0, 1} and {2, 1} <= set(lives) and min(shown) >= 5
        # The callback stops the training before SB3 has logged the last step.
        assert [game["r"] for game in model.ep_info_buffer] == shown[:1]

        shown.clear()
        evaluated, _ = evaluate_policy(
            model,
            envs,
            1,
            deterministic=False,
            return_episode_rewards=True,
            callback=lambda names, _: note([names["info"]], names["rewards"], [names["done"]]),
        )
        assert evaluated == shown and len(shown) == 1


ZOO = """
import json, os, sys
from rl_zoo3.train import train

for folder, arguments in json.loads(sys.argv[1]).items():
    os.chdir(folder)
    sys.argv[1:] = arguments
    train()
"""


def zoo_arguments(folder, wrappers, *arguments):
    wrappers = [*wrappers, {"score_display.NoteShownScores": {"path": str(folder / "shown")}}]
    common = ["--algo", "ppo", "--seed", "0", "--eval-freq", "-1", "-n", "1024", "--num-threads", "1"]
    return [*common, *arguments, "--hyperparams", "n_envs:1", "n_epochs:1", "batch_size:128", f"env_wrapper:{wrappers}"]


def test_rl_zoo_with_wrap_and_with_an_id(tmp_path_factory):
    """RL Zoo patches Gymnasium, so it gets a process of its own. Both runs share that, since torch loads slowly."""
    by_wrap, by_id = tmp_path_factory.mktemp("wrap"), tmp_path_factory.mktemp("id")
    wrapper = {"framestep.wrap": {"recipe": "sb3", "num_stacked_frames": 1, **SMALL}}
    (by_id / "ppo.yml").write_text("default: {policy: CnnPolicy, n_timesteps: 1, n_steps: 128}")
    naming = ["--env", "framestep/space_invaders", "--gym-packages", "framestep.registration", "--conf", "ppo.yml"]
    naming += ["--env-kwargs", "recipe:'gymnasium'", f"resize_shape:{SMALL['resize_shape']}"]
    runs = {
        str(by_wrap): zoo_arguments(by_wrap, [wrapper], "--env", GAME),
        str(by_id): zoo_arguments(by_id, [], *naming),
    }
    path = os.pathsep.join([str(pathlib.Path(__file__).parent), os.environ.get("PYTHONPATH", "")])
    result = run_python(ZOO, json.dumps(runs), env=os.environ | {"PYTHONPATH": path})
    assert result.returncode == 0, result.stderr
    for folder in by_wrap, by_id:
        (log,) = folder.glob("logs/ppo/*/0.monitor.csv")
        logged = [float(row.split(",")[0]) for row in log.read_text().splitlines()[2:]]
        shown = [int(line) for line in (folder / "shown").read_text().split()]
        assert logged == shown and min(shown) >= 5


def test_torchrl():
    from torchrl.envs import Compose, GymWrapper, RewardSum, SignTransform, TransformedEnv, check_env_specs

    game = framestep.make_gymnasium(GAME, recipe="sb3", episodic_life=False, reward_rule=None)
    env = GymWrapper(game, categorical_action_encoding=True)
    env = TransformedEnv(env, Compose(RewardSum(), SignTransform(in_keys=["reward"])))
    check_env_specs(env)
    env.set_seed(0)
    for _ in range(2):
        steps = env.rollout(10_000)["next"]
        assert steps["terminated"][-1] and steps["reward"].max() == 1
        assert steps["episode_reward"][-1] == shown_score(game.ale.getRAM()) > steps["reward"].sum()


def test_torchrl_builds_a_game_by_its_id():
    from torchrl.envs import GymEnv

    env = GymEnv("framestep.registration:framestep/pong", recipe="sb3", categorical_action_encoding=True)
    env.set_seed(3)
    first = env.rollout(3)["pixels" if "pixels" in env.observation_keys else "observation"][0]
    np.testing.assert_array_equal(first, framestep.make("pong", recipe="sb3", seed=3).reset().observation)


def test_torchrl_with_lives_as_episodes():
    from torchrl.envs import GymWrapper

    games = gymnasium.wrappers.RecordEpisodeStatistics(gymnasium.make(f"ale_py:{GAME}"))
    env = GymWrapper(framestep.wrap(games, recipe="sb3"), categorical_action_encoding=True)
    env.set_seed(0)
    rewards = [env.rollout(10_000)["next", "reward"].sum() for _ in range(3)]
    assert list(games.return_queue) == [shown_score(games.unwrapped.ale.getRAM())]
    assert games.return_queue[0] > sum(rewards) > 0


def tianshou_collector(**settings):
    from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
    from tianshou.data import Collector, VectorReplayBuffer
    from tianshou.env import DummyVectorEnv
    from tianshou.env.atari.atari_network import DQNet

    envs = DummyVectorEnv([lambda: framestep.make_gymnasium(GAME, recipe="tianshou", ram=True, **settings)] * 2)
    envs.seed(0)
    np.random.seed(0)  # noqa: NPY002 Tianshou explores with the global generator.
    policy = DiscreteQLearningPolicy(model=DQNet(4, 84, 84, 6), action_space=envs.action_space[0], eps_inference=1)
    return Collector(policy, envs, VectorReplayBuffer(8000, 2), exploration_noise=True)


def last_infos(buffer):
    steps = buffer[buffer.sample_indices(0)]
    return steps.info[steps.done]


def test_tianshous_test_returns():
    collector = tianshou_collector(episodic_life=False, reward_rule=None)
    returns = collector.collect(n_episode=2, random=True, reset_before_collect=True).returns
    assert sorted(returns) == sorted(map(shown_score, last_infos(collector.buffer).ram)) and min(returns) >= 5


def test_tianshous_training_buffer():
    collector = tianshou_collector(episode_statistics=True)
    collector.collect(n_episode=7, random=True, reset_before_collect=True)
    infos = last_infos(collector.buffer)
    games = infos[infos.episode.l > 0]
    assert games.episode.r.tolist() == list(map(shown_score, games.ram)) and 1 <= len(games) <= 2
    assert collector.buffer.rew.max() == 1


def block_of_the_manual(first_words):
    return re.search(f"^```py\n({re.escape(first_words)}.*?)^```", MANUAL, re.DOTALL | re.MULTILINE)[1]


@pytest.mark.parametrize("as_list", [False, True])
def test_a_loop_like_cleanrls_logs_each_whole_games_raw_score(as_list):
    settings = {"autoreset_mode": "SameStep", "episode_statistics": True, "ram": True, "num_workers": int(as_list)}
    envs = framestep.make_vector(GAME, 2, recipe="cleanrl", **settings)
    envs = gymnasium.wrappers.vector.DictInfoToList(envs) if as_list else envs
    logged, shown, clipped, lives = [], [], np.zeros(2), 0
    with contextlib.closing(envs):
        envs.reset(seed=1), envs.action_space.seed(1)
        while len(shown) < 3:
            _, rewards, terminations, _, infos = envs.step(envs.action_space.sample())
            clipped, lives = clipped + rewards, lives + terminations.sum()
            if as_list:
                exec(block_of_the_manual("for info in"), {"infos": infos, "print": lambda *game: logged.append(game)})
            elif "final_info" in infos and "episode" in infos["final_info"]:
                final = infos["final_info"]
                for index in np.flatnonzero(final["_episode"]):
                    logged.append((final["episode"]["r"][index], final["game"]["frames"][index]))
            for index in np.flatnonzero(terminations):
                last = infos[index]["final_info"] if as_list else infos["final_info"]
                left, ram = (last[key] if as_list else last[key][index] for key in ("lives", "ram"))
                shown += [] if left else [shown_score(ram)]
    assert [score for score, _ in logged] == shown and sum(shown) > clipped.sum() and lives >= 9
    assert min(frames for _, frames in logged) > 1000


def test_minari_keeps_every_pixel_and_rebuilds_a_listed_recipe(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    names = {"framestep": framestep}
    exec(block_of_the_manual("import minari"), names)
    env = names["env"]
    for seed in range(2):
        env.reset(seed=seed)
        while not (result := env.step(1))[3]:
            pass
    env.create_dataset("space_invaders/fire-v0")

    dataset = names["minari"].load_dataset("space_invaders/fire-v0")
    again, episode = dataset.recover_environment(), dataset[1]
    replayed = [again.reset(seed=1)[0], *(again.step(action)[0] for action in episode.actions)]
    np.testing.assert_array_equal(episode.observations, replayed, strict=True)
    assert episode.infos["raw_reward"].sum() == result[4]["game"]["score"] == shown_score(again.ale.getRAM()) > 0


def test_an_inner_record_video_writes_one_clip_of_every_frame(tmp_path):
    import imageio_ffmpeg

    game = gymnasium.make("ale_py:BreakoutNoFrameskip-v4", render_mode="rgb_array")
    with framestep.wrap(gymnasium.wrappers.RecordVideo(game, str(tmp_path / "videos"), fps=60), recipe="sb3") as env:
        for life in range(5):
            env.reset(seed=None if life else 0)
            while not (result := env.step(0))[2]:
                pass
    (video,) = tmp_path.glob("videos/*.mp4")
    assert imageio_ffmpeg.count_frames_and_secs(video)[0] == pytest.approx(result[4]["game"]["frames"] + 1, abs=1)
