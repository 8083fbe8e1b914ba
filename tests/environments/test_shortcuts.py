"""The engine must be invisible: it gives what the definitions give."""

import numpy as np
import pytest
from support import assert_same_timestep, digest, play, random_actions

import framestep
from framestep import environments, processors, recipes
from framestep.processors._engine import kernels


class EveryRgbFrame(environments.Wrapper):
    """The plain path: one frame a call, each read from the emulator as RGB, or as its gray."""

    def __init__(self, environment, gray):
        super().__init__(environment)
        self._read = self.ale.getScreenGrayscale if gray else self.ale.getScreenRGB

    def reset(self):
        return super().reset()._replace(observation=(self._read(), self.ale.lives()))

    def step(self, action):
        return super().step(action)._replace(observation=(self._read(), self.ale.lives()))


def plain(game, recipe, seed):
    cap = recipe.max_episode_frames if recipe.cap_from == "reset" else None
    emulator = environments.GymAtari(game, seed, sticky_actions=recipe.sticky_actions, max_episode_frames=cap)
    frames = EveryRgbFrame(emulator, gray=recipe.grayscaling and recipe.gray_method == "emulator")
    pipeline = recipe.processor()
    return environments.ProcessedEnvironment(recipes.assembly.add_wrappers(recipe, frames, pipeline, seed), pipeline)


# laser_gates has the PAL palette. air_raid and qbert show odd indices.
@pytest.mark.sample(every=21)
@pytest.mark.parametrize("game", ["breakout", "laser_gates", "air_raid", "qbert"])
@pytest.mark.parametrize("name", ["dqn_zoo", "gymnasium", "sb3", "envpool", "pacman"])
def test_the_fast_path_equals_the_plain_one(game, name):
    random = np.random.RandomState(len(game + name))
    repeats, pooled = (4, 2) if random.rand() < 0.5 else random.randint(1, 7, size=2)
    overrides = {"num_action_repeats": repeats, "num_pooled_frames": pooled, "max_noops": 3, "min_noops": 0}
    recipe = recipes.get(name, max_episode_frames=random.randint(300, 400), cap_from="first", **overrides)
    fast, slow = framestep.make(game, recipe=recipe, seed=1), plain(game, recipe, 1)
    for action in random_actions(fast, 440 // repeats):
        assert_same_timestep(fast.step(action), slow.step(action))
        assert (fast.ending, fast.tally) == (slow.ending, slow.tally)


@pytest.mark.sweep
@pytest.mark.parametrize("name", ["dqn_zoo", "gymnasium"])
def test_a_cap_on_each_frame_of_a_repeat(name):
    for cap in range(1, 6):
        recipe = recipes.get(name, max_noops=0, max_episode_frames=cap, resize_shape=None)
        fast, slow = framestep.make("asteroids", recipe=recipe, seed=1), plain("asteroids", recipe, 1)
        for _ in range(5):
            assert_same_timestep(fast.step(1), slow.step(1))


@pytest.mark.sample(every=8)
@pytest.mark.parametrize("position", range(5))
def test_a_users_stage_sees_ordinary_arrays_and_changes_nothing(position):
    seen = []

    def spy(timestep):
        observation = timestep.observation
        seen.append(observation[0] if isinstance(observation, tuple) else observation)
        return timestep

    recipe = recipes.get("gymnasium", max_noops=0)
    stages = recipe.processor()
    spied = recipe.replace(pipeline=lambda: processors.Sequential(stages[:position], spy, stages[position:]))
    ours, usual = (framestep.make("air_raid", recipe=each, seed=1) for each in (spied, recipe))
    seen.clear()
    for action in random_actions(ours, 30):
        assert_same_timestep(ours.step(action), usual.step(action))
    assert len(seen) == (1 + 29 * 4 if position < 3 else 30)
    assert all(type(frame) is np.ndarray and frame.flags.writeable for frame in seen)
    if position < 2:
        assert np.array_equal(seen[-1], ours.ale.getScreenRGB())


@pytest.mark.sample(every=2)
@pytest.mark.parametrize("observe", [("action", "reward", "lives", "ram"), ("reward",)])
def test_a_workers_single_call_equals_the_definitions(observe):
    """Through a lost life, a reset of one member, which shows the other's last observation again, and a restore."""

    def run():
        envs = framestep.make_vector("breakout", 2, recipe="sb3", observe=observe, ram=True, num_workers=0)
        envs.reset(seed=1)
        steps = play(envs, 40)
        shown = envs.reset(options={"reset_mask": np.array([True, False])})
        return steps, digest([shown, envs.step([2, 3]), envs.set_state(envs.get_state()), envs.step([1, 2])])

    with kernels.definitions_only():
        expected = run()
    assert run() == expected


def test_a_subclass_or_a_patch_sees_every_frame():
    frames = []

    class Watched(environments.GymAtari):
        def step(self, action):
            frames.append(super().step(action))
            return frames[-1]

    patched = environments.GymAtari("pong", 1)
    patched.step = lambda action, step=patched.step: frames.append(step(action)) or frames[-1]
    for game in Watched("pong", 1), patched:
        frames.clear()
        env = environments.RandomNoopsEnvironmentWrapper(game, 3, 3)
        env = environments.ProcessedEnvironment(env, processors.atari())
        env.reset()
        env.step(0)
        assert len(frames) == 7 and np.array_equal(frames[-1].observation[0], game.render())


def test_a_wrapper_may_paint_on_its_frame():
    class Blanked(environments.Wrapper):
        def step(self, action):
            timestep = super().step(action)
            timestep.observation[0][:] = 0
            return timestep

    game = environments.GymAtari("air_raid", 1)
    env = environments.ProcessedEnvironment(Blanked(game), recipes.get("dopamine").processor())
    assert env.reset().observation.any()
    for _ in range(10):
        assert not env.step(0).observation[..., -1].any()
    assert np.array_equal(game.step(0).observation[0], game.render())


@pytest.mark.sweep
@pytest.mark.parametrize("name", ["dqn_zoo", "gymnasium", "sb3", "pacman"])
def test_the_agents_side_equals_the_environments(name):
    recipe = recipes.get(name, max_episode_frames=301)
    env, frames = framestep.make("air_raid", recipe=recipe, seed=2), recipe.environment("air_raid", 2)
    processor, kept = recipe.processor(), []
    for action in random_actions(env, 90):
        while (expected := processor(frames.step(action))) is None:
            pass
        kept.append((env.step(action), expected))
    for actual, expected in kept:
        assert_same_timestep(actual, expected)
