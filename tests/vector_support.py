"""Helpers for the tests of vector environments."""

import contextlib
import functools

import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import framestep
from framestep import recipes

# Lives are lost, and games are capped, within a hundred steps.
SHORT = recipes.get("sb3", max_episode_frames=300, sticky_actions=0.25)


def make_vector(*arguments, **options):
    return contextlib.closing(framestep.make_vector(*arguments, **options))


def separate(games, mode=AutoresetMode.NEXT_STEP, wrappers=(), **options):
    def build(game):
        return functools.reduce(lambda env, wrap: wrap(env), wrappers, framestep.make_gymnasium(game, **options))

    return SyncVectorEnv([functools.partial(build, game) for game in games], autoreset_mode=mode)


def play(envs, steps, seed=0):
    results, random = [], np.random.RandomState(seed)
    for _ in range(steps):
        results.append(envs.step(random.randint(envs.single_action_space.n, size=envs.num_envs)))
        finished = results[-1][2] | results[-1][3]
        if envs.metadata["autoreset_mode"] is AutoresetMode.DISABLED and finished.any():
            results.append(envs.reset(options={"reset_mask": finished}))
    return results


def assert_same(actual, expected):
    if isinstance(expected, dict):
        assert actual.keys() == expected.keys()
        actual, expected = [actual[key] for key in expected], list(expected.values())
    if isinstance(expected, list | tuple) or getattr(expected, "dtype", None) == "O":
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)


def or_sweep(quick, *slow):
    """Cases of which `make test` runs only the first."""
    return [quick, *(pytest.param(case, marks=pytest.mark.sweep) for case in slow)]


MODES = or_sweep(AutoresetMode.SAME_STEP, AutoresetMode.NEXT_STEP, AutoresetMode.DISABLED)
# A worker takes longer to start than most tests to run, and a mode is the same code with it or without.
MODES_AND_WORKERS = [(AutoresetMode.SAME_STEP, 2), (AutoresetMode.NEXT_STEP, 0), (AutoresetMode.DISABLED, 0)]
