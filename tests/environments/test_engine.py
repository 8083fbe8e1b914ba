"""Seeded random compositions: the engine gives what the definitions give with FRAMESTEP_KERNELS=numpy."""

import copy
import gc
import json
import os
import pathlib
import shutil
import weakref
from unittest import mock

import dm_env
import numpy as np
import pytest
from support import assert_same_timestep, random_actions, run_python

import framestep
from framestep import environments, recipes
from framestep import processors as p
from framestep.processors._engine import kernels
from framestep.recipes.declarations import LIFE_RULES


def engine_and_definitions(make):
    engine = make()
    with kernels.definitions_only():
        return engine, make()


def pick(random, options):
    return options[random.randint(len(options))]


def some(random, stages):
    return [stages[index] for index in random.permutation(len(stages)) if random.rand() < 0.6]


def random_stages(random):
    gray = p.Grayscale(pick(random, ["float64", "fixed_point", "bt709", "emulator"]))
    resize = p.Resize(random.randint(12, 20, size=2), pick(random, ["area", "bilinear", "linear", "nearest"]))
    pictures = some(random, [gray, resize, p.SwapAxes(), p.FillRows((3,), 7), p.MapObservation(np.flipud)])
    split = random.randint(len(pictures) + 1)
    each = [stage for stage in pictures[:split] if type(stage) is not p.MapObservation]
    return [
        *some(random, [p.ZeroDiscountOnLifeLoss()]),
        p.SelectPicture(),
        *[p.EmulatorGrayscale()] * (random.rand() < 0.3),
        *[stage for stage in (p.SignReward(), p.Crop((0, 28)), p.Thin(1)) if random.rand() < 0.15],
        p.ActionRepeat(*pick(random, [(4, 2), random.randint(1, 6, size=2)]), pick(random, ["last_frames", "black"])),
        *[p.EachFrame(each) for _ in each[:1]],
        p.MaxPool(),
        *pictures[split:],
        *some(random, [p.Crop((1, 11)), pick(random, [p.ScaleToFloat(), p.Rescale(128, 2, -1)])]),
        *[p.AddAxis(0)] * (random.rand() < 0.2),
        *some(
            random,
            [p.FrameStack(3, pick(random, p.stack.PADDINGS), -random.randint(2), random.rand() < 0.3), p.SignReward()],
        ),
        *some(random, [p.ScaleDiscount(0.5), p.ClipReward(0.5), p.MapReward({1: 3}, at_end=-1)]),
    ]


@pytest.mark.parametrize("seed", range(60))
def test_a_random_pipeline(seed):
    random = np.random.RandomState(seed)
    stages = random_stages(random)
    engine, definitions, lives = p.Sequential(*stages), copy.deepcopy(stages), 9
    for kind in [0, *[1] * random.randint(25), 2] * 2:
        lives += pick(random, [0, 0, 0, -1, 1])
        observation = random.randint(256, size=(30, 24, 3), dtype=np.uint8), lives
        numbers = (float(random.randint(-2, 3)), pick(random, [1.0, 1.0, 0.5])) if kind else (None, None)
        expected = timestep = dm_env.TimeStep(dm_env.StepType(kind), *numbers, observation)
        for stage in definitions:
            expected = expected and stage(expected)
        assert_same_timestep(engine(timestep), expected)


def assert_engine_equals_definitions(game, recipe, steps):
    engine, definitions = engine_and_definitions(lambda: framestep.make(game, recipe=recipe, seed=1))
    for step, action in enumerate(random_actions(engine, steps)):
        expected = definitions.step(action)
        assert_same_timestep(engine.step(action), expected)
        assert (engine.ending, engine.tally, engine.lives) == (definitions.ending, definitions.tally, definitions.lives)
        if step % 17 == 0 or expected.last():  # Each goes on from the state of the other.
            states = [json.loads(json.dumps(env.get_state())) for env in (definitions, engine)]
            for env, state in zip((engine, definitions), states, strict=True):
                assert_same_timestep(env.set_state(state), expected)


@pytest.mark.sample(every=12)
@pytest.mark.parametrize("seed", range(12))
def test_a_random_recipe_on_a_real_game(seed):
    random = np.random.RandomState(seed)
    noops = recipes.Noops(0, 3, pick(random, ["frame", "repeat"]), lost_life_restarts=bool(seed % 2))
    fire = recipes.Fire(pick(random, ["two_presses", "one_press", "one_frame"]))
    wrappers = [*some(random, [noops, fire]), recipes.Lives(LIFE_RULES[(seed + seed // 6) % len(LIFE_RULES)])]
    cap = {"max_episode_frames": random.randint(200, 300), "cap_from": pick(random, ["reset", "first"])}
    recipe = recipes.Recipe(stages=random_stages(random), wrappers=wrappers, sticky_actions=0.25, **cap)
    assert_engine_equals_definitions(pick(random, ["breakout", "breakout", "air_raid"]), recipe, 90)


def outcome(recipe, seed):
    env = framestep.make("pong", recipe=recipe, seed=seed)
    try:
        return [(env.step(2), env.ending, copy.copy(env.tally)) for _ in range(9)]
    except RuntimeError as error:  # The cap leaves no room for the opening.
        return str(error)


@pytest.mark.sample(every=14)
@pytest.mark.parametrize("cap_from", ["first", "reset"])
@pytest.mark.parametrize("name", ["dqn_zoo", "sb3", "envpool", "bbf", "diamond", "rllib", "envpool_lives"])
def test_a_cap_on_every_frame_of_an_opening_and_of_a_repeat(name, cap_from):
    """Each game is a few steps long, so that every one reaches its cap."""
    # ALE takes its own cap only when it loads a game, which is slow. The no-ops move it within a repeat.
    by_ale = cap_from == "reset" and recipes.get(name).cap_counts_reset
    for cap in (1, 7, 22, 24) if by_ale else range(1, 26):
        recipe = recipes.get(name, max_episode_frames=cap, cap_from=cap_from, min_noops=1, max_noops=3)
        outcomes = [outcome(recipe, cap)]
        with kernels.definitions_only():
            outcomes.append(outcome(recipe, cap))
        if isinstance(outcomes[1], str):
            assert outcomes[0] == outcomes[1] and "opening" in outcomes[0] and cap <= 20
            continue
        assert any(ending and ending.truncated for _, ending, _ in outcomes[1])
        for actual, expected in zip(*outcomes, strict=True):
            assert_same_timestep(actual[0], expected[0])
            assert actual[1:] == expected[1:]


@pytest.mark.sweep
@pytest.mark.parametrize("name", recipes.names())
def test_each_recipe_through_lost_lives(name):
    assert_engine_equals_definitions("breakout", recipes.get(name), 90)


def test_a_step_that_is_replaced_after_wrapping_sees_every_frame():
    game, seen = environments.GymAtari("pong", 1), []
    env = environments.ProcessedEnvironment(environments.FrameCap(game, 99), p.atari())
    for _ in range(4):
        env.step(0)
    for owner in game, env.environment:
        with mock.patch.object(owner, "step", side_effect=owner.step) as step:
            env.step(0)
        seen.append(step.call_count)
    assert seen == [4, 4]


def test_a_changed_setting_takes_effect():
    pipeline = p.atari()
    env = environments.ProcessedEnvironment(environments.GymAtari("pong", 1), pipeline)
    env.reset()
    env.step(0)
    pipeline[2].num_repeats = 2
    assert env.step(0).discount == 0.99 and env.tally.frames == 6


def assert_same_after(change, make):
    engine, definitions = engine_and_definitions(make)
    for step in range(40):
        assert_same_timestep(engine.step(step % 4), definitions.step(step % 4))
        if step == 5:
            change(engine.environment)
            change(definitions.environment)


@pytest.mark.sample(every=2)
@pytest.mark.parametrize("recipe", ["bbf", "diamond"])
def test_a_changed_setting_of_a_wrapper_takes_effect(recipe):
    def change(wrapper):
        while not isinstance(wrapper, environments.EpisodicLife):
            wrapper = wrapper.inner
        wrapper.num_frames = 3

    assert_same_after(change, lambda: framestep.make("breakout", recipe=recipe, seed=1))


def test_changed_buttons_take_effect_under_a_cap_of_any_size():
    def make():
        game = environments.GymAtari("breakout", 1)
        return environments.ProcessedEnvironment(environments.FrameCap(game, 10**20), p.atari())

    assert_same_after(lambda cap: cap.inner.buttons.update({2: 4}), make)


def test_an_interrupted_step_leaves_nothing_for_the_next_game():
    env = framestep.make("breakout")

    def start():
        env.reseed(7)
        env.reset()
        return env.ale.getEpisodeFrameNumber()

    def interrupted(action):
        if (timestep := play_repeat(action)) is None:
            raise KeyboardInterrupt
        return timestep

    expected = start()
    env.step(0)
    play_repeat = env.engine.play_repeat
    with mock.patch.object(env.engine, "play_repeat", interrupted), pytest.raises(KeyboardInterrupt):
        for _ in range(200):  # The frame that loses a life is played by the engine, and counted by the definitions.
            env.step(1)
    assert env.environment.inner.inner.emulator.played_ahead
    assert start() == expected and env.step(0).discount == 0.99


def test_a_native_step_leaves_bad_actions_and_outside_changes_to_the_definitions():
    env = framestep.make("breakout", seed=1, max_noops=0)
    for _ in range(9):
        env.step(0)
    for action in 4, -1, 2**70, 1.0:
        with pytest.raises(ValueError, match="from 0 to 3"):
            env.step(action)
    env.ale.setRAM(57, 2)
    assert (env.step(0).discount, env.lives, env.tally.frames) == (0, 2, 36)
    env.processor.reset()
    with pytest.raises(ValueError, match="before any FIRST"):
        env.step(0)


@pytest.mark.parametrize("recipe", ["dqn_zoo", "sb3", "envpool"])
def test_an_environment_is_freed_though_its_parts_refer_to_it(recipe):
    env = framestep.make("pong", recipe=recipe, seed=1)
    env.reset()
    for _ in range(3):
        env.step(0)
    layers = [env]
    while hasattr(layers[-1], "environment"):
        layers.append(layers[-1].environment)
    layers += [stage for stage in env.processor if isinstance(stage, p.ActionRepeat | p.FrameStack)]
    for part in *layers, env.ale, env.ale.history:
        part.owner = env
    gc.collect()
    assert env.step(0).mid()
    alive = weakref.ref(env)
    del env, layers, part
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize("stage", [p.ClipReward(), p.SignReward(), p.MapReward({1: 2}, at_end=-2, above=(5, 4))])
def test_a_nan_reward_stays_nan(stage):
    for process in stage, p.Sequential(stage):
        assert all(np.isnan(process(make(np.nan, None)).reward) for make in (dm_env.transition, dm_env.termination))


@pytest.mark.sweep
def test_an_unbuilt_checkout_that_shadows_the_package_is_named(tmp_path):
    left_out = shutil.ignore_patterns(".*", "*.so", "build", "tests", "docs")
    checkout = shutil.copytree(pathlib.Path(__file__).parents[2], tmp_path / "framestep", ignore=left_out)
    # An editable install would still find its own extension by name.
    code = "import sys; sys.modules['framestep.processors._engine._native'] = None\n"
    variables = {name: value for name, value in os.environ.items() if name != kernels.ENVIRONMENT_VARIABLE}
    result = run_python(f"{code}import framestep; framestep.processors.atari()", cwd=tmp_path, env=variables)
    assert f"unbuilt checkout {checkout}" in result.stderr and "compiler" not in result.stderr


def test_atari_environment_wrapper_takes_the_arguments_of_atari():
    env = environments.AtariEnvironmentWrapper(environments.GymAtari("pong", 1), 0.5, resize_shape=(9, 8))
    assert env.reset().observation.shape == (9, 8, 4) and env.step(0).discount == 0.5
