"""What Gymnasium's ecosystem relies on, for every recipe and every way to make an environment."""

import contextlib
import copy
import functools
import itertools
import pickle
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env
from peers import raw_game

import framestep
from framestep import processors, recipes

GAME = "pong"  # It loads faster than most.


def its_game(recipe):
    recipe = recipes.get(recipe)
    return raw_game(GAME, recipe.sticky_actions, full_action_space=recipe.full_action_space, render_mode="rgb_array")


def by_name(recipe, **settings):
    return framestep.make_gymnasium(GAME, recipe=recipe, **settings)


def by_id(recipe, **settings):
    return gymnasium.make(f"framestep.registration:framestep/{GAME}", recipe=recipe, **settings)


def by_wrap(recipe, **settings):
    return framestep.wrap(its_game(recipe), recipe=recipe, seeding="gymnasium", **settings)


def plain_game():
    return its_game("sb3")


def by_function(recipe, **settings):
    own = {"sticky_actions": 0, "full_action_space": False, "seeding": "gymnasium"}
    return framestep.make_gymnasium(plain_game, recipe=recipe, **own, **settings)


def observing(recipe, **settings):
    return by_name(recipe, observe=("action", "reward", "ram", "lives"), **settings)


WAYS = by_name, by_id, by_wrap, observing, by_name, by_function, observing, by_id  # ale-py's own games are slow.


def play(env, seed=None, num_steps=8):
    """Observations, rewards and endings, from a reset with `seed` or else from where the game is."""
    run = [] if seed is None else [env.reset(seed=seed)[0]]
    return run + [env.step(action % 6)[:4] for action in range(3, 3 + num_steps)]


def check_with_gymnasiums_own_check(env, renders):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        # Gymnasium says so of any wrapper, and of any number without bounds, such as a reward.
        warnings.filterwarnings("ignore", ".*(different from the unwrapped version|value is -?infinity)")
        check_env(env, skip_render_check=not renders, skip_close_check=True)


def check_the_spec_through_json(env, run):
    again = gymnasium.make(EnvSpec.from_json(env.spec.to_json()))
    assert (again.observation_space, again.action_space) == (env.observation_space, env.action_space)
    np.testing.assert_equal(play(again, seed=1), run)
    again.close(), again.close()


def check_make_vec(env, run, **settings):
    with contextlib.closing(gymnasium.make_vec(env.spec, 2, **settings)) as envs:
        batches = [envs.reset(seed=0)[0], envs.step(np.array([0, 3]))[0]]
    for batch, expected in zip(batches, [run[0], run[1][0]], strict=True):
        assert batch in envs.observation_space
        np.testing.assert_equal(list(gymnasium.vector.utils.iterate(envs.observation_space, batch))[1], expected)


def check_the_standard_wrappers(plain, twin):
    twin.reset()
    expected = [twin.step(action)[0] for action in range(3)][-1]
    env = wrappers.OrderEnforcing(wrappers.TimeLimit(plain, 3))
    env = wrappers.FrameStackObservation(wrappers.FlattenObservation(env), 2)
    env = wrappers.Autoreset(wrappers.RecordEpisodeStatistics(wrappers.ClipReward(env, 1, 2)))
    env.reset()
    observation, *_, truncated, info = list(map(env.step, range(3)))[-1]
    np.testing.assert_array_equal(observation[-1], gymnasium.spaces.flatten(plain.observation_space, expected))
    assert truncated and (info["episode"]["r"], info["episode"]["l"]) == (3, 3)
    assert env.step(2)[0] in env.observation_space


@pytest.mark.sample(every=14)
@pytest.mark.parametrize(("recipe", "make"), list(zip(recipes.names(), itertools.cycle(WAYS))))
def test_what_the_ecosystem_relies_on(recipe, make):
    """Every recipe, and every way with several. The checks share an environment, which is slow to load and seed."""
    env = make(recipe)
    assert repr(env.processor) == repr(recipes.get(recipe).processor())
    check_with_gymnasiums_own_check(env, renders=False)
    run = play(env, seed=1)
    check_the_spec_through_json(env, run)
    check_make_vec(env, run, **({"vectorization_mode": "sync"} if make is by_wrap else {"num_workers": 0}))
    twin = pickle.loads(pickle.dumps(env))
    np.testing.assert_equal(play(twin), play(env))
    check_the_standard_wrappers(env, twin)


@pytest.mark.sample(every=4)
@pytest.mark.parametrize("make", [by_name, by_id, by_function, observing])  # wrap has ale-py's modes, and its window.
def test_every_render_mode_passes_gymnasiums_own_check(make):
    """The game renders itself, so the recipe plays no part."""
    check_with_gymnasiums_own_check(make("sb3"), renders=True)


def invert(timestep):
    return timestep._replace(observation=255 - timestep.observation)


WITH_CODE = recipes.Recipe("with_code", stages=(processors.SelectPicture(), invert, processors.FrameStack(2)))


@pytest.mark.parametrize("make", [by_name, by_wrap])
def test_a_recipe_with_code_goes_through_json_by_its_reference(make):
    env = make("test_ecosystem:WITH_CODE", num_stacked_frames=3)
    again = gymnasium.make(EnvSpec.from_json(env.spec.to_json()))
    np.testing.assert_equal(play(again, seed=1), play(env, seed=1))
    assert again.observation_space.shape == (210, 160, 3, 3)


def test_a_second_logger_of_episodes_works_under_another_key():
    env = wrappers.RecordEpisodeStatistics(by_name("dopamine", episode_statistics=True, max_episode_frames=4), 1, "own")
    env.reset()
    info = env.step(0)[4]
    assert info["own"]["l"] == info["episode"]["l"] == 1


@pytest.mark.parametrize(
    ("make", "folder"), [(gymnasium.make, "games"), (functools.partial(gymnasium.make_vec, num_workers=0), "~/games")]
)
def test_a_spec_leaves_out_where_games_are_recorded(make, folder, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    with contextlib.closing(make(f"framestep.registration:framestep/{GAME}", record=folder, recipe="sb3")) as env:
        assert "record" not in env.spec.to_json() and env.spec.kwargs["recipe"] == "sb3"
    assert [path.name for path in tmp_path.iterdir()] == ["games"]


@pytest.mark.sample(every=2)
@pytest.mark.parametrize(("duplicate", "seed"), [(copy.deepcopy, 1), (lambda e: pickle.loads(pickle.dumps(e)), None)])
def test_a_copy_of_a_wrap_goes_on_alike_through_lost_lives_and_into_the_next_game(duplicate, seed):
    env = framestep.wrap(raw_game("breakout", 0.25), recipe="sb3", sticky_actions=0.25, max_episode_frames=400)
    env = wrappers.Autoreset(env)
    env.reset(seed=seed)
    actions = np.random.RandomState(0).randint(4, size=120)
    for action in actions[:40]:
        env.step(action)
    twin = duplicate(env)
    expected = list(map(env.step, actions))
    np.testing.assert_equal(list(map(twin.step, actions)), expected)
    assert any("game" in info for *_, info in expected)


def test_a_copy_that_could_not_go_on_alike_is_refused():
    env = framestep.wrap(wrappers.TransformAction(raw_game(GAME), lambda action: 5 - action, None))
    copy.deepcopy(env)
    play(env, seed=1, num_steps=30)
    with pytest.raises(RuntimeError, match="cannot be copied while it runs"):
        copy.deepcopy(env)
