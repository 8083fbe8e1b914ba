"""stable-retro, MiniGrid and a continuous task seen through pixels, wherever a game's name serves."""

import contextlib
import pathlib
import re

import cv2
import gymnasium
import numpy as np
import other_games
import pytest
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env
from support import run_command

import framestep
from framestep import golden, processors

pytestmark = pytest.mark.heavy

RECIPES = {"airstriker": "PIXELS", "minigrid": "GRID", "pendulum": "PIXELS"}
ACTIONS = {"airstriker": spaces.MultiBinary, "minigrid": spaces.Discrete, "pendulum": spaces.Box}


@pytest.fixture(params=RECIPES)
def name(request):
    return request.param


@pytest.fixture
def game(name):
    return getattr(other_games, name)


@pytest.fixture
def recipe(name):
    return getattr(other_games, RECIPES[name])


def play(env, num_steps=5):
    with env:
        env.action_space.seed(0)
        actions = [env.action_space.sample() for _ in range(num_steps)]
        return actions, [env.reset(seed=1)[0], *(env.step(action)[0] for action in actions)]


@pytest.mark.parametrize("game", [other_games.airstriker, other_games.pendulum])
def test_pictures_are_those_that_opencv_makes_of_the_bare_game(game):
    recipe = other_games.PIXELS.replace(gray_method="fixed_point")
    actions, observations = play(framestep.make_gymnasium(game, recipe=recipe))
    with game() as bare:
        bare.reset(seed=1)
        for action, observation in zip(actions, observations[1:], strict=True):
            pooled = np.maximum(*[bare.step(action)[0].copy() for _ in range(4)][2:])
            expected = cv2.resize(cv2.cvtColor(pooled, cv2.COLOR_RGB2GRAY), (84, 84), interpolation=cv2.INTER_AREA)
            np.testing.assert_array_equal(observation[-1], expected)
    assert not np.array_equal(observations[0], observations[-1])


def test_minigrids_entries_stand_beside_its_stacked_image():
    actions, observations = play(framestep.make_gymnasium(other_games.minigrid, recipe=other_games.GRID))
    bare = other_games.minigrid()
    frames = [bare.reset(seed=1)[0], *(bare.step(action)[0] for action in actions)]
    for observation, before, frame in zip(observations, frames[:1] + frames, frames, strict=False):
        np.testing.assert_equal(observation, frame | {"image": np.stack([before["image"], frame["image"]])})


def test_every_way_to_make_it_gives_one_run(name, game, recipe):
    env = framestep.make_gymnasium(game, recipe=recipe)
    spec = EnvSpec.from_json(env.spec.to_json())
    assert isinstance(env.action_space, ACTIONS[name])
    actions, expected = play(env)
    np.testing.assert_equal(play(gymnasium.make(spec))[1], expected)
    np.testing.assert_equal(play(framestep.wrap(game(), recipe=recipe))[1], expected)
    with framestep.make(f"other_games:{name}", recipe=recipe, seed=1) as env:
        np.testing.assert_equal([env.reset()[3], *(env.step(action)[3] for action in actions)], expected)

    with contextlib.closing(framestep.make_vector(game, 2, recipe=recipe, num_workers=2)) as envs:
        batches = [envs.reset(seed=0)[0], *(envs.step(np.stack([action] * 2))[0] for action in actions)]
    members = [list(gymnasium.vector.utils.iterate(envs.observation_space, batch)) for batch in batches]
    np.testing.assert_equal([second for _, second in members], expected)


# The check builds a second game, which stable-retro refuses.
@pytest.mark.parametrize("name", ["minigrid", "pendulum"])
def test_gymnasiums_own_check_passes(game, recipe):
    check_env(framestep.make_gymnasium(game, recipe=recipe, observe=("action", "reward")))


@pytest.mark.parametrize("name", ["minigrid", "pendulum"])
def test_stable_baselines3_trains_on_it_with_the_last_action_and_reward(name, game, recipe):
    from stable_baselines3 import PPO

    if name == "minigrid":
        recipe = recipe.replace(
            stages=(processors.SelectPicture(), processors.Select("image"), processors.ScaleToFloat())
        )
    with contextlib.closing(framestep.make_sb3(game, 2, recipe=recipe, observe=("action", "reward"))) as envs:
        model = PPO("MultiInputPolicy", envs, n_steps=16, batch_size=32, n_epochs=1, device="cpu").learn(32)
    assert model.ep_info_buffer and all(0 < game["l"] <= 24 for game in model.ep_info_buffer)


def test_the_commands_take_it(name, tmp_path):
    def framestep_command(*arguments):
        flags = f"--environment_name=other_games:{name}", f"--recipe=other_games:{RECIPES[name]}"
        result = run_command(*arguments, *flags, cwd=pathlib.Path(__file__).parent)
        assert result.returncode == 0, result.stderr
        return result.stdout

    assert re.search(r"episode 1: score -?[\d.]+ in \d+ frames", framestep_command("run"))
    framestep_command("golden", "record", tmp_path / "golden.json", "--steps=8")
    assert framestep_command("golden", "verify", tmp_path / "golden.json").endswith(": ok\n")


def test_golden_files_pictures_and_comparisons_take_it(name, game, recipe, tmp_path):
    golden.record(tmp_path / "golden.json", game=game, recipe=recipe, steps=8)
    assert golden.verify(tmp_path / "golden.json", game=game)
    other = recipe.replace_stage("FrameStack", processors.FrameStack(2, "zeros_before", 0))
    assert golden.verify(tmp_path / "golden.json", other, game=game).layer == "FrameStack"
    with pytest.raises(ValueError, match=f"from the function other_games:{name}"):
        golden.verify(tmp_path / "golden.json")

    golden.show(tmp_path / "stages.png", game=game, recipe=recipe, steps=3)
    assert len(np.unique(cv2.imread(tmp_path / "stages.png"))) > 10

    def mine():
        return framestep.make_gymnasium(game, recipe=recipe)

    assert golden.compare(mine, recipe, game=game, steps=8)
    assert golden.compare(mine, other, game=game, steps=8).timestep == 0
    assert golden.compare(recipe, other, game=game, steps=8).pixel_difference == 0
