"""Users' own wrappers and repeats in a recipe, and the settings that put more than the picture in an observation."""

import functools

import dm_env
import gymnasium
import numpy as np
import pytest
from support import ScriptedGame

import framestep
from framestep import environments, recipes
from framestep import processors as p
from framestep.recipes import Fire, Lives, Noops, Recipe

SB3 = recipes.get("sb3")


class PayEachFrame(environments.Wrapper):
    def step(self, action):
        timestep = super().step(action)
        return timestep if timestep.first() else timestep._replace(reward=timestep.reward + 0.25)


class PlainWrapper(dm_env.Environment):
    """It knows nothing of framestep."""

    def __init__(self, environment):
        self.inner = environment

    def reset(self):
        return self.inner.reset()

    def step(self, action):
        return self.inner.step(action)

    def observation_spec(self):
        return self.inner.observation_spec()

    def action_spec(self):
        return self.inner.action_spec()


class OwnRepeat:
    def __init__(self):
        self.repeat = p.ActionRepeat(4, 2)

    def __call__(self, timestep):
        return self.repeat(timestep)

    def reset(self):
        self.repeat.reset()


class StatedRepeat(OwnRepeat):
    num_repeats, num_kept_frames = 4, 2


@functools.cache
def play(recipe, steps=40):
    """Breakout loses a life within these steps."""
    with framestep.make_gymnasium("breakout", recipe=recipe) as env:
        run = [env.reset(seed=1)]
        for _ in range(steps):
            run.append(env.step(1))
            if run[-1][2]:
                run.append(env.reset())
    return run


def test_a_wrapper_sees_every_frame_and_the_recipe_keeps_its_own():
    recipe = SB3.replace(max_abs_reward=None).with_wrappers(PayEachFrame)
    assert recipe.wrappers == (Noops(1, 30), Lives("repeat"), Fire("two_presses"), PayEachFrame)
    env, plain = (framestep.make(ScriptedGame, recipe=each, seed=1) for each in (recipe, SB3))
    assert np.array_equal(env.reset().observation, plain.reset().observation)
    assert env.step(0).reward == 4 * 1.25


@pytest.mark.sample(every=4)
@pytest.mark.parametrize("place", [2, 0, 1, 3])
def test_a_wrapper_that_knows_only_dm_env_loses_no_seed_life_or_info(place):
    wrappers = [Noops(1, 30), Lives("repeat"), Fire("two_presses")]
    wrappers.insert(place, PlainWrapper)
    expected = play(SB3)
    np.testing.assert_equal(play(SB3.replace(wrappers=wrappers)), expected)
    assert len(expected) > 41


class SavingWrapper(PlainWrapper):
    def get_state(self):
        return self.inner.get_state()

    def set_state(self, state):
        return self.inner.set_state(state)


def test_a_state_and_its_seed_pass_through_a_wrapper_that_knows_of_no_seed():
    def run_from_a_state(recipe, seed):
        env = framestep.make("pong", recipe=recipe, seed=1, sticky_actions=0.5)
        env.reset()
        env.set_state(env.get_state(), seed=seed)
        return np.array([env.step(2 + step % 2).observation for step in range(20)])

    wrapped = run_from_a_state(SB3.with_wrappers(SavingWrapper), 5)
    assert np.array_equal(wrapped, run_from_a_state(SB3, 5))
    assert not np.array_equal(wrapped, run_from_a_state(SB3, None))


def test_a_wrapper_without_a_state_says_so_when_saved():
    env = framestep.make("pong", recipe=SB3.with_wrappers(PlainWrapper))
    env.reset()
    with pytest.raises(TypeError, match="PlainWrapper cannot be saved"):
        env.get_state()


@pytest.mark.parametrize(
    ("wrapper", "message"),
    [
        (gymnasium.wrappers.ClipReward, "is a Gymnasium wrapper.*make_vector"),
        (lambda env: gymnasium.wrappers.TimeLimit(env, 5), "<lambda> failed.*make_vector"),
        (lambda env: None, "gave None"),
        (environments.FrameCap, "missing 1 required.*functools.partial"),
        (Noops, r"recipes.Noops\(...\)"),
        (p.MaxPool(), "is a stage.*insert_before"),
    ],
)
def test_a_wrapper_of_the_wrong_kind_is_refused(wrapper, message):
    with pytest.raises((TypeError, ValueError), match=message):
        framestep.make(ScriptedGame, recipe=SB3.with_wrappers(wrapper))


@pytest.mark.parametrize("recipe", [SB3, SB3.without("SignReward"), recipes.get("cleanrl")])
def test_a_list_that_would_drop_the_protocols_wrappers_points_to_with_wrappers(recipe):
    with pytest.raises(ValueError, match=r"lose its no-ops, presses, rule for lives.*with_wrappers\(PayEachFrame\)"):
        framestep.make("pong", recipe=recipe, wrappers=[PayEachFrame])


def test_a_repeat_of_ones_own_states_its_length_and_gives_the_same_run():
    with pytest.raises(ValueError, match=r"OwnRepeat repeats actions.*num_repeats and num_kept_frames"):
        framestep.make(ScriptedGame, recipe=SB3.replace_stage("ActionRepeat", OwnRepeat()))
    np.testing.assert_equal(play(SB3.replace_stage("ActionRepeat", StatedRepeat())), play(SB3))


def test_a_repeat_need_not_be_stated_where_no_wrapper_counts_repeats():
    recipe = recipes.get("dqn_zoo")
    np.testing.assert_equal(play(recipe.replace_stage("ActionRepeat", OwnRepeat()), 5), play(recipe, 5))


def test_observe_is_a_field_like_any_other():
    recipe = SB3.without("SignReward").replace(observe="action")
    assert Recipe.from_dict(recipe.to_dict()) == recipe != recipe.replace(observe=None) == SB3.without("SignReward")
    assert framestep.make(ScriptedGame, recipe=recipe).reset().observation.keys() == {"observation", "action"}
    with pytest.raises(ValueError, match="Did you mean 'action'"):
        SB3.replace(observe=["actions"])


def test_a_declared_observe_goes_through_json_and_shows_stages_the_action():
    recipe = SB3.with_wrappers(recipes.Observe("action")).insert_after("SelectPicture", p.Select("action"))
    recipe = recipe.without("Grayscale").without("Resize")
    env = framestep.make("pong", recipe=Recipe.from_dict(recipe.to_dict()))
    env.reset(), env.step(2)
    assert env.step(5).observation.tolist() == [0, 0, 2, 5]


def test_a_declared_observe_before_stages_for_pictures_names_the_way_out():
    with pytest.raises((TypeError, ValueError), match="OnKey"):
        framestep.make(ScriptedGame, recipe=SB3.with_wrappers(recipes.Observe("action"))).reset()


def test_obs_type_names_the_way_to_the_ram():
    with pytest.raises(TypeError, match=r"observe=\('ram',\).*Select\('ram'\)"):
        framestep.make("pong", obs_type="ram")
