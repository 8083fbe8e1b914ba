"""The tools take `rainbow`, `spr` and `seed_rl`, and give what the plain implementation of their rules gives."""

import gymnasium
import numpy as np
import pytest
from plain_protocols import PROTOCOLS

import framestep
from framestep import golden, recipes

NOOPS = 5
PINNED = {"min_noops": NOOPS, "max_noops": NOOPS}


class Plain(gymnasium.Wrapper):
    def __init__(self, name, cap=100_000):
        self.rules = PROTOCOLS[name]("breakout", NOOPS, cap)
        super().__init__(self.rules.env)

    def reset(self, *, seed=None, options=None):
        return self.rules.reset(seed)

    def step(self, action):
        return self.rules.step(action)


@pytest.mark.sweep
@pytest.mark.parametrize("name", PROTOCOLS)
def test_compare_recognises_it(name):
    comparison = golden.compare(lambda: Plain(name), game="breakout", steps=15, **PINNED)
    assert comparison, comparison
    assert comparison.recipe == recipes.get(name, **PINNED)


@pytest.mark.sample(every=3)
@pytest.mark.parametrize("name", ["spr", "rainbow", "seed_rl"])
def test_a_vector_plays_it_through_lost_lives_and_the_cap(name):
    envs = framestep.make_vector("breakout", 2, recipe=name, num_workers=0, max_episode_frames=300, **PINNED)
    plain, ended, caps = Plain(name, cap=300), False, 0
    np.testing.assert_array_equal(envs.reset(seed=0)[0][1], plain.reset(seed=1)[0], strict=True)
    for action in np.random.RandomState(0).randint(4, size=100):
        expected = (plain.reset()[0], 0, False, False) if ended else plain.step(action)[:4]
        np.testing.assert_equal([values[1] for values in envs.step(np.full(2, action))[:4]], list(expected))
        ended, caps = any(expected[2:]), caps + expected[3]
    envs.close()
    assert caps == 1
