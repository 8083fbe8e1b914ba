"""Recording and verifying: what is caught, and where it is placed."""

import itertools
import json
import random

import numpy as np
import pytest
from PIL import Image
from support import assert_refused, run_command

import framestep
from framestep import environments, golden, processors, recipes
from framestep.processors import arithmetic, synthetic
from framestep.recipes import catalog
from framestep.recipes.settings import STAGE_SETTINGS

STEPS = 12
# A checkpoint whose hash differs is refused, so a change here would strand every trained network.
DQN_ZOO_FINGERPRINT = "cfc67f477d8567c720cd1417a9a216c2bdbac4c4b2331bbcd652c33e7ba53f4f"

MINE = """
from framestep import processors

def halve(timestep):
    return timestep._replace(observation=timestep.observation // 2)

def build():
    return processors.Sequential(processors.atari(), halve)

def changed():
    return processors.Sequential(processors.atari(max_abs_reward=2), halve)
"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    path = tmp_path_factory.mktemp("golden") / "pong.json"
    golden.record(path, steps=STEPS)
    return path


def place(verdict):
    assert not verdict
    return verdict.input, verdict.timestep, verdict.layer


def spliced(start, stop, *stages):
    pipeline = processors.atari()
    return processors.Sequential(*pipeline[:start], *stages, *pipeline[stop:])


def on_pictures(name, function):
    def stage(timestep):
        return timestep._replace(observation=function(timestep.observation))

    stage.__name__ = name
    return stage


def test_the_fingerprint_never_changes(variant):
    assert golden.fingerprint(processors.atari()) == DQN_ZOO_FINGERPRINT


def test_every_pipeline_setting_moves_the_fingerprint():
    changes = {
        "zero_discount_on_life_loss": [False],
        "num_action_repeats": [3, 5],
        "num_pooled_frames": [1, 3],
        "short_repeat": ["last_frames"],
        "recolor_eatable_ghosts": [True],
        "grayscaling": [False],
        "gray_method": ["fixed_point", "emulator"],
        "resize_shape": [(84, 85)],
        "resize_method": ["area"],
        "crop_rows": [(0, 83)],
        "filled_rows": [(0,)],
        "num_stacked_frames": [3],
        "stack_padding": ["zeros_before", "repeat_first"],
        "layout": ["chw", "cwh"],
        "max_abs_reward": [None, 2, 300],
        "reward_rule": ["sign", "pacman"],
        "additional_discount": [0.98],
        "stages": [processors.atari()[:-1]],
    }
    assert {*changes, "merge_channels"} == {*STAGE_SETTINGS, "stages"}
    variants = [recipes.get("dqn_zoo", **{field: value}) for field, values in changes.items() for value in values]
    variants.append(recipes.get("dqn_zoo", grayscaling=False, merge_channels=True))
    prints = {golden.fingerprint(recipe.processor()) for recipe in variants}
    assert len(prints - {DQN_ZOO_FINGERPRINT}) == len(variants)


def test_the_fingerprint_leaves_a_running_pipeline_alone():
    pipeline = processors.atari()
    for timestep in itertools.islice(synthetic.timesteps(), 7):
        pipeline(timestep)
    before = pipeline.get_state()
    assert golden.fingerprint(pipeline) == DQN_ZOO_FINGERPRINT
    assert pipeline.get_state() == before


def test_the_synthetic_input_loses_a_life_and_ends_inside_a_repeat():
    outputs = list(filter(None, map(processors.atari(num_stacked_frames=1), synthetic.timesteps())))
    assert any(timestep.mid() and timestep.discount == 0 for timestep in outputs)
    newest = [timestep.observation for timestep in outputs if timestep.last()]
    assert [picture.any() for picture in newest] == [True, False, True]  # DQN Zoo pads the shortest with black.


def test_a_stage_that_draws_on_its_input_does_not_spoil_the_synthetic_frames():
    def blank(timestep):
        timestep.observation[0].fill(0)
        return timestep

    assert golden.fingerprint(spliced(0, 0, blank)) != DQN_ZOO_FINGERPRINT
    assert golden.fingerprint(processors.atari()) == DQN_ZOO_FINGERPRINT


def test_hashes_follow_values_and_not_memory():
    timestep = next(synthetic.timesteps())._replace(reward=0.0, observation=np.arange(6, dtype="<i4").reshape(2, 3))
    array = timestep.observation
    same = [{"observation": np.asfortranarray(array)}, {"observation": array.astype(">i4")}, {"reward": -0.0}]
    other = [{"observation": array.reshape(3, 2)}, {"observation": array.view("<u4")}, {"reward": None}]
    equal = [synthetic.checksum(timestep._replace(**change)) == synthetic.checksum(timestep) for change in same + other]
    assert equal == [True] * 3 + [False] * 3
    with pytest.raises(TypeError, match="holds a object"):
        synthetic.checksum(timestep._replace(observation=object()))


def test_the_recorded_output_is_what_make_gives(recorded):
    with framestep.make("pong", seed=1) as environment:
        timesteps = [environment.step(synthetic.action(1, number, 6)) for number in range(STEPS + 1)]
    game = json.loads(recorded.read_text())["game"]
    assert " ".join(game["output"]).split() == [f"{synthetic.checksum(timestep):08x}" for timestep in timesteps]


@pytest.mark.sample(every=5)
def test_every_kernel_variant_verifies(recorded, variant):
    verdict = golden.verify(recorded)
    assert verdict
    assert str(verdict) == f"{recorded}: ok"


def bicubic(picture):
    return np.asarray(Image.fromarray(picture).resize((84, 84), Image.Resampling.BICUBIC))


def integer_gray(rgb):
    return (rgb.astype(int) @ [299, 587, 114] // 1000).astype(np.uint8)


def end_early(timestep):
    return timestep._replace(step_type=type(timestep.step_type).LAST) if timestep.reward == -3 else timestep


@pytest.mark.sample(every=5)
@pytest.mark.parametrize(
    ("pipeline", "timestep", "layer", "words"),
    [
        (spliced(5, 6, processors.Resize((84, 84), "area")), 0, "Resize", "now with      Resize(shape=(84, 84)"),
        (spliced(5, 6, on_pictures("bicubic", bicubic)), 0, "bicubic", "stage 6, bicubic (in place of Resize)"),
        (spliced(4, 5, on_pictures("Grayscale", integer_gray)), 0, "Grayscale", "in stage 5, Grayscale"),
        (
            processors.atari(max_abs_reward=2),
            2,
            "ClipReward",
            f"reward=1.0 discount={0.375 * 0.99}, and is MID reward=2",
        ),
        (processors.atari(additional_discount=0.9), 1, "ScaleDiscount", "factor=0.9)"),
        (processors.atari(num_action_repeats=3), 1, "ActionRepeat", "num_repeats=3"),
        (processors.atari(num_action_repeats=5), 1, "ActionRepeat", "num_repeats=5"),
        (processors.atari(zero_discount_on_life_loss=False), 3, "ZeroDiscountOnLifeLoss", "the lack of stage 1"),
        (spliced(2, 3, processors.ActionRepeat(4, 2, "last_frames")), 11, "ActionRepeat", "short_repeat='last_frames'"),
        (spliced(7, 7, end_early), 3, "end_early", "stage 8, end_early (new)"),
    ],
)
def test_a_changed_stage_is_placed(recorded, pipeline, timestep, layer, words):
    verdict = golden.verify(recorded, pipeline)
    assert place(verdict) == ("synthetic", timestep, layer)
    assert words in str(verdict)


def test_other_stages_with_the_same_output_pass(recorded):
    verdict = golden.verify(recorded, spliced(5, 6, on_pictures("mine", lambda x: arithmetic.bilinear(x, 84, 84))))
    assert verdict
    assert "other stages" in str(verdict)


@pytest.mark.parametrize(
    ("change", "layer", "words"),
    [
        ({"sticky_actions": 0.25}, "emulator", "sticky_actions=0.25"),
        ({"max_noops": 0}, "emulator", "max_noops=0"),
        ({"episodic_life": True}, "settings", "episodic_life was False and is True"),
        ({"max_episode_frames": 18_000}, "settings", "max_episode_frames was 108000 and is 18000"),
    ],
)
def test_a_given_recipe_is_checked_whole(recorded, change, layer, words):
    recipe = recipes.get("dqn_zoo").insert_after("Resize", on_pictures("mine", np.copy))
    verdict = golden.verify(recorded, recipe.replace(**change))
    assert not verdict and verdict.layer == layer and words in verdict.report


def test_a_recipe_in_the_place_of_the_pipeline_is_recorded_whole(tmp_path):
    golden.record(path := tmp_path / "a.json", recipe := recipes.get("sb3", gray_method="emulator"), steps=1)
    assert golden.verify(path) and golden.verify(path, recipe)
    assert golden.verify(path, recipe.replace(name="renamed").insert_after("Resize", on_pictures("mine", np.copy)))


def test_a_changed_synthetic_frame_is_blamed_on_the_input(recorded, monkeypatch):
    timesteps = list(synthetic.timesteps())
    timesteps[5].observation[0][0, 0, 0] ^= 1
    monkeypatch.setattr(synthetic, "timesteps", lambda *size: iter(timesteps))
    assert place(golden.verify(recorded)) == ("synthetic", 2, "input")


def test_a_fault_in_the_joined_run_alone_is_blamed_on_the_output(recorded, monkeypatch):
    step = environments.ProcessedEnvironment.step
    monkeypatch.setattr(environments.ProcessedEnvironment, "step", lambda self, action: step(self, 0))
    verdict = golden.verify(recorded)
    assert (verdict.input, verdict.layer) == ("game", "output")


def test_a_changed_declaration_of_the_recipe_is_caught(recorded, monkeypatch):
    monkeypatch.setitem(catalog.BUILT_IN, "dqn_zoo", catalog.DQN_ZOO.replace(min_noops=30))
    assert golden.verify(recorded).layer == "emulator"


def test_only_the_versions_that_changed_are_listed(recorded, tmp_path):
    data = json.loads(recorded.read_text())
    data["versions"]["numpy"] = "1.0"
    (path := tmp_path / "old.json").write_text(json.dumps(data))
    assert golden.verify(path)
    report = str(golden.verify(path, processors.atari(max_abs_reward=2)))
    assert report.endswith(f"versions that changed: numpy 1.0 -> {np.__version__}")


@pytest.mark.sweep
@pytest.mark.parametrize(
    "settings",
    [
        {"recipe": "sb3", "max_abs_reward": 3, "max_noops": 0, "resize_shape": (64, 96), "seed": 2**32 - 1},
        {"recipe": recipes.Recipe("mein Rezept für 🎮", max_episode_frames=10), "game": "air_raid", "seed": 0},
    ],
)
def test_settings_survive_the_file(tmp_path, settings):
    golden.record(tmp_path / "a.json", steps=5, **settings)
    assert golden.verify(tmp_path / "a.json")


class Picture:
    def __call__(self, timestep):
        return timestep._replace(observation={"picture": timestep.observation[0]})

    def reset(self):
        pass


@pytest.mark.sweep
def test_a_pipeline_is_a_processor_or_what_builds_one(tmp_path):
    golden.record(path := tmp_path / "a.json", Picture, steps=3)
    for pipeline in Picture(), lambda: Picture(), lambda timestep: Picture()(timestep):
        assert golden.verify(path, pipeline)
    with pytest.raises(ValueError, match="--pipeline=module:function"):
        golden.verify(path)
    with pytest.raises(TypeError, match="recipe="):
        golden.verify(path, "sb3")


@pytest.mark.sweep
def test_a_pipeline_that_does_not_repeat_itself_is_refused_and_the_old_file_stays(tmp_path):
    (path := tmp_path / "a.json").write_text("old")
    noise = random.Random(0)
    jitter = on_pictures("jitter", lambda picture: picture + noise.random())
    with pytest.raises(ValueError, match="two runs differ in jitter"):
        golden.record(path, lambda: spliced(6, 6, jitter), steps=2, overwrite=True)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.sweep
def test_a_file_that_appears_during_recording_is_kept(tmp_path):
    def build():
        (tmp_path / "a.json").write_text("theirs")
        return processors.atari()

    with pytest.raises(FileExistsError):
        golden.record(tmp_path / "a.json", build, steps=1)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["theirs"]


@pytest.mark.sweep
def test_the_command_records_and_verifies_your_own_pipeline(tmp_path):
    (tmp_path / "mine.py").write_text(MINE)

    def command(*arguments):
        return run_command("golden", *arguments, cwd=tmp_path)

    record = "record", "a.json", "--pipeline=mine:build", "--environment_name=Boxing", "--steps=3"
    assert command(*record).returncode == 0
    text = (tmp_path / "a.json").read_text()
    assert '"boxing"' in text
    assert "mine" not in text
    assert_refused(command(*record), "--overwrite")
    assert command(*record, "--overwrite").returncode == 0
    assert (tmp_path / "a.json").read_text() == text

    good = command("verify", "a.json", "--pipeline=mine:build")
    assert (good.returncode, good.stdout) == (0, "a.json: ok\n")
    bad = command("verify", "a.json", "--pipeline=mine:changed")
    assert bad.returncode == 1
    assert "timestep 2 of the synthetic frames, in stage 8, ClipReward" in bad.stdout


@pytest.mark.sweep
def test_one_unreadable_file_does_not_hide_the_others(recorded, tmp_path):
    result = run_command("golden", "verify", tmp_path / "missing.json", recorded)
    assert (result.returncode, result.stdout) == (1, f"{recorded}: ok\n")
    assert "framestep golden record" in result.stderr


@pytest.mark.sample(every=21)
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "say what to do"),
        (["verfy"], "'verify'"),
        (["record"], "one file"),
        (["record", "."], "not a file"),
        (["record", "a.json", "--steps=10001"], "10000"),
        (["record", "a.json", "--pipeline=os:getcwd", "--num_stacked_frames=2"], "own pipeline"),
        (["verify", "a.json", "--recipe=sb3"], "leave out --recipe"),
        (["verify", "--pipeline=mine:build"], "name the file"),
    ],
)
def test_the_command_refuses(tmp_path, arguments, words):
    assert_refused(run_command("golden", *arguments, cwd=tmp_path), words)
    assert not list(tmp_path.iterdir())


@pytest.mark.sweep
def test_the_command_verifies_the_installation(tmp_path):
    result = run_command("golden", "verify", cwd=tmp_path)
    assert (result.returncode, result.stdout.splitlines()) == (0, [f"{name}: ok" for name in recipes.names()])


def test_a_broken_installation_is_noticed(monkeypatch):
    for name in recipes.names()[1:]:
        monkeypatch.delitem(catalog.BUILT_IN, name)
    monkeypatch.setitem(catalog.BUILT_IN, "dopamine", catalog.DOPAMINE.replace(resize_method="bilinear"))
    monkeypatch.delitem(catalog.BUILT_IN, "dqn_zoo")
    assert golden.verify_installation()["dopamine"].layer == "Resize"


def test_a_stage_that_raises_is_placed(recorded):
    def fussy(timestep):
        return timestep if timestep.first() else [][0]

    verdict = golden.verify(recorded, processors.Sequential(processors.atari(), fussy))
    assert (verdict.input, verdict.timestep, verdict.layer) == ("synthetic", 1, "fussy")
    assert "stage 10, fussy, raised IndexError" in verdict.report


def test_a_pipeline_that_never_answers_is_not_recorded(tmp_path):
    with pytest.raises(ValueError, match="gave None"):
        golden.record(tmp_path / "mute.json", lambda timestep: None if timestep.mid() else timestep, steps=1)


@pytest.mark.sweep
def test_recording_over_a_link_replaces_its_target(tmp_path):
    (tmp_path / "link.json").symlink_to(tmp_path / "real.json")
    golden.record(tmp_path / "link.json", steps=1, overwrite=True)
    assert (tmp_path / "link.json").is_symlink() and golden.verify(tmp_path / "real.json")


def test_a_gymnasium_id_brings_its_sticky_actions(tmp_path):
    golden.record(path := tmp_path / "a.json", game="ALE/Pong-v5", steps=1)
    assert json.loads(path.read_text())["configuration"]["overrides"] == {"sticky_actions": 0.25}
    assert golden.verify(path, recipes.get("dqn_zoo"), game="ALE/Pong-v5")
    assert not golden.verify(path, recipes.get("dqn_zoo"))
