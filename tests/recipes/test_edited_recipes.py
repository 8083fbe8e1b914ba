"""Recipes that are edited by name: they are values, take overrides as their base does, and go wherever recipes go."""

import contextlib
import copy
import pickle
import random

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec

import framestep
from framestep import golden, recipes
from framestep import processors as p
from framestep.agents.labels import recipe_label
from framestep.environments import Wrapper
from framestep.processors.stage import walk
from framestep.recipes import Lives, Noops, Recipe
from framestep.recipes.table import differences

SB3 = recipes.get("sb3")
SMALL = SB3.replace_stage("Resize", p.Resize((42, 42), "linear")).without("SignReward")
OVERRIDES = {
    "gray_method": ["emulator", "bt709", "float32"],
    "grayscaling": [False],
    "resize_shape": [(42, 42), None],
    "resize_method": ["nearest"],
    "crop_rows": [(2, 40)],
    "layout": ["hwc", "chw", "cwh"],
    "num_action_repeats": [3],
    "num_stacked_frames": [2],
    "zero_discount_on_life_loss": [True, False],
    "max_abs_reward": [2.0, None],
    "additional_discount": [0.5],
    "max_noops": [0, 40],
    "episodic_life": [True, False],
    "fire_reset": [True, False],
    "life_check": ["frame"],
}


def hide_score(timestep):
    picture = timestep.observation.copy()
    picture[:10] = 0
    return timestep._replace(observation=picture)


def unchanged(value):
    return value


def play(recipe, game="pong", steps=6):
    with framestep.make(game, recipe=recipe, seed=1) as env:
        return [tuple(env.step(step % 4)) for step in range(steps)]


def test_the_four_edits_give_new_values():
    edited = SB3.insert_before(p.MaxPool, unchanged).insert_after("Resize", hide_score).without("ScaleDiscount")
    edited = edited.replace_stage(unchanged, p.EachFrame([unchanged]))
    expected = "SelectPicture ActionRepeat EachFrame MaxPool Grayscale Resize hide_score FrameStack SignReward"
    assert [p.stage_name(stage) for stage in edited.processor()] == expected.split()
    assert len({SB3, recipes.get("sb3"), edited, edited.replace()}) == 2
    assert (SMALL.resize_shape, SMALL.resize_method, SMALL.reward_rule) == ((42, 42), "linear", None)


@pytest.mark.parametrize(
    ("recipe", "name", "message"),
    [
        (SB3, "Resise", "Did you mean 'Resize'.*The stages are: SelectPicture"),
        (SB3.insert_after("Resize", p.Resize((8, 8))), "Resize", "2 stages are named"),
        (SB3.replace(pipeline=p.atari), "Resize", "has its own pipeline"),
    ],
)
def test_an_edit_without_one_place_is_refused(recipe, name, message):
    with pytest.raises(ValueError, match=message):
        recipe.without(name)


@pytest.mark.parametrize(
    ("stage", "message"),
    [
        (p.ScaleToFloat, r"is a class, so call it: ScaleToFloat\(...\)"),
        (Wrapper, "Wrapper is a wrapper.*with_wrappers"),
        (recipes.Observe("action"), "Observe is a wrapper.*with_wrappers"),
    ],
)
def test_what_is_no_stage_is_refused_with_the_way_out(stage, message):
    with pytest.raises(ValueError, match=message):
        SB3.insert_after("Resize", stage)


@pytest.mark.parametrize("mistake", ["mine.py", "folder/mine", SB3.processor()], ids=["module", "path", "pipeline"])
def test_what_is_no_recipe_is_refused_with_the_forms_that_are(mistake):
    with pytest.raises(ValueError, match=r"mine:RECIPE.*Recipe\(stages=pipeline\)"):
        recipes.get(mistake)


def test_the_table_shows_an_edit_that_no_field_stands_for():
    assert list(differences([SB3, SB3.insert_after("Resize", p.SwapAxes())])) == ["stages"]
    assert list(differences([SB3, SB3.with_wrappers(recipes.Observe("ram"))])) == ["wrappers"]
    own = SB3.insert_after("Resize", hide_score).with_wrappers(Wrapper).replace(sticky_actions=0.5)
    assert differences([SB3, own]) == {"sticky_actions": [0, 0.5], "your own": [(), ("hide_score", "Wrapper")]}
    assert differences([SB3, SB3.replace(stages=SB3.processor())]) == {}


@pytest.mark.parametrize("name", recipes.names())
def test_a_stage_after_the_resize_sees_one_picture_in_every_recipe(name):
    seen = set()

    def note(timestep):
        seen.add(timestep.observation.shape[:2])
        return hide_score(timestep)

    recipe = recipes.get(name)
    frames = np.random.RandomState(0).randint(256, size=(5, 210, 160, 3), dtype=np.uint8)
    *_, last = p.stream(recipe.insert_after("Resize", note).processor(), frames)
    assert len(np.unique(last.observation)) > 2
    assert seen == {recipe.resize_shape}


@pytest.mark.sample(every=12)
@pytest.mark.parametrize("name", recipes.names())
def test_a_stage_and_a_wrapper_that_change_nothing_change_nothing(name):
    """With a copy before every stage at once. Breakout loses a life within these steps."""
    recipe = edited = recipes.get(name)
    for stage in walk(*recipe.processor()):
        edited = edited.insert_before(type(stage), copy.deepcopy)
    np.testing.assert_equal(play(edited.with_wrappers(Wrapper), "breakout", 50), play(recipe, "breakout", 50))


@pytest.mark.sample(every=2)
@pytest.mark.parametrize("name", recipes.names())
def test_an_override_changes_the_parts_around_an_edit_as_it_does_without_it(name):
    base, draw = recipes.get(name), random.Random(name)
    places = [p.stage_name(stage) for stage in walk(*base.stages)]
    for field, values in OVERRIDES.items():
        override = {field: draw.choice(values)}
        edited = base.insert_after(draw.choice(places), unchanged).with_wrappers(unchanged)
        try:
            expected = base.replace(**override)
        except ValueError:
            with pytest.raises(ValueError, match=field):
                edited.replace(**override)
        else:
            overridden = edited.replace(**override)
            assert overridden.without_code() == expected and overridden.wrappers[-1] is unchanged
            assert getattr(overridden, field) == override[field] and "unchanged" in overridden.processor()
            assert base.with_differences(expected.differences(base)) == expected


def names(recipe):
    return " ".join(p.stage_name(stage) for stage in walk(*recipe.stages))


@pytest.mark.parametrize(
    ("recipe", "method", "order"),
    [
        (SB3.insert_after("Resize", unchanged), "emulator", "EmulatorGrayscale ActionRepeat MaxPool Resize unchanged"),
        (recipes.get("cleanrl"), "emulator", "EmulatorGrayscale ActionRepeat MaxPool Resize FrameStack"),
        (recipes.get("cleanrl"), "bt709", "MaxPool Resize Grayscale FrameStack"),
        (recipes.get("bbf"), "bt709", "SelectPicture ActionRepeat MaxPool Grayscale Resize"),
        (recipes.get("rainbow"), "bt709", "ActionRepeat EachFrame Resize MaxPool Grayscale ScaleToFloat"),
        (recipes.get("rllib"), "emulator", "SelectPicture ActionRepeat EachFrame Grayscale Resize MaxPool"),
        (recipes.get("pacman"), "emulator", "MaxPool Recolor Grayscale Resize Crop FillRows"),
    ],
)
def test_gray_goes_to_its_usual_side_of_the_pooling_unless_it_is_there(recipe, method, order):
    changed = recipe.replace(gray_method=method)
    assert order in names(changed) and changed.gray_method == method and names(changed).count("Grayscale") == 1


class OwnStack(p.FrameStack):
    pass


@pytest.mark.parametrize(
    ("recipe", "override"),
    [
        (SB3.insert_after("Resize", p.Resize((42, 42))), {"resize_shape": (42, 42)}),
        (SB3.insert_after("ScaleDiscount", p.ScaleDiscount(0.5)), {"additional_discount": 1.0}),
        (SB3.with_wrappers(Noops(5, 5, "repeat")), {"max_noops": 10}),
        (SB3.replace_stage("FrameStack", OwnStack()), {"num_stacked_frames": 2}),
        (SB3.replace_stage("ActionRepeat", unchanged), {"num_action_repeats": 3}),
        (SB3.replace_stage("Resize", hide_score), {"resize_method": "nearest"}),
    ],
)
def test_an_override_without_one_built_in_part_to_change_is_refused(recipe, override):
    with pytest.raises(ValueError, match=next(iter(override))):
        recipe.replace(**override)


def test_a_new_wrapper_goes_inside_the_users_own():
    recipe = recipes.get("dopamine").with_wrappers(Wrapper, Wrapper).replace(max_noops=5, episodic_life=True)
    assert recipe.wrappers == (Noops(0, 5), Lives(), Wrapper, Wrapper)


def test_a_part_keeps_what_no_setting_stands_for():
    cropped = SB3.insert_after("Resize", p.Crop((1, 9), (2, 8)))
    assert cropped.replace(crop_rows=(3, 7)).processor()["Crop"] == p.Crop((3, 7), (2, 8))
    assert cropped.replace(crop_rows=None).processor()["Crop"] == p.Crop(None, (2, 8))


def test_a_whole_new_list_replaces_the_edits():
    assert SMALL.replace(stages=SB3.processor()).resize_shape == (84, 84)
    assert repr(SMALL.replace(pipeline=p.atari).processor()) == repr(p.atari())


def test_a_file_and_a_pickle_keep_the_meaning_of_overrides(tmp_path):
    recipe = SMALL.with_wrappers(Lives("lowest"))
    recipe.save(tmp_path / "small.json")
    for again in recipes.get(tmp_path / "small.json"), pickle.loads(pickle.dumps(recipe)):
        assert again == recipe
        assert again.replace(gray_method="emulator").stages[1] == p.EmulatorGrayscale()


def test_a_recipe_with_code_is_not_saved_until_the_code_is_out(tmp_path):
    recipe = SB3.insert_after("Resize", hide_score)
    with pytest.raises(ValueError, match="is code"):
        recipe.save(tmp_path / "mine.json")
    assert not list(tmp_path.iterdir())
    assert Recipe.from_dict(recipe.without(hide_score).to_dict()) == recipe.without(hide_score)


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ({"type": "without"}, "must be a list"),
        ([{"type": "save", "name": "x"}], "unknown type of edit 'save'"),
        ([{"type": "without"}], "takes name"),
        ([{"type": "without", "name": 3}], "takes name.* 3"),
        ([{"type": "without", "name": "Resize"}] * 101, "limit of 100"),
        ([{"type": "insert_after", "name": "Resize", "stages": [{"type": "MaxPool"}] * 60}] * 2, "limit of 100"),
    ],
)
def test_bad_edits_in_a_file_are_refused(edits, message):
    with pytest.raises(ValueError, match=message):
        Recipe.from_dict({"edits": edits})


@pytest.mark.sample(every=3)
@pytest.mark.parametrize("recipe", [SMALL, recipes.get("rllib"), recipes.get("spr")], ids=["edited", "rllib", "spr"])
def test_a_spec_goes_through_json(recipe):
    env = framestep.make_gymnasium("pong", recipe=recipe)
    again = gymnasium.make(EnvSpec.from_json(env.spec.to_json()))
    np.testing.assert_equal(*([each.reset(seed=1)[0], each.step(2)[:4]] for each in (env, again)))


@pytest.mark.sweep
def test_golden_files_guard_a_recipe_with_a_stage_of_ones_own(tmp_path):
    recipe = SB3.insert_after("Resize", hide_score)
    golden.record(tmp_path / "own.json", recipe=recipe, steps=2)
    assert golden.verify(tmp_path / "own.json", recipe)
    assert not golden.verify(tmp_path / "own.json", SB3.insert_after("Resize", unchanged))


@pytest.mark.sample(every=2)
@pytest.mark.parametrize("recipe", [SMALL, recipes.get("rllib").insert_before("Grayscale", p.Crop((34, 194)))])
def test_the_engine_plays_built_in_edits_as_it_plays_their_base(recipe):
    edited, base = (framestep.explain(framestep.make("pong", recipe=each)) for each in (recipe, recipe.name))
    assert {part.reason for part in edited} == {part.reason for part in base}


def test_an_edited_recipe_never_has_the_label_of_its_base():
    edited = SMALL, SB3.without("SignReward"), SB3.insert_after("Resize", hide_score), SB3.with_wrappers(unchanged)
    assert len({recipe_label(recipe) for recipe in (SB3, *edited)}) == 5


@pytest.mark.sweep
def test_workers_play_an_edited_recipe():
    recipe = SB3.insert_after("Resize", hide_score).with_wrappers(unchanged)
    with contextlib.closing(framestep.make_vector("pong", 2, recipe=recipe, layout="chw", num_workers=2)) as envs:
        observations = envs.reset(seed=1)[0]
    assert np.array_equal(observations[0], play(recipe.replace(layout="chw"), steps=1)[0][3])
    assert observations.any() and not observations[:, :, :10].any()
