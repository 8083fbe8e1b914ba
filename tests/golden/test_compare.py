"""Comparing recipes and environments. Stable-Baselines3's stacks are in heavy/test_compare_sb3.py."""

import gymnasium
import numpy as np
import pytest
from ale_py.vector_env import AtariVectorEnv
from gymnasium import wrappers
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from peers import raw_game
from PIL import Image
from support import assert_refused, run_command

import framestep
from framestep import environments, golden, processors, recipes

MINE = """
import ale_py, gymnasium
from gymnasium.wrappers import AtariPreprocessing, FrameStackObservation

def build():
    return FrameStackObservation(AtariPreprocessing(gymnasium.make("ALE/Boxing-v5", frameskip=1)), 4)
"""


def gymnasium_stack(game="pong", stack=4, padding="reset", sticky_actions=0.25, settings=None, **options):
    env = wrappers.AtariPreprocessing(raw_game(game, sticky_actions, **settings or {}), **options)
    return wrappers.FrameStackObservation(env, stack, padding_type=padding) if stack else env


def changed(function):
    return lambda: wrappers.TransformObservation(gymnasium_stack(), function, None)


def test_two_recipes_list_their_settings_and_measure_the_same_frames():
    comparison = golden.compare("dqn_zoo", "sb3", steps=1)
    assert (bool(comparison), comparison.kind) == (False, "settings")
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in str(comparison).splitlines()]
    assert ["resize_method", "bilinear", "area"] in rows
    assert "num_action_repeats" not in str(comparison)

    # Pong ignores its joystick in the first frames, so any action gives these.
    with environments.GymAtari("pong", 1) as game:
        frames = [game.step(0) for _ in range(5)]
    one, other = (recipes.get(name, num_stacked_frames=1).processor() for name in ("dqn_zoo", "sb3"))
    pairs = [(one(frame), other(frame)) for frame in frames]
    gaps = [np.abs(a.observation.astype(int) - b.observation) for a, b in pairs if a]
    assert comparison.pixel_difference == pytest.approx(np.mean(gaps), rel=0.02)
    assert f"by up to {np.max(gaps)} of 255" in str(comparison)


def test_layout_and_padding_are_no_pixel_difference():
    comparison = golden.compare("gymnasium", recipes.get("dopamine", layout="cwh"), steps=20)
    assert comparison.pixel_difference == 0
    assert "every pixel is equal" in str(comparison)


def test_a_recipe_equals_itself_and_other_sizes_are_named():
    assert golden.compare("sb3", "SB3", steps=2)
    assert "(92, 84) against (84, 84)" in str(golden.compare("pacman", "sb3", steps=2))


@pytest.mark.sweep
def test_a_whole_game_under_gymnasiums_wrappers_equals_the_recipe():
    comparison = golden.compare(lambda: gymnasium_stack("breakout"), "gymnasium", steps=400)
    assert comparison, comparison
    assert "breakout" in str(comparison)
    assert "episode endings: 0" not in str(comparison)


@pytest.mark.sample(every=12)
@pytest.mark.parametrize(
    ("build", "kind", "timestep", "words"),
    [
        (lambda: gymnasium_stack(screen_size=64), "shape", 0, "(4, 64, 64) against uint8 (4, 84, 84)"),
        (lambda: gymnasium_stack(scale_obs=True), "shape", 0, "float32"),
        (changed(lambda stack: np.moveaxis(stack, 0, -1)), "axis order", 0, "(84, 84, 4) against"),
        (changed(lambda stack: stack.swapaxes(1, 2)), "axis order", 0, "height and width are swapped"),
        (lambda: gymnasium_stack(padding="zero"), "start", 0, "[zeros zeros zeros frame] against [frame frame"),
        (lambda: gymnasium_stack(noop_max=0), "start", 0, "began after 0 frames"),
        (changed(lambda stack: stack | 1), "pixels", 0, "by up to 1"),
        (lambda: gymnasium_stack(frame_skip=3), "pixels", None, "the frames in a step differ too: 3 against 4"),
        (lambda: gymnasium_stack(sticky_actions=0.0), "pixels", None, "sticky actions differ too: 0.0 against 0.25"),
        (lambda: wrappers.TransformReward(gymnasium_stack(), lambda r: 2 * r), "reward", None, "-2 against -1"),
        (lambda: wrappers.TimeLimit(gymnasium_stack(), 7), "ending", 7, "truncated against still running"),
        (lambda: gymnasium_stack(settings={"full_action_space": True}), "actions", 0, "18 actions against 6"),
    ],
)
def test_each_kind_of_difference_is_named(build, kind, timestep, words):
    comparison = golden.compare(build, "gymnasium", steps=80)
    assert (bool(comparison), comparison.kind) == (False, kind), comparison
    assert timestep in (None, comparison.timestep)
    assert words in str(comparison)


@pytest.mark.sweep
def test_only_a_games_very_last_picture_is_excused():
    class SpoilsTheEnd(gymnasium.Wrapper):
        def step(self, action):
            stack, *outcome = super().step(action)
            stack[self.slot] += outcome[2]
            return stack, *outcome

    def compare(slot):
        SpoilsTheEnd.slot = slot
        cap = {"max_episode_frames": 60}
        return golden.compare(lambda: SpoilsTheEnd(gymnasium_stack(settings=cap)), "gymnasium", steps=20, **cap)

    assert "a game's very last picture is not compared (1 differed)" in str(compare(-1))
    assert compare(-2).kind == "pixels"


@pytest.mark.sweep
def test_dm_env_environments_are_compared_with_their_discounts():
    def build(seed, game, discount=0.99):
        game = environments.RandomNoopsEnvironmentWrapper(environments.GymAtari(game, seed), 30, 1, seed=seed)
        return environments.ProcessedEnvironment(game, processors.atari(additional_discount=discount))

    assert golden.compare(build, game="boxing", seed=5, steps=10).recipe == recipes.get("dqn_zoo")
    comparison = golden.compare("dqn_zoo", lambda seed, game: build(seed, game, 0.9), steps=10)
    assert (comparison.kind, comparison.timestep) == ("discount", 1)
    assert "0.99 against 0.9" in str(comparison)


@pytest.mark.sweep
def test_two_raw_games_are_compared_in_every_part_of_their_observations():
    class ExtraLife(environments.Wrapper):
        def step(self, action):
            timestep = super().step(action)
            return timestep._replace(observation=(timestep.observation[0], np.int32(9)))

    def game():
        return environments.GymAtari("pong")

    assert golden.compare(game, game, steps=3)
    assert golden.compare(game, lambda: ExtraLife(game()), steps=3).timestep == 1


@pytest.mark.sweep
@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_vector_environment_is_followed_through_its_resets(mode):
    def member():
        return framestep.make_gymnasium("pong", recipe="gymnasium", max_episode_frames=60)

    comparison = golden.compare(lambda: SyncVectorEnv([member] * 2, autoreset_mode=mode), member, steps=40)
    assert comparison, comparison
    assert "episode endings: 0" not in str(comparison)


@pytest.mark.sweep
def test_a_changed_gymnasium_stack_is_recognised_with_its_overrides():
    def build():
        return gymnasium_stack(stack=None, sticky_actions=0.0, noop_max=10, screen_size=64, scale_obs=True)

    comparison = golden.compare(build, steps=20)
    assert comparison, comparison
    assert comparison.recipe == recipes.get(
        "gymnasium", sticky_actions=0.0, max_noops=10, resize_shape=(64, 64), num_stacked_frames=1
    )
    assert "reshaped to (64, 64), divided by 255" in str(comparison)


@pytest.mark.sweep
def test_gymnasiums_wrappers_keep_their_name_without_sticky_actions():
    # EnvPool's recipe plays this start of Pong alike, and needs no override for it.
    comparison = golden.compare(lambda: gymnasium_stack(sticky_actions=0.0), steps=20)
    assert comparison, comparison
    assert comparison.recipe == recipes.get("gymnasium", sticky_actions=0.0)


@pytest.mark.sweep
@pytest.mark.parametrize("name", ["rainbow", "spr", "seed_rl"])
def test_the_protocols_with_a_linear_resize_are_recognised(name):
    comparison = golden.compare(lambda: framestep.make_gymnasium("breakout", recipe=name), steps=30)
    assert comparison and comparison.recipe == recipes.get(name), comparison


@pytest.mark.sweep
def test_the_search_goes_on_from_the_nearest_recipe():
    def build():
        return wrappers.ClipReward(gymnasium_stack("asterix", padding="zero"), -1, 1)

    comparison = golden.compare(build, steps=250)  # Past a lost life, which rules out the recipes that end there.
    assert comparison, comparison
    assert (comparison.recipe.stack_padding, comparison.recipe.max_abs_reward) == ("zeros_before", 1)


@pytest.mark.sweep
def test_the_nearest_recipe_is_named_when_none_matches():
    comparison = golden.compare(lambda: wrappers.TimeLimit(gymnasium_stack(), 7), steps=10)
    assert (comparison.recipe, comparison.kind, comparison.timestep) == (recipes.get("gymnasium"), "ending", 7)
    assert "matches no recipe. The nearest is gymnasium" in str(comparison)


@pytest.mark.sweep
def test_a_game_that_cannot_be_seen_is_asked_for():
    def build():
        return AtariVectorEnv("boxing", 1, num_threads=1, noop_max=0)

    assert "--environment_name" in str(golden.compare(build, "ale_vector", max_noops=0, steps=10))
    assert golden.compare(build, "ale_vector", game="boxing", max_noops=0, steps=10)


def test_the_picture_marks_the_pixels_that_differ(tmp_path):
    def blot(stack):
        stack = stack.copy()
        stack[1, 40:45, 40:43] += 1
        return stack

    golden.compare(changed(blot), "gymnasium", steps=1, output=tmp_path / "a.png")
    with Image.open(tmp_path / "a.png") as image:
        rows, columns = np.nonzero((np.asarray(image) == (255, 255, 0)).all(axis=-1))
        assert columns.min() > image.width / 2
    assert (np.ptp(rows) + 1, np.ptp(columns) + 1, len(rows)) == (10, 6, 60)  # Drawn at twice the size.


@pytest.mark.parametrize(
    ("sides", "options", "error", "words"),
    [
        (["sb3"], {}, ValueError, "something to be compared with"),
        (["sb3", "sb4"], {}, ValueError, "Did you mean 'sb3'"),
        ([3], {}, TypeError, "function that returns an environment"),
        ([lambda: None], {}, TypeError, "must return a Gymnasium"),
        ([lambda level: None], {}, TypeError, "only require arguments named game and seed"),
        ([lambda: gymnasium.make("Pendulum-v1")], {}, ValueError, "discrete actions"),
        ([gymnasium_stack] * 2, {"max_noops": 3}, ValueError, "only change a recipe"),
        ([lambda: gymnasium_stack()], {"game": "boxing", "steps": 1}, ValueError, "plays pong, not boxing"),
        ([lambda: gymnasium_stack(stack=16)], {"steps": 10_000}, ValueError, "1 GiB"),
        (["sb3", "sb3"], {"steps": 0}, ValueError, "from 1 to 10000"),
        (["sb3", "sb3"], {"output": "a.gif"}, ValueError, r"\.png file"),
    ],
)
def test_bad_input_is_refused(sides, options, error, words):
    with pytest.raises(error, match=words):
        golden.compare(*sides, **options)


@pytest.mark.sweep
def test_the_command(tmp_path):
    (tmp_path / "mine.py").write_text(MINE)

    def command(*arguments):
        return run_command("compare", *arguments, "--steps=10", cwd=tmp_path)

    found = command("mine:build")
    assert found.returncode == 0
    assert "mine:build matches the recipe gymnasium (boxing, seed 1)" in found.stdout
    different = command("mine:build", "gymnasium", "--layout=hwc")
    assert different.returncode == 1
    assert "in axis order" in different.stdout
    assert command("dqn_zoo", "sb3", "--output=a.png").returncode == 0
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert_refused(command(), "two recipes")


@pytest.mark.sweep
def test_a_match_names_what_it_could_not_test_and_a_dictionary_is_no_array():
    def plain():
        return framestep.make_gymnasium("pong", recipe="gymnasium")

    def in_a_dictionary():
        env = plain()
        space = gymnasium.spaces.Dict(image=env.observation_space)
        return gymnasium.wrappers.TransformObservation(env, lambda stack: {"image": stack}, space)

    assert "clipping was not tested" in golden.compare(plain, "gymnasium", steps=100).report
    assert golden.compare(in_a_dictionary, "gymnasium", steps=1).kind == "shape"


def test_an_id_brings_its_sticky_actions_unless_a_recipe_has_chosen_its_own():
    assert golden.compare("dqn_zoo", recipes.get("dqn_zoo", sticky_actions=0.25), game="ALE/Pong-v5", steps=1)
    assert not golden.compare("dqn_zoo", recipes.get("dqn_zoo", sticky_actions=0.1), game="ALE/Pong-v5", steps=1)


def test_a_random_frame_skip_is_named_with_the_way_to_keep_it():
    report = str(golden.compare(lambda: gymnasium.make("ale_py:Qbert-v4"), "gymnasium", steps=5))
    assert "skips a random number of frames" in report and "frameskip=1" not in report
