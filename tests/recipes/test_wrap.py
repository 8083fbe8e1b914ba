"""`framestep.wrap`: a recipe around the user's own Gymnasium environment."""

import copy

import gymnasium
import numpy as np
import pytest
from dm_env import specs
from gymnasium.envs.registration import EnvSpec
from gymnasium.wrappers import RecordEpisodeStatistics, TransformObservation
from peers import raw_game
from support import ScriptedGame

import framestep
from framestep import processors, recipes

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

OWN = recipes.get("sb3").replace(name="own", pipeline=lambda: processors.atari(resize_shape=(30, 20)))


def assert_equals_make_gymnasium(recipe, game, num_steps, **overrides):
    recipe = recipes.get(recipe, **overrides)
    given = raw_game(game, recipe.sticky_actions, full_action_space=recipe.full_action_space, render_mode="rgb_array")
    ours = framestep.wrap(given, recipe=recipe, ram=True)
    expected = framestep.make_gymnasium(game, recipe=recipe, ram=True, render_mode="rgb_array")
    assert (ours.observation_space, ours.action_space) == (expected.observation_space, expected.action_space)
    assert ours.metadata["render_fps"] == expected.metadata["render_fps"]
    np.testing.assert_array_equal(ours.reset(seed=5)[0], expected.reset(seed=5)[0], strict=True)
    for action in np.random.RandomState(5).randint(ours.action_space.n, size=num_steps):
        got, wanted = ours.step(action), expected.step(action)
        np.testing.assert_array_equal(got[0], wanted[0], strict=True)
        np.testing.assert_array_equal(ours.render(), expected.render())
        np.testing.assert_equal([*got[1:4], {key: got[4][key] for key in wanted[4]}], list(wanted[1:]))
        if got[2] or got[3]:
            np.testing.assert_array_equal(ours.reset()[0], expected.reset()[0])


@pytest.mark.sweep
@pytest.mark.parametrize("name", recipes.names())
def test_each_recipe_gives_what_it_gives_in_make_gymnasium(name):
    assert_equals_make_gymnasium(name, "qbert", 120, max_episode_frames=451, seeding="gymnasium")


def test_a_recipe_with_a_pipeline_of_its_own():
    assert_equals_make_gymnasium(OWN, "breakout", 60)


def test_ales_gray_is_taken_where_the_colours_do_not_tell_it():
    assert_equals_make_gymnasium("gymnasium", "air_raid", 40)


@pytest.mark.parametrize(("counted", "steps"), [(True, 98), (False, 100)])
def test_the_frames_of_ales_reset_count_towards_the_cap_as_in_make_gymnasium(counted, steps):
    recipe = recipes.get("gymnasium", max_episode_frames=400, max_noops=0, cap_counts_reset=counted)
    wrapped = framestep.wrap(raw_game("air_raid", recipe.sticky_actions), recipe=recipe)
    for env in wrapped, framestep.make_gymnasium("air_raid", recipe=recipe):
        env.reset(seed=0)
        assert next(step for step in range(1, 999) if env.step(0)[3]) == steps


def test_a_wrapper_of_the_recipe_may_change_the_actions():
    class TwoButtons(framestep.environments.Wrapper):
        def step(self, action):
            return super().step(2 * action)

        def action_spec(self):
            return specs.DiscreteArray(2)

    game = ScriptedGame()
    env = framestep.wrap(game, recipe=recipes.Recipe(wrappers=[TwoButtons]))
    env.reset(), env.step(1)
    assert env.action_space == gymnasium.spaces.Discrete(2) and game.actions == [2] * 4


def test_a_picture_that_an_inner_wrapper_has_changed_is_the_one_that_counts():
    blank = TransformObservation(raw_game("air_raid", 0.25), np.zeros_like, None)
    env = framestep.wrap(blank, recipe="gymnasium")
    env.reset(seed=0)
    assert not any(env.step(0)[0].any() for _ in range(40))


@pytest.mark.parametrize("recipe", ["sb3", "envpool"])
def test_a_game_whose_own_observations_were_replaced_shows_those(recipe):
    game = raw_game("air_raid")
    game.unwrapped._get_obs = lambda: np.full(game.observation_space.shape, 77, np.uint8)
    env = framestep.wrap(game, recipe=recipe)
    env.reset(seed=0)
    assert np.unique([env.step(0)[0] for _ in range(20)][3:]).tolist() == [77]


def test_inner_statistics_see_one_game_where_outer_ones_see_clipped_lives():
    game = ScriptedGame(200, lives=lambda frame: 4 - frame // 60, reward=lambda frame: 5.0)
    inner = RecordEpisodeStatistics(game)
    outer = RecordEpisodeStatistics(framestep.wrap(inner, recipe="sb3", max_noops=0), stats_key="life")
    assert isinstance(outer.env, framestep.wrap) and outer.env.env is inner
    for _ in range(4):
        outer.reset()
        while not (result := outer.step(0))[2]:
            pass
    assert list(outer.return_queue) == [13, 12, 12, 2]
    assert list(inner.return_queue) == [result[4]["episode"]["r"]] == [result[4]["game"]["score"]] == [1000]


def test_it_is_rebuilt_from_its_spec_in_json():
    env = framestep.wrap(raw_game("pong"), recipe="sb3", ram=True, resize_shape=(20, 30))
    observation, info = gymnasium.make(EnvSpec.from_json(env.spec.to_json())).reset()
    assert observation.shape == (20, 30, 4) and "ram" in info


def test_continuous_actions_start_with_the_joystick_at_rest():
    ours, expected = framestep.wrap(raw_game("seaquest", continuous=True)), framestep.wrap(raw_game("seaquest"))
    np.testing.assert_array_equal(ours.reset(seed=1)[0], expected.reset(seed=1)[0])
    for _ in range(40):
        np.testing.assert_array_equal(ours.step([1, 0, 0])[0], expected.step(3)[0])  # To the right.
    with pytest.raises(ValueError, match=r"shape \(3,\), got 1"):
        ours.step(1)
    with pytest.raises(ValueError, match="fire_reset=False"):
        framestep.wrap(ours.env, recipe="sb3")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"recipe": "sb4"}, "sb3"),
        ({"max_noop": 1}, "max_noops"),
        ({"seed": 1}, r"reset\(seed=1\)"),
        ({"ram": 2}, "ram"),
    ],
)
def test_a_bad_argument_is_refused(arguments, words):
    with pytest.raises(ValueError, match=words):
        framestep.wrap(ScriptedGame(), **arguments)


def test_a_frame_that_an_inner_wrapper_plays_now_and_then_is_counted():
    class ExtraFrame(gymnasium.Wrapper):
        def step(self, action):
            if self.unwrapped.ale.getEpisodeFrameNumber() == 5:
                super().step(action)
            return super().step(action)

    env = framestep.wrap(ExtraFrame(raw_game("pong", max_episode_frames=17)), max_noops=0)
    env.reset(seed=1)
    assert [env.step(0) for _ in range(4)][-1][4]["game"] == {"score": 0, "frames": 17, "steps": 4}


def test_a_copy_plays_its_own_emulator():
    env = framestep.wrap(raw_game("pong"))
    env.reset(seed=1)
    expected = env.step(2)[0]
    twin, frames = copy.deepcopy(env), env.unwrapped.ale.getFrameNumber()
    twin.reset(seed=1)
    assert np.array_equal(twin.step(2)[0], expected) and env.unwrapped.ale.getFrameNumber() == frames
