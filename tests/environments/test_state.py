"""Saving and restoring single environments."""

import copy
import json
import pickle
import zlib

import gymnasium
import numpy as np
import pytest
from support import ScriptedGame, assert_same_timestep, random_actions, run_python

import framestep
from framestep import environments, recipes


def stored(state):
    return json.loads(json.dumps(state))


@pytest.mark.sample(every=105)
@pytest.mark.parametrize("game", environments.games())
def test_every_game_plays_and_goes_on_after_a_restore(game):
    env = framestep.make(game, recipe="gymnasium", seed=1, max_episode_frames=130)
    actions = random_actions(env, 40)
    for action in actions[:15]:
        saved = env.step(action)
    state = stored(env.get_state())
    expected = [env.step(action) for action in actions[15:]]
    assert_same_timestep(env.set_state(state), saved)
    for action, timestep in zip(actions[15:], expected, strict=True):
        assert_same_timestep(env.step(action), timestep)


@pytest.mark.sample(every=23)
@pytest.mark.parametrize("name", recipes.names())
def test_a_state_from_any_moment_fits_another_environment(name):
    recipe = recipes.get(name, sticky_actions=0.5, max_episode_frames=170, difficulty=1)
    env, other = (framestep.make("breakout", recipe=recipe, seed=seed) for seed in (1, 2))
    actions, states, timesteps = random_actions(env, 60), [], []
    for action in actions:
        states.append(env.get_state())
        timesteps.append(env.step(action))
    after_last = [index + 1 for index, timestep in enumerate(timesteps[:-1]) if timestep.last()]
    for start in 0, 1, 17, after_last[0], after_last[-1]:
        assert_same_timestep(other.set_state(stored(states[start])), timesteps[start - 1] if start else None)
        for action, timestep in zip(actions[start : start + 15], timesteps[start:], strict=False):
            assert_same_timestep(other.step(action), timestep)


@pytest.mark.sweep
def test_a_run_goes_on_in_another_process(tmp_path):
    env = framestep.make_gymnasium("qbert", recipe="sb3", sticky_actions=0.25)
    observation, _ = env.reset(seed=1)
    (tmp_path / "state.json").write_text(json.dumps(env.get_state()))
    play = """
sums = [zlib.crc32(observation), zlib.crc32(env.render())]
for step in range(120):
    observation, reward, terminated, truncated, info = env.step(step % 6)
    sums.append((zlib.crc32(observation), reward, info, terminated and zlib.crc32(env.reset()[0])))
"""
    env.render_mode = "rgb_array"
    here = {"env": env, "observation": observation, "zlib": zlib}
    exec(play, here)
    there = run_python(
        "import framestep, json, sys, zlib\n"
        "env = framestep.make_gymnasium('qbert', recipe='sb3', sticky_actions=0.25, render_mode='rgb_array')\n"
        f"observation = env.set_state(json.load(open(sys.argv[1])))\n{play}\nprint(sums)",
        tmp_path / "state.json",
    )
    assert there.stdout == f"{here['sums']}\n"


@pytest.mark.sample(every=5)
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_identically(clone):
    env = framestep.make_gymnasium("breakout", recipe="sb3", sticky_actions=0.25)
    env.reset(seed=1)
    env.step(2)
    twin = clone(env)
    for step in range(40):
        results = [each.step(step % 4) for each in (env, twin)]
        np.testing.assert_equal(*results)
        if results[0][2]:
            np.testing.assert_equal(env.reset(), twin.reset())


def test_a_refused_state_changes_nothing():
    def state_of(game="pong", **overrides):
        other = framestep.make(game, seed=2, **overrides)
        other.reset()
        return other.get_state()

    sound = state_of()

    def damaged(**changes):
        state = stored(sound)
        state["inner"]["inner"]["inner"]["inner"].update(changes)
        return state

    env = framestep.make("pong", seed=1)
    env.reset()
    env.step(1)
    before = env.get_state()
    for state, message in [
        (state_of("breakout"), "breakout.* does not fit .*pong"),
        (state_of(sticky_actions=0.25), "sticky_actions=0.25"),
        (state_of(num_stacked_frames=2), "num_frames=2"),
        (state_of(max_noops=0), "does not fit"),
        (sound | {"version": 5}, "upgrade framestep"),
        (damaged(snapshot="AAAA"), "damaged"),
        (damaged(moves=[99]), "damaged"),
        (damaged(check=1), "damaged"),
        ("text", "expected a state"),
    ]:
        with pytest.raises(ValueError, match=message):
            env.set_state(state)
        assert env.get_state() == before


def with_one_part_deleted(value):
    """Every copy of `value` that lacks one item of one of its lists or dictionaries."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield {other: value[other] for other in value if other != key}
            yield from (value | {key: changed} for changed in with_one_part_deleted(item))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield value[:index] + value[index + 1 :]
            yield from ([*value[:index], changed, *value[index + 1 :]] for changed in with_one_part_deleted(item))


@pytest.mark.sample(every=2)
@pytest.mark.parametrize(("recipe", "num_steps"), [("dqn_zoo", 0), ("sb3", 5)])
def test_a_state_that_lacks_any_part_is_refused_and_changes_nothing(recipe, num_steps):
    env = framestep.make_gymnasium("breakout", recipe=recipe)
    env.reset(seed=1)
    for _ in range(num_steps):
        env.step(1)
    state = stored(env.get_state())
    env.step(2)
    before, num_refused = env.get_state(), 0
    for damaged in with_one_part_deleted(state):
        try:
            env.set_state(damaged)
        except ValueError:
            num_refused += 1
            assert env.get_state() == before
        else:  # The part was redundant.
            assert env.get_state() == state
            env.set_state(before)
    assert num_refused > 100


def test_a_stage_of_ones_own_is_put_back_when_the_game_refuses():
    class Seen:
        def __init__(self):
            self.rewards = []

        def __call__(self, timestep):
            self.rewards.append(timestep.reward)
            return timestep

        def get_state(self):
            return self.rewards

        def set_state(self, state):
            self.rewards[:] = state

    env = environments.ProcessedEnvironment(environments.GymAtari("pong", 1), Seen())
    env.reset()
    state = env.get_state()
    state["inner"]["inner"]["check"] += 1
    env.step(0)
    with pytest.raises(ValueError, match="damaged"):
        env.set_state(state)
    assert env.processor.rewards[-2:] == [None, 0.0]


def test_a_foreign_environment_cannot_be_saved():
    env = environments.FrameCap(environments.FromGymnasium(ScriptedGame()), 5)
    with pytest.raises(TypeError, match=r"FromGymnasium cannot be saved: .* saves ScriptedGame.* subclass"):
        env.get_state()


def test_a_running_game_whose_copy_would_start_anew_is_not_copied():
    class Rebuilt(ScriptedGame, gymnasium.utils.EzPickle):
        def __init__(self):
            ScriptedGame.__init__(self)
            gymnasium.utils.EzPickle.__init__(self)

    env = environments.FromGymnasium(Rebuilt())
    assert copy.deepcopy(env).reset().first()
    env.reset()
    with pytest.raises(TypeError, match="a copy of Rebuilt starts anew"):
        copy.deepcopy(env)
