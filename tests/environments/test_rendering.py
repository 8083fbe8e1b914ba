"""What `render` shows, and Gymnasium's own ways of showing it."""

import copy
import sys

import gymnasium
import numpy as np
import pytest

import framestep
from framestep import environments


def pooled_screens(game, seed, repeat, num_steps):
    """For each step of no-ops, the pool of its last two frames and its last frame alone."""
    frames = environments.GymAtari(game, seed)
    frames.reset()
    for _ in range(num_steps):
        screens = [frames.step(0).observation[0] for _ in range(repeat)]
        yield np.maximum.reduce(screens[-2:]), screens[-1]


@pytest.mark.sample(every=12)
@pytest.mark.parametrize(
    "settings",
    [{}, {"num_pooled_frames": 1}, {"recipe": "gymnasium", "sticky_actions": 0, "num_action_repeats": 3}],
    ids=str,
)
def test_shots_that_flicker_are_shown(settings, variant):
    env = framestep.make_gymnasium("space_invaders", render_mode="rgb_array", max_noops=0, **settings)
    env.reset(seed=1)
    flickers = 0
    for pooled, last in pooled_screens("space_invaders", 1, settings.get("num_action_repeats", 4), 150):
        env.step(0)
        np.testing.assert_array_equal(env.render(), pooled, strict=True)
        flickers += not np.array_equal(pooled, last)
    assert flickers > 20


@pytest.mark.sweep
def test_no_frame_from_before_a_reset_or_a_restore_is_shown():
    env = framestep.make("space_invaders", seed=1)
    env.reset()
    state, first = env.get_state(), env.render()
    for go_back in lambda: env.set_state(state), lambda: (env.reseed(1), env.reset()):
        for _ in range(100):
            env.step(4)
        assert np.array_equal(copy.deepcopy(env).render(), env.render())
        go_back()
        assert np.array_equal(env.render(), first)


@pytest.mark.parametrize("by_spec", [False, True])
def test_a_list_of_pictures_is_collected(by_spec):
    if by_spec:
        env = gymnasium.make(framestep.make_gymnasium("pong").spec, render_mode="rgb_array_list")
    else:
        env = framestep.make_gymnasium("pong", render_mode="rgb_array_list")
    env.reset()
    env.step(0)
    assert [picture.shape for picture in env.render()] == [(210, 160, 3)] * 2


def test_a_window_without_pygame_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pygame", None)
    with pytest.raises(ImportError, match=r"\[window\]"):
        framestep.make_gymnasium("pong", render_mode="human")
