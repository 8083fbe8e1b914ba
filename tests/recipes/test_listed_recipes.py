"""Recipes that list their stages and wrappers: as values, under overrides, in files, and with users' own stages."""

import dataclasses
import json

import dm_env
import numpy as np
import pytest
from support import ScriptedGame, assert_refused, assert_same_timestep, run_command

import framestep
from framestep import environments, recipes
from framestep import processors as p
from framestep.recipes import Fire, Lives, Noops, Recipe, assembly, catalog
from framestep.recipes.recipe import FIELDS

STAGES = p.SelectPicture(), p.ActionRepeat(2), p.MaxPool(), p.Resize((8, 6)), p.Grayscale(), p.FrameStack(3)
MINE = Recipe("mine", stages=STAGES, max_noops=5)


def test_a_recipe_keeps_its_own_copy_of_the_stages_and_reads_its_fields_from_them():
    again = Recipe("mine", stages=list(MINE.processor()), max_noops=5)
    assert {again, MINE} == {MINE} != {MINE.replace(stages=STAGES[:-1])}
    assert MINE.processor()[1] is not MINE.processor()[1] is not STAGES[1]
    assert (MINE.num_action_repeats, MINE.resize_shape, MINE.gray_method) == (2, (8, 6), "float64")
    assert MINE.to_dict()["stages"][3] == {"type": "Resize", "shape": [8, 6], "method": "bilinear"}


def test_a_field_edits_the_list_however_it_is_given():
    expected = MINE.replace(stages=(*STAGES[:-1], p.FrameStack(4)))
    assert MINE.replace(num_stacked_frames=4) == dataclasses.replace(MINE, num_stacked_frames=4) == expected
    assert Recipe("mine", stages=STAGES, max_noops=5, num_stacked_frames=4) == expected
    assert dataclasses.replace(MINE, stages=expected.processor()) == expected


@pytest.mark.parametrize(
    ("name", "overrides", "shown", "gone"),
    [
        ("rllib", {"resize_shape": (42, 42)}, "Resize(shape=(42, 42), method='area')", "64"),
        ("rllib", {"grayscaling": False, "resize_shape": None}, "MaxPool", "EachFrame"),
        ("cleanrl", {"max_abs_reward": 2}, "ClipReward(bound=2.0)", "SignReward"),
        ("bbf", {"reward_rule": "sign"}, "SignReward", "ClipReward"),
        ("cleanrl", {"grayscaling": False, "merge_channels": True}, "MergeChannels(axis=0)", "Grayscale"),
        ("acme", {"layout": "chw"}, "axis=0", "axis=-1"),
        ("dreamerv3", {"episodic_life": True, "fire_reset": True}, "False), Lives(rule='repeat'), Fire(", "one_"),
        ("bbf", {"min_noops": 7, "max_noops": 7}, "least=7, most=7, unit='repeat'", "29"),
        ("bbf", {"max_noops": 0}, "wrappers=(Lives(rule='stale'),)", "Noops"),
        ("rainbow", {"max_noops": 5, "fire_reset": True}, "then='noop_frame'), Fire(", "29"),
        ("rainbow", {"life_check": "repeat, lowest, nothing, zero_counts"}, "zero_counts=True", "noop_frame"),
        ("seed_rl", {"num_stacked_frames": 2}, "num_frames=2, padding='zeros_before', axis=-1, newest", "frames=4"),
        ("iris", {"num_stacked_frames": 4}, "MaxPool(), FrameStack(num_frames=4", "ScaleDiscount"),
        ("sb3", {"num_stacked_frames": None}, "method='area'), SignReward", "FrameStack"),
        ("bbf", {"reward_rule": None}, "ClipReward", "SignReward"),
        ("dopamine", {"reward_rule": None}, "ClipReward", "SignReward"),
        ("sb3", {"reward_rule": None}, "ScaleDiscount", "Reward"),
        ("envpool", {"episodic_life": True}, "wrappers=(Lives(rule='frame'), Noops", "rule_for_lives"),
        ("tianshou", {"fire_reset": False}, "repeat_then_press", "Fire"),
    ],
)
def test_overrides_edit_the_lists(name, overrides, shown, gone):
    recipe = recipes.get(name, **overrides)
    assert shown in repr(recipe) and gone not in repr(recipe)
    assert all(getattr(recipe, field) == value for field, value in overrides.items())
    changes = recipe.differences(recipes.get(name))
    assert recipes.get(name).with_differences(changes) == recipe and not changes.keys() & {"stages", "wrappers"}


@pytest.mark.parametrize(
    ("name", "overrides", "message"),
    [
        ("iris", {"layout": "chw"}, "layout does nothing in iris with num_stacked_frames=None"),
        ("iris", {"merge_channels": True}, "merge_channels does nothing with num_stacked_frames=None"),
        ("sb3", {"num_action_repeats": None}, "num_action_repeats=1"),
        ("dqn_light", {"fire_counts_as_noop": True}, "fire_counts_as_noop does nothing in dqn_light with max_noops=0"),
        ("acme", {"gray_method": "float32"}, "gray_method='float32' can be resized by area only"),
        ("acme", {"max_abs_reward": 2, "reward_rule": "sign"}, "not both"),
        ("acme", {"wrappers": [Lives(), Noops()]}, "in mid-repeat"),
        ("acme", {"life_check": "frame"}, "life_check does nothing"),
        ("spr", {"layout": "hwc"}, "layout.*cannot apply.*AddAxis"),
        ("spr", {"life_check": "repeat, first"}, "life_check is a rule's name, or"),
        ("spr", {"life_check": "repeat, first, stale_picture"}, "use checked='frame'"),
        ("sb3", {"merge_channels": True}, "merge_channels does nothing"),
        ("sb3", {"repeat_action_probability": 0.25}, "called 'sticky_actions'"),
        ("sb3", {"reward_clip": True}, "reward_rule='sign'.*max_abs_reward=1.*envpool_lives"),
        ("gymnasium", {"terminal_on_life_loss": True}, "Gymnasium's is not: it starts a new game"),
        ("sb3", {"wrappers": ["Noops"]}, r"entry 1 of wrappers.*Noops\(1, 30\)"),
    ],
)
def test_an_override_that_cannot_apply_is_refused_by_name(name, overrides, message):
    with pytest.raises(ValueError, match=message):
        recipes.get(name, **overrides)


@pytest.mark.parametrize("name", ["sb3", "cleanrl"])
def test_a_rule_for_lives_has_one_spelling(name):
    assert recipes.get(name, life_check="repeat,previous,noop_repeat") == recipes.get(name)
    assert recipes.get(name, life_check="repeat,first,noop_frame").life_check == recipes.get("spr").life_check


def test_a_file_is_refused_for_a_setting_in_vain_unless_save_wrote_it(tmp_path):
    (tmp_path / "mine.json").write_text('{"life_check": "frame"}')
    with pytest.raises(ValueError, match="life_check does nothing in custom with episodic_life=False"):
        recipes.get(tmp_path / "mine.json")
    for name in recipes.names():
        recipes.get(name).save(tmp_path / "saved.json")
        assert recipes.get(tmp_path / "saved.json") == recipes.get(name)


def test_a_field_beside_a_pipeline_is_refused_in_the_constructor_too():
    with pytest.raises(ValueError, match="num_stacked_frames does nothing"):
        Recipe(pipeline=p.atari, num_stacked_frames=2)
    assert recipes.get("sb3", pipeline=p.atari).replace(pipeline=None) == recipes.get("sb3")


@pytest.mark.parametrize("rewrite", [str.encode, lambda text: text.replace("\n", "\r\n\r\n").encode("utf-8-sig")])
def test_a_recipe_goes_through_a_file(rewrite, tmp_path):
    recipe, path = MINE.replace(wrappers=[Noops(2, 3), Fire("one_press"), Lives("lowest")]), tmp_path / "mine.JSON"
    recipe.save(path)
    path.write_bytes(rewrite(path.read_text()))
    assert recipes.get(path) == recipes.get(str(path)) == recipe


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"name": "a"', "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        (" " * (2 << 20), "limit of 1 MiB"),
        ("[]", "must be a mapping"),
        ('{"version": 3}', '"version" is 3'),
        ('{"max_noops": 1, "max_noops": 2}', "appears 2 times"),
        ('{"Max_Noops": 1}', "Did you mean 'max_noops'"),
        ('{"pipeline": "os:system"}', "pipeline must be a function"),
        ('{"stages": [{"type": "Resise"}]}', "entry 1 of stages: unknown stage 'Resise'. Did you mean 'Resize'"),
        ('{"stages": [{"type": "MapObservation", "function": "os:system"}]}', "unknown stage"),
        ('{"stages": [{"type": "Resize"}]}', "'shape'"),
        ('{"stages": [{"type": "Resize", "shap": [1, 1]}]}', "Did you mean 'shape'"),
        ('{"stages": ["MaxPool"]}', '"type": "MaxPool"'),
        (json.dumps({"stages": [{"type": "MaxPool"}] * 101}), "limit of 100"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_named_with_the_cause(content, message, tmp_path):
    (tmp_path / "bad.json").write_text(content)
    with pytest.raises(ValueError, match=f"bad.json.*{message}"):
        recipes.get(tmp_path / "bad.json")


def test_a_registered_name_works_and_is_stored_whole(monkeypatch):
    monkeypatch.setattr(catalog, "_REGISTERED", {})
    recipes.register(MINE)
    assert recipes.get("Mine") == MINE and recipes.names()[-1] == "mine"
    with pytest.raises(ValueError, match="built-in"):
        recipes.register(MINE.replace(name="sb3"))
    stored = framestep.make_gymnasium(ScriptedGame, recipe="mine").spec.kwargs["recipe"]
    monkeypatch.undo()
    assert recipes.get(stored) == MINE


OWN_MODULE = """
import numpy as np
from framestep import processors, recipes

base = recipes.get("iris")
FLIPPED = base.replace(name="flipped", stages=(*base.stages, processors.MapObservation(np.fliplr)))
"""


@pytest.mark.sweep
def test_commands_take_a_file_and_a_module(tmp_path):
    def run(*arguments):
        return run_command(*arguments, cwd=tmp_path)

    MINE.save(tmp_path / "mine.json")
    (tmp_path / "own.py").write_text(OWN_MODULE)
    assert "FrameStack(num_frames=3" in run("recipes", "mine.json").stdout
    assert "episode 1" in run("run", "--recipe=mine.json", "--max_episode_frames=50", "--gray_method=BT709").stdout
    assert "pixels differ" in run("compare", "iris", "own:FLIPPED", "--steps=3").stdout
    assert run("show", "--recipe=own:FLIPPED", "--steps=3", "--output=stages.png").stdout == "wrote stages.png\n"
    assert run("golden", "record", "g.json", "--recipe=own:FLIPPED", "--steps=3").returncode == 0
    assert_refused(run("golden", "verify", "g.json"), "--recipe=module:name")
    assert run("golden", "verify", "g.json", "--recipe=own:FLIPPED").stdout == "g.json: ok\n"


def test_every_setting_has_a_flag():
    text = run_command("run", "--helpfull").stdout.replace("[no]", "")
    without = [name for name in FIELDS if f"--{name}" not in text]
    assert without == ["name", "rule_for_lives", "wrappers", "stages", "pipeline"]


def test_two_games_never_share_stages():
    shared = p.atari()
    builders = lambda: shared, lambda: shared, p.atari
    one, other, alone = (
        framestep.make(ScriptedGame, seed=seed, pipeline=f) for seed, f in zip([1, 2, 1], builders, strict=True)
    )
    for step in range(20):
        other.step(2)
        assert_same_timestep(one.step(step % 3), alone.step(step % 3))


class Noise:
    def reseed(self, seed):
        self.random = np.random.default_rng(seed)

    def __call__(self, timestep):
        return timestep._replace(observation=self.random.random((1, 2)))


@pytest.mark.sweep
def test_a_stage_draws_anew_for_each_environment_and_seed():
    recipe = Recipe(stages=(*STAGES, Noise()))
    envs = framestep.make_vector("pong", 2, recipe=recipe, num_workers=0)
    first, other, again = (envs.reset(seed=seed)[0] for seed in (1, 7, 1))
    assert len(np.unique([first, other])) == 8 and np.array_equal(first, again)
    assert np.array_equal(framestep.make("pong", recipe=recipe, seed=2).reset().observation, first[1])


def test_a_random_stage_has_a_spec_before_it_is_seeded():
    assert p.output_spec(Noise(), dm_env.specs.Array((), int)).shape == (1, 2)


def test_a_crop_before_the_resize_fits_any_size():
    cropped = MINE.replace(stages=(*STAGES[:3], p.Crop((34, 194)), *STAGES[3:]))
    assert cropped.replace(resize_shape=(64, 64)).crop_rows == (34, 194)


def scripted(name, lives, **overrides):
    """Every pixel shows 200 less the frame's number, so that a maximum names the oldest frame in it."""
    game = ScriptedGame(lives=lives)
    game._draw = lambda: np.full((210, 160, 3), 200 - game.frame, np.uint8)
    recipe = recipes.get(name, **{"max_noops": 0} | overrides)
    return game, environments.ProcessedEnvironment(
        assembly.add_wrappers(recipe, environments.FromGymnasium(game), recipe.processor()), recipe.processor()
    )


def first_episode(env):
    timesteps = [env.reset()]
    while not timesteps[-1].last():
        timesteps.append(env.step(2))
    return timesteps


@pytest.mark.parametrize(("lost_at", "oldest"), [(9, 7), (10, 7), (11, 8), (12, 11), (1, 0), (3, 3)])
def test_bbf_shows_old_frames_after_a_cut_repeat(lost_at, oldest):
    game, env = scripted("bbf", lambda frame: int(frame < lost_at))
    last = first_episode(env)[-1]
    assert (last.discount, last.observation[0, 0, -1]) == (0, 200 - oldest)
    assert env.reset().observation[0, 0].tolist() == [0, 0, 0, 200 - oldest] and game.frame == lost_at


def test_bbf_restarts_a_game_that_loses_a_life_among_the_noops():
    game, env = scripted("bbf", lambda frame: 3 - (frame >= 6), min_noops=3, max_noops=3)
    env.reset()
    assert (game.games, game.frame, len(game.actions)) == (2, 4, 10)


def test_diamond_overlooks_a_loss_after_a_bonus_life():
    game, env = scripted("diamond", lambda frame: 3 + (5 <= frame < 9) - (frame >= 14))
    last = first_episode(env)[-1]
    assert np.array_equal(env.reset().observation, last.observation) and game.frame == 16


def test_tianshou_overlooks_a_life_lost_during_its_press():
    game, env = scripted("tianshou", lambda frame: 5 - (frame >= 2) - (frame >= 10) - (frame >= 18))
    first_episode(env)
    env.reset()
    assert env.step(2).mid() and game.actions == [1] * 4 + [2] * 8 + [0] * 4 + [1] * 4 + [2] * 4


@pytest.mark.parametrize(
    ("stage", "values"),
    [
        (p.Rescale(255, 2, -1), lambda x: x / np.float32(255) * 2 - 1),
        (p.Rescale(128, offset=-1), lambda x: x / 128 - 1),
    ],
)
def test_rescaled_values_and_their_bounds(variant, stage, values):
    picture = np.arange(256, dtype=np.uint8).reshape(16, 16)
    assert np.array_equal(p.Sequential(stage)(dm_env.restart(picture)).observation, values(picture))
    spec = p.output_spec(stage, dm_env.specs.Array((16, 16), np.uint8))
    assert (spec.minimum, spec.maximum) == (-1, values(picture).max())
