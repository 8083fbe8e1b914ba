"""The engine equals the definitions where parts are swapped, re-entered, mutated or interrupted."""

import importlib
from unittest import mock

import dm_env
import numpy as np
import pytest
from support import play

import framestep
from framestep import environments as e
from framestep import processors as p
from framestep.environments.emulator.emulator import RecordedALE
from framestep.processors._engine import kernels


def started(recipe, steps=3):
    env = framestep.make("qbert", recipe=recipe, seed=1)
    play(env, steps)
    return env


def a_replaced_inner_environment():
    env = started("dreamerv3")
    with mock.patch.object(env, "inner", wraps=env.inner) as inner:
        play(env, 3)
    return inner.step.call_count


def one_patch_straight_after_another():
    env = started("rainbow")
    with mock.patch.object(env.inner, "noop_action", 0):
        play(env, 2)
    with mock.patch.object(env.inner, "step", side_effect=env.inner.step) as step:
        play(env, 3)
    return step.call_count


def a_replaced_dict():
    env = started("acme", 30)
    earlier = dict(vars(stack := env.processor["FrameStack"]))
    play(env, 10)
    stack.__dict__ = earlier
    return play(env, 2)


def a_patch_that_was_there_at_the_start():
    with mock.patch.object(RecordedALE, "getScreen", return_value=np.zeros((210, 160), np.uint8)):
        env = framestep.make("qbert", recipe="acme", seed=1)
    return play(env, 4)


def a_reloaded_package():
    with mock.patch.object(p.arithmetic, "gray", lambda frame, method: frame[..., 0].copy()):
        importlib.reload(p)
        return play(started("sb3"), 2)


def an_unchecked_setting():
    env = framestep.make("qbert", seed=1)
    env.processor["FrameStack"].axis = 2
    return play(env, 6)


def a_list_that_is_changed_in_place():
    above = [-1, 4]
    env = e.ProcessedEnvironment(
        e.GymAtari("qbert", 1), p.atari().replace_stage("ClipReward", p.MapReward({}, above=above))
    )
    play(env, 3)
    above[1] = 9
    return play(env, 2)


def a_timestep_with_attributes():
    class Tagged(dm_env.TimeStep):
        pass

    def tag(timestep):
        tagged = Tagged(*timestep)
        tagged.bonus = 7.0
        return tagged

    pipeline = p.Sequential(tag, lambda timestep: timestep._replace(reward=timestep.bonus))
    return pipeline(dm_env.transition(1.0, np.zeros(2))).reward


def a_stage_that_steps_its_environment():
    pending = []

    def step_again(timestep):
        return env.step(pending.pop()) if pending and timestep.mid() else timestep

    env = e.ProcessedEnvironment(
        e.GymAtari("qbert", 1), p.Sequential(p.SelectPicture(), p.ActionRepeat(8), p.MaxPool(), step_again)
    )
    return [pending.append(2) or play(env, 2) for _ in range(8)]


def an_opening_that_pools_more_than_the_lives_do():
    opening = e.PressOnReset(e.GymAtari("breakout", 1), [1, 2], 4, 4)
    return play(
        e.ProcessedEnvironment(e.EpisodicLife(opening, 4, 2, checked="frame", then="stale_picture"), p.atari()), 40
    )


def a_games_own_info_in_a_vector():
    def build():
        game = e.GymAtari("qbert", 1)
        game.info = {"level": 3}
        return game

    envs = framestep.make_vector(build, 2, recipe="dqn_zoo", num_workers=0)
    envs.reset(seed=1)
    return [envs.step([1, 2])[4]["level"].tolist() for _ in range(3)]


@pytest.mark.parametrize(
    "case",
    [
        a_replaced_inner_environment,
        one_patch_straight_after_another,
        a_replaced_dict,
        a_patch_that_was_there_at_the_start,
        a_reloaded_package,
        an_unchecked_setting,
        a_list_that_is_changed_in_place,
        a_timestep_with_attributes,
        a_stage_that_steps_its_environment,
        an_opening_that_pools_more_than_the_lives_do,
        a_games_own_info_in_a_vector,
    ],
)
def test_the_engine_equals_the_definitions_with(case):
    with kernels.definitions_only():
        expected = case()
    assert expected and case() == expected


@pytest.mark.parametrize("interrupted", ["pipeline", "player"])
def test_a_plan_that_was_interrupted_is_made_again(interrupted):
    env, other = (framestep.make("qbert", recipe="acme", seed=1) for _ in range(2))
    with (
        mock.patch.object(kernels.module(), interrupted, side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt),
    ):
        play(env, 2)
    env.reseed(2)
    other.reseed(2)
    assert play(env, 4) == play(other, 4)


def test_any_whole_number_is_an_action_for_the_engine():
    env = started("acme")
    assert all(env.engine.play_repeat(action) for action in (np.array(2), np.uint8(1), True))
    assert [env.engine.play_repeat(action) for action in (1.0, np.array([1]), -1, 99)] == [None] * 4
