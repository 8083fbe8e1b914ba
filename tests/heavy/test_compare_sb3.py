"""`compare` recognises Stable-Baselines3's real wrapper stacks, and EnvPool."""

import pathlib

import pytest
from gymnasium import wrappers
from peers import cleanrl_wrappers, raw_game

from framestep import golden, recipes

pytestmark = pytest.mark.heavy

atari_wrappers = pytest.importorskip("stable_baselines3.common.atari_wrappers")
env_util = pytest.importorskip("stable_baselines3.common.env_util")
vec_env = pytest.importorskip("stable_baselines3.common.vec_env")


def sb3_stack(**options):
    return vec_env.VecFrameStack(env_util.make_atari_env("ale_py:BreakoutNoFrameskip-v4", 2, **options), 4)


def test_make_atari_env_is_recognised_through_lost_lives_and_a_game_over():
    comparison = golden.compare(sb3_stack, steps=250)
    assert comparison, comparison
    assert comparison.recipe == recipes.get("sb3")
    assert "a game's very last picture" in str(comparison)


def test_the_game_is_found_in_worker_processes():
    def build():
        return vec_env.VecTransposeImage(sb3_stack(vec_env_cls=vec_env.SubprocVecEnv))

    comparison = golden.compare(build, steps=40)
    assert comparison, comparison
    assert comparison.recipe == recipes.get("sb3", layout="chw")


def test_a_lone_atari_wrapper_is_recognised():
    comparison = golden.compare(lambda: atari_wrappers.AtariWrapper(raw_game("qbert"), clip_reward=False), steps=80)
    assert comparison, comparison
    assert comparison.recipe == recipes.get("sb3", num_stacked_frames=1, max_abs_reward=None)


def test_cleanrls_wrappers_are_recognised():
    comparison = golden.compare(lambda: cleanrl_wrappers("ms_pacman"), steps=200)
    assert comparison, comparison
    assert comparison.recipe == recipes.get("cleanrl", gray_method="bt709")


def test_the_manual_shows_what_is_printed():
    def make_env():
        return cleanrl_wrappers("breakout")

    make_env.__module__ = "mine"
    manual = (pathlib.Path(__file__).parents[2] / "docs" / "golden.md").read_text(encoding="utf-8")
    assert f"```text\n{golden.compare(make_env)}\n```" in manual


def test_the_nearest_recipe_agrees_on_rewards_and_endings_before_pixels():
    def build():
        env = cleanrl_wrappers("ms_pacman")
        return wrappers.TransformObservation(env, lambda stack: stack ^ 1, env.observation_space)

    comparison = golden.compare(build, steps=200)
    assert (comparison.kind, comparison.timestep) == ("pixels", 0)
    assert comparison.recipe.episodic_life and comparison.recipe.reward_rule == "sign"


def test_a_game_that_skips_frames_itself_is_pointed_out():
    comparison = golden.compare(lambda: vec_env.VecFrameStack(env_util.make_atari_env("ALE/Pong-v5"), 4), steps=5)
    assert (comparison.kind, comparison.recipe.name) == ("start", "sb3")
    assert "on a game with frameskip=4: give it frameskip=1" in str(comparison)


@pytest.mark.filterwarnings("ignore:EnvPool seeds")
def test_envpool_equals_its_recipe():
    envpool = pytest.importorskip("envpool")

    def build(seed):
        return envpool.make_gymnasium("Breakout-v5", noop_max=1, seed=seed)

    comparison = golden.compare(build, "envpool", game="breakout", max_noops=0, steps=300)
    assert comparison, comparison
