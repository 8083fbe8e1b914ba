"""Recordings with PyTorch, Minari, ffmpeg and Stable-Baselines3."""

import collections
import re

import imageio_ffmpeg
import minari
import numpy as np
import pytest
import torch
from recording import eventful, plain, play, record, rewrite
from support import run_command
from test_examples import games_in, run_example

import framestep
from framestep import processors, recordings
from framestep.processors.structures import map_structure

pytestmark = pytest.mark.heavy


@pytest.fixture(autouse=True)
def datasets(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "datasets"))


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_a_dataloader_with_workers_gives_each_window_once(start_method, tmp_path):
    record(tmp_path, num_games=2, recipe="sb3", max_episode_frames=250)
    data = recordings.Dataset(recordings.load(tmp_path), "iris", 3, pad=True)
    loader = torch.utils.data.DataLoader(data, 16, shuffle=True, num_workers=2, multiprocessing_context=start_method)
    loaded = [
        tuple(plain(batch[key][row].numpy()) for key in batch)
        for batch in loader
        for row in range(len(batch["action"]))
    ]
    in_order = [tuple(plain(window).values()) for window in data]
    assert loaded != in_order and collections.Counter(loaded) == collections.Counter(in_order)


@pytest.mark.parametrize(
    "settings",
    [
        {"recipe": "sb3", "max_episode_frames": 400},
        {"recipe": "iris", "max_episode_frames": 300},  # Minari would store these pictures as JPEG.
        {"recipe": "rllib", "observe": ("action", "ram"), "max_episode_frames": 400},
    ],
)
def test_minari_reads_back_every_episode_without_loss(settings, tmp_path):
    games = record(tmp_path / "games", num_games=2, **settings)
    recordings.to_minari(recordings.load(tmp_path / "games"), "mine/breakout-v0", author="me")
    dataset = minari.load_dataset("mine/breakout-v0")
    env, steps = dataset.recover_environment(), iter(games[0] + games[1])
    for episode in dataset.iterate_episodes():
        timestep, action = next(steps)
        [metadata] = dataset.storage.get_episode_metadata([episode.id])
        assert metadata.get("seed") == (None if episode.id else 1)
        observation, _ = env.reset(seed=metadata.get("seed"))
        for index in range(len(episode) + 1):
            stored = map_structure(lambda rows, index=index: rows[index], episode.observations)
            assert plain(stored) == plain(observation)
            np.testing.assert_equal(stored, timestep.observation)
            if action is not None:
                observation, *outcome, _ = env.step(action)
                assert episode.actions[index] == action
                assert [episode.rewards[index], episode.terminations[index], episode.truncations[index]] == outcome
                timestep, action = next(steps)
        assert timestep.last()
    assert next(steps, None) is None


def test_a_failed_export_leaves_nothing_and_a_dataset_is_never_replaced(tmp_path):
    record(tmp_path / "games", num_games=2, max_episode_frames=100)
    rewrite(max((tmp_path / "games").iterdir()), score=9)
    games = recordings.load(tmp_path / "games")
    with pytest.raises(ValueError, match="in place of 9"):
        recordings.to_minari(games, "breakout-v0")
    assert recordings.to_minari(games[:1], "breakout-v0", "iris")[0].observations.shape == (26, 64, 64, 3)
    with pytest.raises(ValueError, match="exists already"):
        recordings.to_minari(games[:1], "breakout-v0")
    assert minari.load_dataset("breakout-v0").total_steps == 25


def test_minari_gets_its_options_and_no_seed_that_would_give_another_episode(tmp_path):
    with framestep.make("breakout", recipe="iris", seed=1, record=tmp_path / "games", max_episode_frames=60) as env:
        play(env, before_step=lambda step: step == 3 and env.ale.setRAM(77, 2))
        env.reseed(2)
        env.reset(), env.step(1)
    games = recordings.load(tmp_path / "games", unfinished=True)
    with pytest.raises(ValueError, match="write 'mine/b-v0'"):
        recordings.to_minari(games, "mine/b")
    exact, lossy = recordings.to_minari(games, "a-v0"), recordings.to_minari(games, "b-v0", "iris", jpeg_encoding=True)
    assert [metadata.get("seed") for metadata in exact.storage.get_episode_metadata([0, 1])] == [None, 2]
    assert [metadata.get("seed") for metadata in lossy.storage.get_episode_metadata([0, 1])] == [None, None]
    assert (exact[1].terminations.tolist(), exact[1].truncations.tolist()) == ([False], [True])
    assert 0 < np.abs(lossy[0].observations - exact[0].observations.astype(int)).mean() < 20


def test_a_batch_as_a_decision_transformer_takes_it(tmp_path):
    env = framestep.make("breakout", recipe="sb3", seed=1, record=tmp_path, max_episode_frames=200)
    play(env, 2, before_step=eventful(env))
    games = recordings.load(tmp_path)

    data = recordings.Dataset(games, length=30, pad=True, whole_games=True)
    batch = next(iter(torch.utils.data.DataLoader(data, batch_size=64, shuffle=True)))
    states = batch["observation"].permute(0, 1, 4, 2, 3) / 255
    returns_to_go, timesteps = batch["return_to_go"].unsqueeze(-1), batch["position"]
    actions, has_action = batch["action"], batch["mask"] & (batch["step_type"] != 2)

    assert (states.shape, returns_to_go.shape, actions.shape) == ((64, 30, 4, 84, 84), (64, 30, 1), (64, 30))
    steps = [list(game.steps(whole_games=True)) for game in games]
    for row, place in has_action.nonzero().tolist():
        game, position = steps[batch["game"][row, place]], timesteps[row, place]
        assert actions[row, place] == game[position][1]
        assert returns_to_go[row, place] == sum(timestep.reward for timestep, _ in game[position + 1 :])
    assert returns_to_go.any() and not states[~batch["mask"]].any()


def test_replay_writes_an_mp4_that_shows_the_game(tmp_path):
    record(tmp_path, "seaquest", max_noops=0, max_episode_frames=240)
    assert run_command("replay", tmp_path, f"--output={tmp_path / 'a.mp4'}").returncode == 0
    details, *pictures = imageio_ffmpeg.read_frames(tmp_path / "a.mp4")
    assert (details["size"], details["fps"], len(pictures)) == ((640, 630), 30, 120)
    *_, (last, _) = recordings.load(tmp_path)[0].steps(lambda: processors.SelectPicture())
    shown = np.frombuffer(pictures[-1], np.uint8).reshape(630, 640, 3)[1::3, 2::4]
    assert np.abs(shown - last.observation.astype(int)).mean() < 4


def test_make_sb3_records_the_games_that_it_reports(tmp_path):
    envs = framestep.make_sb3("breakout", 2, seed=1, record=tmp_path, max_episode_frames=400)
    envs.reset()
    infos = [info for step in range(200) for info in envs.step(np.full(2, step % 4))[-1]]
    envs.close()
    reported = sorted((info["episode"]["r"], info["episode"]["l"]) for info in infos if "episode" in info)
    assert len(reported) >= 4 and reported == sorted((game.score, game.frames) for game in recordings.load(tmp_path))


def test_the_cloning_example_learns_the_teachers_actions_and_returns_the_ball(tmp_path):
    output = run_example("cloning.py", tmp_path, "3", "4")
    games = recordings.load(tmp_path)
    assert games_in(output)[:-1] == [(game.score, game.frames) for game in games]
    counts = collections.Counter(action for game in games for _, action in game.steps())
    assert int(re.findall(r"(\d+)% of", output)[-1]) > 100 * max(counts.values()) / counts.total() + 20
    assert games_in(output)[-1][0] > -15  # A paddle that stands still has lost by then.
