"""`set_state(state, seed=)`: the saved point, with other random draws from there on."""

import json

import dm_env
import numpy as np
import pytest
import stored_states
from support import assert_same_timestep

import framestep
from framestep import environments
from framestep.environments.emulator import layout, snapshots


def future(env, state, **seed):
    env.set_state(state, **seed)
    return stored_states.play(env, 30)


def sticky_draws(env):
    snapshot = snapshots.as_bytes(env.ale.cloneState(include_rng=True))
    return layout.read(layout.sticky_generator(snapshot)).getrandbits(32 * 700)


@pytest.mark.parametrize("case", ["rllib", "gymnasium", "own_wrapper"])
def test_a_seed_gives_its_own_future_and_no_seed_the_saved_one(case):
    env = stored_states.CASES[case][0](1)
    stored_states.play(env, 40)
    state = env.get_state()
    unbroken = stored_states.play(env, 30)
    futures = [future(env, state, seed=seed) for seed in (0, np.int64(5), 2**40, 0)]
    assert len({unbroken, *futures}) == 4
    assert futures[0] == futures[-1]
    assert future(env, state) == unbroken


@pytest.mark.parametrize("seeding", ["gymnasium", "default_rng"])
def test_the_draws_are_those_of_a_new_game_and_the_point_is_the_saved_one(seeding):
    env, new = (environments.GymAtari("pong", seed, sticky_actions=0.25, seeding=seeding) for seed in (1, 5))
    for frame in range(100):
        latest = env.step(frame // 7 % 6)
    console = snapshots.as_bytes(env.ale.cloneState())
    assert_same_timestep(env.set_state(env.get_state(), seed=5), latest)
    assert snapshots.as_bytes(env.ale.cloneState()) == console
    assert sticky_draws(env) == sticky_draws(new)
    assert env.np_random.random() == new.np_random.random()


@pytest.mark.parametrize("steps_since", [0, 1, 3, 20])
def test_a_state_saved_after_a_seeded_restore_goes_on_alike(steps_since):
    env, other = (environments.GymAtari("breakout", seed, sticky_actions=0.8) for seed in (1, 2))
    stored_states.play(env, 30)
    env.set_state(env.get_state(), seed=3)
    stored_states.play(env, steps_since)
    assert future(other, json.loads(json.dumps(env.get_state()))) == stored_states.play(env, 30)


def test_the_seed_decides_the_next_no_ops():
    env = framestep.make("pong", seed=1)
    env.reset()
    state, counts = env.get_state(), []
    for seed in 2, 3, 2:
        env.set_state(state, seed=seed)
        env.reset()
        counts.append(env.tally.frames)
    assert counts[0] == counts[2] != counts[1]


def test_the_seed_reaches_a_stage_with_a_generator():
    class Noise:
        def reseed(self, seed):
            self.random = np.random.default_rng(seed)

        def __call__(self, timestep):
            return dm_env.TimeStep(*timestep[:3], np.float64(self.random.random()))

        def get_state(self):
            return self.random.bit_generator.state

        def set_state(self, state):
            self.random.bit_generator.state = state

    env = environments.ProcessedEnvironment(environments.GymAtari("pong", 1), Noise())
    env.reset()
    state = env.get_state()
    assert len({future(env, state, **seed) for seed in ({}, {}, {"seed": 1}, {"seed": 1}, {"seed": 2})}) == 3


def test_a_refused_seed_changes_nothing():
    env = environments.GymAtari("miniature_golf", 1, sticky_actions=0.25)
    env.reset()
    state = env.get_state()
    env.step(1)
    before = env.get_state()
    refusals = {-1: "seed", 1.5: "seed"}
    if layout.Layout(snapshots.as_bytes(env.ale.cloneState())).loses_counters:
        refusals[5] = "cannot be seeded in mid-game"
    for seed, message in refusals.items():
        with pytest.raises((ValueError, TypeError), match=message):
            env.set_state(state, seed=seed)
        assert env.get_state() == before
