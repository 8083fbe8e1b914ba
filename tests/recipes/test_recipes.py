"""Declaring, deriving and overriding recipes."""

import dataclasses
import json

import dm_env
import numpy as np
import pytest

import framestep
from framestep import processors, recipes
from framestep.recipes import Recipe
from framestep.recipes.making import as_played


@pytest.mark.parametrize("name", recipes.names())
def test_a_recipe_is_an_immutable_printable_value(name):
    recipe = recipes.get(name)
    assert eval(repr(recipe), vars(recipes) | vars(processors)) == recipe
    assert {Recipe.from_dict(json.loads(json.dumps(recipe.to_dict())))} == {recipe}
    with pytest.raises(dataclasses.FrozenInstanceError):
        recipe.max_noops = 0


def test_dqn_zoos_pipeline_is_atari():
    arguments = {"additional_discount": 0.5, "max_abs_reward": None, "resize_shape": (9, 8), "num_action_repeats": 3}
    arguments |= {"num_pooled_frames": 1, "zero_discount_on_life_loss": False, "num_stacked_frames": 2}
    for overrides in {}, arguments, {"grayscaling": False, "resize_shape": None}:
        assert repr(recipes.get("dqn_zoo", **overrides).processor()) == repr(processors.atari(**overrides))


@pytest.mark.parametrize(
    ("overrides", "reward"), [({}, 4), ({"max_abs_reward": 7}, 7), ({"max_abs_reward": None}, 400)]
)
def test_max_abs_reward_replaces_the_whole_reward_rule(overrides, reward):
    pipeline, frame = recipes.get("pacman", **overrides).processor(), (np.zeros((210, 160, 3), np.uint8), 3)
    pipeline(dm_env.restart(frame))
    assert [pipeline(dm_env.transition(100.0, frame)) for _ in range(4)][-1].reward == reward


@pytest.mark.parametrize("grayscaling", [True, False])
def test_layouts_hold_the_same_pictures(grayscaling):
    frame = np.random.RandomState(0).randint(256, size=(210, 160, 3), dtype=np.uint8)
    hwc, chw, cwh = (
        recipes.get("atlantis", layout=layout, grayscaling=grayscaling).processor()(dm_env.restart((frame, 1)))[3]
        for layout in ("hwc", "chw", "cwh")
    )
    assert chw.shape[:3] == (4, 92, 84)
    assert np.array_equal(np.moveaxis(hwc, -1, 0), chw) and np.array_equal(cwh.swapaxes(1, 2), chw)


class Threefold(processors.Sequential):
    def __init__(self):
        super().__init__(processors.atari(num_action_repeats=3), processors.ScaleToFloat())


@pytest.mark.parametrize("pipeline", [Threefold, lambda: processors.Sequential(Threefold())])
def test_users_bring_their_own_pipeline(pipeline):
    env = framestep.make("breakout", recipe=recipes.get("sb3").replace(name="mine", pipeline=pipeline, max_noops=0))
    assert env.reset().observation.dtype == np.float32
    assert env.tally.frames == 6  # The two presses follow this pipeline's repeat.


@pytest.mark.parametrize(
    ("name", "overrides", "message"),
    [
        ("sb4", {}, "Did you mean 'sb3'"),
        ("sb3", {"max_noop": 3}, "Did you mean 'max_noops'"),
        ("sb3", {"max_abs_reward": 0}, "max_abs_reward"),
        ("sb3", {"layout": "whc"}, "layout 'whc'"),
        ("sb3", {"episodic_life": "no"}, "episodic_life"),
        ("sb3", {"resize_shape": (300, 84)}, "bilinear"),
        ("sb3", {"grayscaling": False, "gray_method": "float64"}, "gray_method does nothing"),
        ("sb3", {"pipeline": processors.atari, "num_stacked_frames": 2}, "num_stacked_frames does nothing"),
        ("sb3", {"pipeline": processors.atari()}, "builds a new processor"),
        ("sb3", {"filled_rows": 3}, "filled_rows must be a tuple"),
        ("sb3", {"render_mode": "rgb_array"}, "make_gymnasium"),
        ("dopamine", {"min_noops": 5}, "min_noops=5 is above max_noops=0"),
        ("dopamine", {"fire_style": "after_noops"}, "fire_style does nothing"),
        ("pacman", {"resize_shape": (84, 84)}, "resize_shape.*crop_rows"),
        ("atlantis", {"resize_shape": None}, "resize_shape.*crop_rows"),
    ],
)
def test_a_senseless_override_is_refused_by_name(name, overrides, message):
    with pytest.raises((TypeError, ValueError), match=message):
        framestep.make("pong", recipe=name, **overrides)


def test_chosen_sticky_actions_beat_an_id_also_in_a_file_or_a_declaration(tmp_path):
    recipes.get("sb3", sticky_actions=0.1).save(path := tmp_path / "mine.json")
    for recipe in path, recipes.Recipe(sticky_actions=0.1):
        assert as_played("PongNoFrameskip-v4", recipe).sticky_actions == 0.1
    assert as_played("ALE/Pong-v5", recipes.Recipe()).sticky_actions == 0.25
