"""Functions in the place of games, dictionary observations, and users' parts on their way to workers."""

import contextlib
import dataclasses
import functools

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from vector_support import assert_same, make_vector, play, separate

import framestep
from framestep import environments, processors, recipes

SMALL = recipes.Recipe(
    "small",
    wrappers=(),
    stages=(
        processors.SelectPicture(),
        processors.OnKey("picture", processors.Resize((4, 4)), processors.FrameStack(2)),
    ),
)


class Dimmer(gymnasium.Env):
    """A continuous action sets the brightness of a picture, which comes with a text."""

    observation_space = spaces.Dict(picture=spaces.Box(0, 255, (8, 8), np.uint8), note=spaces.Text(20))
    action_space = spaces.Box(0, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = int(self.np_random.integers(2, 6))
        return self.observe(0), {}

    def step(self, action):
        self.left -= 1
        return self.observe(action[0] * 255), float(action[0]), self.left == 0, False, {}

    def observe(self, level):
        return {"picture": np.full((8, 8), int(level), np.uint8), "note": "é" * self.left}


@pytest.mark.parametrize(
    ("game", "num_workers"), [(Dimmer, 0), pytest.param(f"{__name__}:Dimmer", 1, marks=pytest.mark.sweep)]
)
def test_a_function_with_continuous_actions_and_text_equals_separate_ones(game, num_workers):
    def run(envs):
        envs.action_space.seed(1)
        return [envs.reset(seed=1), *(envs.step(envs.action_space.sample()) for _ in range(12))]

    expected = run(separate([Dimmer] * 3, recipe=SMALL))
    assert any(step[2].any() for step in expected[1:]) and isinstance(expected[0][0]["note"], tuple)
    with make_vector(game, 3, recipe=SMALL, num_workers=num_workers) as envs:
        assert_same(run(envs), expected)


def test_a_function_is_named_when_it_fails():
    envs = framestep.make_vector(Dimmer, 1, recipe=SMALL, num_workers=0)
    with pytest.raises(RuntimeError, match=r"environment 0 \(test_vector_sources:Dimmer\) raised ResetNeeded"):
        envs.call("step", [0.0])


@pytest.mark.sweep
def test_an_edited_recipe_with_a_users_wrapper_and_more_observations_goes_to_workers():
    class Bonus(environments.Wrapper):
        def step(self, action):
            timestep = self.environment.step(action)
            return timestep._replace(reward=timestep.reward + 0.5)

    def invert(timestep):
        return timestep._replace(observation=255 - timestep.observation)

    recipe = recipes.get("gymnasium").insert_after("Resize", invert).with_wrappers(Bonus)
    settings = {"recipe": recipe, "observe": ("action", "reward", "ram", "lives")}
    reference = separate(["qbert"] * 2, **settings)
    with make_vector("qbert", 2, num_workers=1, **settings) as envs:
        assert envs.observation_space == reference.observation_space
        results = [envs.reset(seed=1), *play(envs, 10)]
        assert_same(results, [reference.reset(seed=1), *play(reference, 10)])
    assert results[1][0]["reward"].tolist() == [2, 2]


@pytest.mark.parametrize(
    "wrapper", [environments.Wrapper, lambda env: environments.Wrapper(env), recipes.Noops(1, 5), processors.MaxPool()]
)
def test_a_wrapper_of_the_other_kind_is_refused(wrapper):
    with pytest.raises(TypeError, match="with_wrappers"):
        framestep.make_vector("pong", 1, num_workers=0, wrappers=[wrapper])


@pytest.mark.parametrize("setting", [{"batch_size": 1}, {"autoreset_mode": "NextStep"}])
def test_make_sb3_refuses_other_ways_to_step(setting):
    with pytest.raises(ValueError, match=f"leave out {next(iter(setting))}"):
        framestep.make_sb3("pong", 2, **setting)


def test_an_id_that_is_not_ataris_points_to_functions():
    with pytest.raises(ValueError, match=r"gymnasium\.make\(.CartPole-v1.\)"):
        framestep.make_vector("CartPole-v1", 2)


def test_each_gymnasium_id_gives_its_members_its_sticky_actions(monkeypatch):
    def telling(env):
        env.sticky_actions = env.ale.getFloat("repeat_action_probability")
        return env

    own = dataclasses.replace(gymnasium.spec("ALE/Pong-v5"), id="Mine-v0")
    own.kwargs = own.kwargs | {"repeat_action_probability": 0.5}
    monkeypatch.setitem(gymnasium.registry, own.id, own)
    ids = ["ALE/Pong-v5", "PongNoFrameskip-v4", "Mine-v0"]
    with make_vector(ids, 3, num_workers=1, wrappers=[telling]) as envs:
        assert envs.get_attr("sticky_actions") == (0.25, 0, 0.5)
        assert envs.games == ("pong",) * 3 and envs.single_action_space.n == 6
    with make_vector(ids[0], 1, num_workers=0, sticky_actions=0, wrappers=[telling]) as envs:
        assert envs.get_attr("sticky_actions") == (0,)
    with pytest.raises(ValueError, match="Pong-v0 skips a random number"):
        framestep.make_vector(["pong", "Pong-v0"], 2)


def test_max_episode_steps_has_gymnasiums_meaning_and_is_saved():
    make = functools.partial(gymnasium.make_vec, "framestep.registration:framestep/pong", 2, max_episode_steps=10)
    reference = make(vectorization_mode="sync")
    expected = [reference.reset(seed=1)[:1], *(step[:4] for step in play(reference, 25))]
    assert [step[3].all() for step in expected[1:]].index(True) == 9
    with contextlib.closing(make(num_workers=0)) as envs:
        assert_same([envs.reset(seed=1)[:1], *(step[:4] for step in play(envs, 25))], expected)
        state, ahead = envs.get_state(), play(envs, 12)
        envs.set_state(state)
        assert_same(play(envs, 12), ahead)


def test_gymnasiums_statistics_around_ours_name_the_key_that_both_write():
    with make_vector("pong", 1, num_workers=0, episode_statistics=True, max_episode_steps=1) as inner:
        envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(inner)
        envs.reset(seed=1)
        with pytest.raises(ValueError, match="episode"):
            envs.step([0])
