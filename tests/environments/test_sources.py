"""A function that builds an environment, in the place of a game's name. tests/heavy has the real games."""

import functools
import pathlib

import dm_env
import gymnasium
import numpy as np
import pytest
from dm_env import specs
from peers import raw_game
from support import ScriptedGame, assert_refused, assert_same_timestep, random_actions, run_command

import framestep
from framestep import environments, processors, recipes
from framestep.environments import sources

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

AS_IT_IS = recipes.Recipe(stages=(processors.SelectPicture(),))


class Dial(dm_env.Environment):
    """Knows nothing of framestep. Its picture shows the sum of its actions, and each of its 10 frames is worth 0.25."""

    def reset(self):
        self.frame, self.total = 0, 0
        return dm_env.restart(self.draw())

    def step(self, action):
        self.frame, self.total = self.frame + 1, self.total + action[0]
        return (dm_env.termination if self.frame == 10 else dm_env.transition)(0.25, self.draw())

    def draw(self):
        return np.full((20, 30, 3), self.total, np.uint8)

    def observation_spec(self):
        return specs.Array((20, 30, 3), np.uint8)

    def action_spec(self):
        return specs.BoundedArray((1,), np.float32, 1, 5)


class SavedDial(Dial):
    def reseed(self, seed):
        self.seed = seed

    def get_state(self):
        return {"frame": self.frame, "total": int(self.total)}

    def set_state(self, state):
        vars(self).update(state)
        return dm_env.transition(0.25, self.draw())


@pytest.mark.sample(every=2)
@pytest.mark.parametrize("build", [lambda: raw_game("qbert"), lambda: environments.GymAtari("qbert")])
def test_an_atari_game_from_a_function_gives_the_run_of_its_name(build):
    ours, expected = (framestep.make(game, recipe="sb3", seed=3, max_episode_frames=500) for game in (build, "qbert"))
    for action in random_actions(expected, 150):
        assert_same_timestep(ours.step(action), expected.step(action))
    assert ours.tally == expected.tally


def test_a_dm_env_gets_lives_a_tally_a_cap_and_a_picture_to_render():
    recipe = recipes.get("sb3", max_noops=0, max_episode_frames=6, resize_method="linear")
    env = framestep.make_gymnasium(Dial, recipe=recipe, render_mode="rgb_array")
    assert env.action_space == gymnasium.spaces.Box(1, 5, (1,)) and env.reset()[0].shape == (84, 84, 4)
    assert env.step([2])[0][0, 0].tolist() == [0, 0, 0, 8]
    *_, terminated, truncated, info = env.step([1])
    assert (terminated, truncated, info["lives"]) == (False, True, 0)
    assert info["game"] == {"score": 1.5, "frames": 6, "steps": 2}
    np.testing.assert_array_equal(env.render(), np.full((20, 30, 3), 10))


def test_noops_that_were_asked_for_stay_within_a_games_bounds():
    assert framestep.make(Dial, recipe=AS_IT_IS.replace(min_noops=3, max_noops=3)).reset().observation.max() == 3


def test_a_dm_env_that_can_be_seeded_and_saved_is():
    game = SavedDial()
    env = framestep.make(lambda: game, seed=7, max_noops=0)
    env.reset(), env.step([2])
    state, expected = env.get_state(), env.step([3])
    env.set_state(state)
    assert_same_timestep(env.step([3]), expected)
    assert (game.seed, env.tally.frames) == (7, 8)


def test_a_dict_frame_keeps_its_text_and_is_the_agents_own():
    spaces = gymnasium.spaces
    space = spaces.Dict(screen=ScriptedGame.observation_space, goal=spaces.Text(9), side=spaces.Discrete(3, start=-1))

    def build():
        return gymnasium.wrappers.TransformObservation(
            ScriptedGame(), lambda screen: {"screen": screen, "goal": "left", "side": -1}, space
        )

    env = framestep.make_gymnasium(build, recipe=AS_IT_IS)
    first, _ = env.reset()
    assert env.step(0)[0] in env.observation_space and first in env.observation_space
    assert (first["goal"], first["side"], first["screen"].max()) == ("left", -1, 0)


def test_ales_ram_is_a_frame_like_any_other():
    stages = processors.SelectPicture(), processors.ActionRepeat(4, 1), processors.MaxPool(), processors.FrameStack(2)
    env = framestep.wrap(raw_game("pong", obs_type="ram"), recipe=recipes.Recipe(stages=stages))
    env.reset(seed=0)
    np.testing.assert_array_equal(env.step(0)[0][:, -1], env.unwrapped.ale.getRAM())


def made(game, **settings):
    return framestep.make_gymnasium(lambda: game, **settings)


@pytest.mark.parametrize("make", [made, framestep.wrap])
def test_actions_that_start_elsewhere_are_counted_from_0(make):
    game = ScriptedGame()
    game.action_space = gymnasium.spaces.Discrete(3, start=-1)
    env = make(game, recipe=AS_IT_IS)
    env.reset(), env.step(0)
    assert game.actions == [-1] and env.action_space == gymnasium.spaces.Discrete(3)


@pytest.mark.parametrize("make", [made, framestep.wrap])
def test_a_game_without_fire_needs_no_discrete_actions(make):
    game = ScriptedGame()
    game.action_space, game.get_action_meanings = gymnasium.spaces.Box(-1, 1, (2,)), list
    make(game, recipe=AS_IT_IS, fire_reset=True).reset()
    assert game.actions == []


@pytest.mark.parametrize("space", [gymnasium.spaces.MultiBinary(3), gymnasium.spaces.MultiDiscrete([2, 5, 3])])
def test_sets_of_buttons_keep_their_space(space):
    game = ScriptedGame()
    game.action_space = space
    env = framestep.make_gymnasium(lambda: game, recipe=AS_IT_IS)
    env.reset(), env.step([1, 0, 1])
    assert env.action_space == space and game.actions[0] in space
    for action in [0.7, 0, 1], [2, 0, 1], [-1, 0, 1]:
        with pytest.raises(ValueError, match=r"whole numbers in Multi.*, got \["):
            env.step(action)
    env.step(np.float32([1, 1, 0]))  # As Stable-Baselines3 gives them.
    assert np.array_equal(game.actions, [[1, 0, 1], [1, 1, 0]])


@pytest.mark.parametrize(
    ("game", "error", "words"),
    [
        (ScriptedGame(), TypeError, "pass a function"),
        (list, TypeError, "builtins:list must return"),
        ("test_sources:Dail", ImportError, "Dail"),
        ("test_sources:<lambda>", ValueError, "top level"),
        (lambda: gymnasium.make("CartPole-v1"), ValueError, "AddRenderObservation"),
        (lambda: gymnasium.make("ale_py:ALE/Pong-v5"), ValueError, "frameskip=1"),
    ],
)
def test_what_is_no_source_of_frames_is_refused(game, error, words):
    with pytest.raises(error, match=words):
        framestep.make(game, max_noops=0)


def test_a_game_that_a_recipe_does_not_fit_is_closed():
    closed = []
    game = ScriptedGame()
    game.close = lambda: closed.append(True)
    with pytest.raises(ValueError, match="Crop"):
        framestep.make(lambda: game, stages=(processors.SelectPicture(), processors.Crop(rows=(0, 999))))
    assert closed


@pytest.mark.parametrize(
    ("game", "label", "loads"),
    [
        ("ale_py:MsPacman", "ms_pacman", False),
        ("mine:pong", "mine:pong", True),
        (ScriptedGame, "support:ScriptedGame", True),
        (functools.partial(ScriptedGame, 5, lives=abs), "support:ScriptedGame(5, lives=builtins:abs)", False),
        (lambda: None, "test_sources:<lambda>", False),
    ],
)
def test_labels(game, label, loads):
    assert sources.game_label(game) == sources.game_label(label) == label
    assert sources.is_reference(label) == loads


class Factory:
    def __init__(self, setting):
        self.setting, self.itself = setting, self

    def __call__(self):
        return ScriptedGame()


@pytest.mark.parametrize(
    "form", [Factory, lambda value: Factory(value).__call__, lambda v: functools.partial(dict, a=v)]
)
def test_labels_differ_with_the_arguments_and_show_no_text(form):
    def values():
        texts = ["secret", 'it\'s "secret"', pathlib.Path("secret"), {"key": "secret"}, {"secret"}, ["secret"]]
        return [1, 2, *texts, np.arange(2000), np.arange(2000) % 1000 + 1000 * (np.arange(2000) > 1500), Factory(1)]

    labels = [sources.game_label(form(value)) for value in values()]
    assert len(set(labels)) == len(labels) and not any("secret" in label for label in labels)
    assert labels == [sources.game_label(form(value)) for value in values()] == list(map(sources.game_label, labels))


def test_a_stored_label_with_text_becomes_todays():
    stored = "support:ScriptedGame('a b', [1, 'c'], path=PosixPath('/home/me'))"
    game = functools.partial(ScriptedGame, "a b", [1, "c"], path=pathlib.PosixPath("/home/me"))
    assert sources.game_label(stored) == sources.game_label(game)


def test_run_plays_a_function_with_continuous_actions():
    arguments, tests = ("run", "--max_noops=0", "--num_episodes=2"), pathlib.Path(__file__).parent
    result = run_command(*arguments, "--environment_name=test_sources:SavedDial", cwd=tests)
    assert result.stdout.count("score 2.5 in 10 frames") == 2, result.stderr
    assert_refused(run_command(*arguments, "--environment_name=CartPole-v1"), "module:function")
