"""Recipes live beside Gymnasium's wrappers and ALE's vector environment. every_game.py covers the other games."""

import numpy as np
import pytest
from gymnasium.wrappers import AtariPreprocessing, FrameStackObservation
from peers import (
    ale_vector_peer,
    assert_equal_through,
    beside_ale_vector,
    beside_gymnasium,
    beside_plain_rules,
    compare,
    raw_game,
)

from framestep import make_gymnasium, processors, recipes


@pytest.mark.sample(every=14)
@pytest.mark.parametrize(
    ("game", "steps", "settings", "events"),
    [
        ("breakout", 300, {}, ["reward", "lost life", "game over"]),
        ("air_raid", 150, {"max_episode_frames": 301}, ["cap"]),  # 250 rows, and grays that only ALE's table knows.
        ("laser_gates", 100, {"max_episode_frames": 202}, ["cap"]),
        ("freeway", 100, {"max_episode_frames": 203, "mode": 3, "difficulty": 1}, ["cap"]),  # No FIRE.
        ("qbert", 450, {"full_action_space": True}, ["reward", "lost life", "game over"]),
        ("pong", 30, {"max_episode_frames": 31}, ["cap"]),  # Just past the longest start.
        # In these two action 0 is FIRE, so Gymnasium refuses no-ops.
        ("backgammon", 50, {"max_noops": 0, "max_episode_frames": 120}, ["cap"]),
        ("video_checkers", 50, {"max_noops": 0, "max_episode_frames": 120}, ["cap"]),
    ],
)
def test_gymnasium(game, steps, settings, events):
    assert_equal_through(events, beside_gymnasium(game, steps, seed=11, **settings))


@pytest.mark.sample(every=7)
@pytest.mark.parametrize(
    ("game", "steps", "settings", "events"),
    [
        ("breakout", 300, {}, ["reward", "lost life", "game over"]),
        ("air_raid", 120, {"max_episode_frames": 301}, ["cap"]),  # ALE's reset plays frames, and its grays are odd.
        ("name_this_game", 120, {"max_episode_frames": 400}, ["cap"]),
        ("qbert", 500, {"max_episode_frames": 1103}, ["reward", "lost life", "cap"]),
    ],
)
@pytest.mark.parametrize("recipe", ["rainbow", "spr", "seed_rl"])
def test_the_rules_written_plainly_on_opencv(recipe, game, steps, settings, events):
    assert_equal_through(events, beside_plain_rules(recipe, game, steps, seed=11, **settings))


def scaled_to_float():
    return processors.Sequential(recipes.get("gymnasium").processor(), processors.ScaleToFloat())


@pytest.mark.sample(every=4)
@pytest.mark.parametrize(
    ("overrides", "arguments"),
    [
        (
            {"max_noops": 9, "num_action_repeats": 3, "resize_shape": (64, 96)},
            {"noop_max": 9, "frame_skip": 3, "screen_size": (96, 64)},
        ),
        ({"num_action_repeats": 1, "num_pooled_frames": 1}, {"frame_skip": 1}),
        ({"grayscaling": False}, {"grayscale_obs": False}),
        ({"pipeline": scaled_to_float}, {"scale_obs": True}),
    ],
)
def test_overrides_stand_for_gymnasiums_arguments(overrides, arguments):
    peer = FrameStackObservation(AtariPreprocessing(raw_game("alien", 0.25), **arguments), 4)
    assert_equal_through(["reward"], compare(make_gymnasium("alien", recipe="gymnasium", **overrides), peer, 140))


@pytest.mark.sample(every=7)
@pytest.mark.parametrize(
    ("game", "steps", "settings", "events"),
    [
        ("breakout", 300, {}, ["lost life", "game over"]),
        ("qbert", 450, {}, ["reward", "lost life", "game over"]),
        ("air_raid", 150, {"max_episode_frames": 301}, ["cap"]),
        ("asterix", 150, {"max_episode_frames": 400}, ["reward", "cap"]),  # No FIRE.
        ("asterix", 100, {"max_episode_frames": 202, "full_action_space": True}, ["cap"]),
    ],
)
def test_ale_vector(game, steps, settings, events):
    assert_equal_through(events, beside_ale_vector(game, steps, seed=11, **settings))


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("overrides", "arguments"),
    [
        (
            {"num_action_repeats": 3, "resize_shape": (64, 96), "num_stacked_frames": 2},
            {"frameskip": 3, "img_height": 64, "img_width": 96, "stack_num": 2},
        ),
        (
            {"fire_reset": False, "max_abs_reward": None, "num_pooled_frames": 1},
            {"use_fire_reset": False, "reward_clipping": False, "maxpool": False},
        ),
    ],
)
def test_overrides_stand_for_ale_vectors_arguments(overrides, arguments):
    ours = make_gymnasium("alien", recipe="ale_vector", max_noops=0, **overrides)
    assert_equal_through(["reward"], compare(ours, ale_vector_peer("alien", noop_max=0, **arguments), 60))


@pytest.mark.sweep
@pytest.mark.parametrize("game", ["breakout", "asterix"])
def test_ale_vector_starts_after_the_same_range_of_frames(game):
    ours, peer = make_gymnasium(game, recipe="ale_vector"), ale_vector_peer(game).vector
    ours.reset(seed=0)
    peer.reset(seed=0)
    our_frames, peer_frames = [], []
    for _ in range(150):
        ours.reset()
        our_frames.append(ours.ale.getEpisodeFrameNumber())
        peer_frames.append(peer.reset()[1]["episode_frame_number"][0])
    peer.close()
    assert (min(our_frames), max(our_frames)) == (min(peer_frames), max(peer_frames))


@pytest.mark.sweep
@pytest.mark.parametrize(("game", "fire_frames"), [("pong", 1), ("asterix", 0)])
def test_ale_vector_with_the_no_op_count_that_it_drew(game, fire_frames):
    drawing = ale_vector_peer(game).vector
    noops = int(drawing.reset(seed=11)[1]["episode_frame_number"][0]) - fire_frames
    drawing.close()
    assert noops > 1
    ours = make_gymnasium(game, recipe="ale_vector", min_noops=noops, max_noops=noops)
    assert_equal_through(["reward"], compare(ours, ale_vector_peer(game), 100, seed=11))


def test_the_picture_left_out_of_the_comparison_is_the_last_two_frames_played():
    ours = make_gymnasium("pong", recipe="gymnasium", max_noops=0, max_episode_frames=83)
    ours.reset(seed=0)
    *_, final = (ours.step(2) for _ in range(21))
    # One repeat of 83 frames ends on the same two.
    peer = AtariPreprocessing(raw_game("pong", 0.25), noop_max=0, frame_skip=83)
    peer.reset(seed=0)
    assert final[3]
    np.testing.assert_array_equal(final[0][-1], peer.step(2)[0])


@pytest.mark.sample(every=2)
@pytest.mark.parametrize(
    ("override", "where"), [({"num_pooled_frames": 1}, "the picture at"), ({"max_episode_frames": 100}, "truncated")]
)
def test_the_comparison_notices_a_difference(override, where):
    peer = FrameStackObservation(AtariPreprocessing(raw_game("pong", 0.25)), 4)
    assert where in compare(make_gymnasium("pong", recipe="gymnasium", **override), peer, 50).difference
