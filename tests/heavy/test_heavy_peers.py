"""Recipes live beside Stable-Baselines3 and EnvPool. every_game.py covers the other games."""

import types

import migration_table
import numpy as np
import pytest
from peers import (
    SB3Peer,
    assert_equal_through,
    beside_cleanrl,
    beside_envpool,
    beside_envpool_lives,
    beside_sb3,
    compare,
    envpool_cropped,
    envpool_peer,
    raw_game,
)
from support import ScriptedGame

from framestep import make_gymnasium, wrap

pytestmark = pytest.mark.heavy


@pytest.mark.parametrize(
    ("game", "steps", "settings", "events"),
    [
        ("breakout", 300, {}, ["reward", "lost life", "game over"]),
        ("breakout", 150, {"max_episode_frames": 203, "mode": 8, "difficulty": 1}, ["lost life", "cap"]),
        ("air_raid", 150, {"max_episode_frames": 301}, ["cap"]),
        ("seaquest", 200, {"max_episode_frames": 160}, ["cap", "last picture"]),
        ("asterix", 400, {}, ["reward", "lost life", "game over"]),  # No FIRE.
        ("ms_pacman", 300, {"full_action_space": True, "sticky_actions": 0.25}, ["reward", "lost life"]),
    ],
)
def test_sb3(game, steps, settings, events):
    assert_equal_through(events, beside_sb3(game, steps, seed=11, **settings))


def test_overrides_stand_for_sb3s_arguments():
    ours = make_gymnasium("qbert", recipe="sb3", episodic_life=False, max_abs_reward=None, max_noops=9)
    peer = SB3Peer(raw_game("qbert"), terminal_on_life_loss=False, clip_reward=False, noop_max=9)
    assert_equal_through(["reward", "lost life"], compare(ours, peer, 200, stack_axis=-1))


def losing_lives(frames, meanings):
    game = ScriptedGame(120, lives=lambda frame: 5 - sum(frame >= loss for loss in frames))
    game.ale = types.SimpleNamespace(lives=lambda: game.lives_at(game.frame))
    game.get_action_meanings = lambda: meanings
    return game


@pytest.mark.parametrize("meanings", [["NOOP", "FIRE", "UP"], ["NOOP", "UP", "DOWN"]])
@pytest.mark.parametrize("gap", range(1, 18, 2))
def test_sb3_when_lives_are_lost_during_the_opening_frames(gap, meanings):
    # As the gap grows, the later losses fall in the same step, the no-op repeat, each press and the next step.
    losses = 3 * gap, 60, 60 + gap, 60 + 2 * gap
    ours = wrap(losing_lives(losses, meanings), recipe="sb3")
    comparison = compare(ours, SB3Peer(losing_lives(losses, meanings)), 40, seed=gap, stack_axis=-1)
    assert_equal_through(["lost life", "game over"], comparison)


@pytest.mark.parametrize(
    ("game", "steps", "settings", "events"),
    [
        ("breakout", 300, {"mode": 8, "difficulty": 1}, ["lost life", "game over"]),
        ("qbert", 450, {}, ["reward", "lost life", "game over"]),
        ("asterix", 150, {"max_episode_frames": 400}, ["reward", "cap", "last picture"]),  # No FIRE.
        ("asterix", 100, {"max_episode_frames": 200, "full_action_space": True}, ["cap"]),
    ],
)
def test_envpool(game, steps, settings, events):
    assert_equal_through(events, beside_envpool(game, steps, seed=11, **settings))


def test_overrides_stand_for_envpools_arguments():
    overrides = {"max_abs_reward": 1, "num_action_repeats": 3, "resize_shape": (64, 96), "num_stacked_frames": 2}
    ours = make_gymnasium("alien", recipe="envpool", max_noops=0, **overrides)
    peer = envpool_peer("alien", noop_max=1, reward_clip=True, frame_skip=3, img_height=64, img_width=96, stack_num=2)
    assert_equal_through(["reward"], compare(ours, peer, 60))


@pytest.mark.parametrize("game", ["carnival", "air_raid"])  # 214 and 250 rows.
def test_envpool_drops_the_bottom_of_a_tall_game_and_is_otherwise_equal(game):
    assert beside_envpool(game, 1).difference == "the first picture"
    assert_equal_through(["cap"], beside_envpool(game, 120, pipeline=envpool_cropped, max_episode_frames=400))


@pytest.mark.parametrize("game", ["breakout", "asterix"])
def test_envpool_starts_from_the_same_set_of_states(game):
    ours, pool = make_gymnasium(game, recipe="envpool"), envpool_peer(game, seed=0).vector
    ours.reset(seed=0)
    pool.reset()
    our_states, peer_states = set(), set()
    for _ in range(220):
        ours.reset()
        our_states.add(ours.ale.getRAM().tobytes())
        peer_states.add(np.asarray(pool.reset()[1]["ram"][0]).tobytes())
    pool.close()
    assert len(peer_states) == 30
    assert our_states == peer_states


@pytest.mark.parametrize(("game", "steps"), [("breakout", 300), ("ms_pacman", 750), ("qbert", 450)])
@pytest.mark.parametrize("beside", [beside_cleanrl, beside_envpool_lives])
def test_cleanrls_two_protocols_through_lost_lives(beside, game, steps):
    assert_equal_through(["reward", "lost life", "game over"], beside(game, steps, seed=3))


def test_the_manuals_line_for_cleanrl_on_envpool():
    ours = migration_table.run("CleanRL on EnvPool", {"game": "breakout", "num_envs": 1}, max_noops=0)
    pool = envpool_peer("breakout", noop_max=1, episodic_life=True, reward_clip=True).vector
    np.testing.assert_array_equal(ours.reset(seed=0)[0], pool.reset()[0], strict=True)
    endings = 0
    for actions in np.random.RandomState(0).randint(4, size=(400, 1), dtype=np.int32):
        (got, *outcome, _), (wanted, *peer_outcome, infos) = ours.step(actions), pool.step(actions)
        np.testing.assert_array_equal(outcome, peer_outcome)
        if not infos["terminated"][0]:  # EnvPool shows an old picture at a game's end.
            np.testing.assert_array_equal(got, wanted)
        endings += outcome[1][0]
    ours.close()
    pool.close()
    assert endings > 5  # Lost lives, and the end of a game.


def test_envpools_cap_counts_through_lost_lives():
    assert_equal_through(["lost life", "cap"], beside_envpool_lives("breakout", 200, max_episode_frames=240))


def test_merged_channels_are_envpools_colours():
    ours = make_gymnasium("alien", recipe="envpool", max_noops=0, grayscaling=False, merge_channels=True)
    assert ours.observation_space.shape == (12, 84, 84)
    assert_equal_through(["reward"], compare(ours, envpool_peer("alien", noop_max=1, gray_scale=False), 60))
