"""The flags, and the `run` and `recipes` commands."""

import contextlib
import copy
import functools
import importlib.util
import re
from unittest import mock

import dm_env
import numpy as np
import pytest
from absl import flags as absl
from support import assert_refused, run_command, run_python

import framestep
from framestep import processors, recipes
from framestep._internal import flag_files


@contextlib.contextmanager
def script():
    """New flags, as in a new process. It gives a function that imports `framestep.flags`, or reloads it."""
    spec = importlib.util.find_spec("framestep.flags")
    module, values = importlib.util.module_from_spec(spec), absl.FlagValues()
    defining = {
        name: functools.partial(getattr(absl, name), flag_values=values)
        for name in ("DEFINE_flag", "register_validator")
    }

    def load():
        spec.loader.exec_module(module)
        return module

    with mock.patch.multiple(absl, FLAGS=values, **defining):
        yield load


def parsed(*arguments, before=(), after=()):
    """`framestep.flags` in a script that defines flags of its own, each as (kind, name, default)."""
    with script() as load:
        for kind, name, default in before:
            getattr(absl, f"DEFINE_{kind}")(name, default, "Mine.", flag_values=absl.FLAGS)
        flags = load()
        for kind, name, default in after:
            getattr(absl, f"DEFINE_{kind}")(name, default, "Mine.", flag_values=absl.FLAGS)
        flags.FLAGS(["script", *arguments])
    return flags


def pipeline_from(*arguments, **own):
    return repr(parsed(*arguments, **own).preprocessor_builder())


def test_a_real_script_is_told_to_parse_its_flags_and_keeps_them_through_a_reload():
    code = """
import importlib, sys
from framestep import flags
try:
    flags.preprocessor_builder()
except Exception as error:
    print(error)
flags.FLAGS(sys.argv)
print(importlib.reload(flags).recipe_from_flags().resize_shape, flags.given_overrides())
"""
    result = run_python(code, "--resize_shape=64,64")
    assert result.returncode == 0, result.stderr
    advice, after_reload = result.stdout.splitlines()
    assert 'FLAGS(["program"])' in advice and after_reload == "(64, 64) {'resize_shape': (64, 64)}"


def test_the_defaults_give_atari():
    assert pipeline_from() == repr(processors.atari())


@pytest.mark.parametrize("line_end", ["\n", "\r\n\r\n"])
def test_every_argument_from_a_flagfile(tmp_path, line_end):
    lines = "--environment_height=64 --environment_width=96 --num_action_repeats=3 --num_pooled_frames=1 "
    lines += "--num_stacked_frames=2 --additional_discount=0.5 --max_abs_reward=None --nograyscaling "
    lines += "--zero_discount_on_life_loss=FALSE"
    (tmp_path / "flags").write_bytes(line_end.join(["# A comment", *lines.split()]).encode())
    expected = processors.atari(0.5, None, (64, 96), 3, 1, False, 2, False)
    assert pipeline_from(f"--flagfile={tmp_path / 'flags'}") == repr(expected)


def test_only_given_flags_override_the_recipe():
    assert pipeline_from("--recipe=pacman") == repr(recipes.get("pacman").processor())
    expected = recipes.get("sb3", max_abs_reward=1.0, resize_shape=(84, 42)).processor()
    assert pipeline_from("--recipe=sb3", "--max_abs_reward=1", "--environment_width=42") == repr(expected)


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_script_keeps_its_own_flags(when):
    own = [("integer", "num_stacked_frames", 7), ("string", "mode", "train"), ("integer", "resize_shape", 64)]
    own += [("string", "resize_method", "area"), ("string", "environment_name", "not a game")]
    flags = parsed("--mode=eval", "--resize_method=nearest", **{when: own})
    assert [flags.FLAGS[name].help for _, name, _ in own] == ["Mine."] * len(own)
    assert flags.recipe_from_flags() == recipes.get("dqn_zoo", num_stacked_frames=7, resize_method="nearest")
    for mistake in "--resize_method=sharp", "--resize_shape=42":
        with pytest.raises(ValueError, match=f"own {mistake} cannot apply.*rename"):
            pipeline_from(mistake, **{when: own})


def test_a_named_recipe_beats_a_scripts_defaults():
    own = [("integer", "environment_height", 84), ("integer", "num_stacked_frames", 7)]
    expected = recipes.get("pacman", num_stacked_frames=2).processor()
    assert pipeline_from("--recipe=pacman", "--num_stacked_frames=2", before=own) == repr(expected)


def test_a_default_that_the_script_sets_applies_even_if_it_is_the_usual_one():
    flags = parsed("--recipe=gymnasium")
    flags.FLAGS.set_default("sticky_actions", 0.0)
    assert flags.recipe_from_flags() == recipes.get("gymnasium", sticky_actions=0)


@pytest.mark.parametrize(("given", "sticky"), [([], 0.25), (["--sticky_actions=0"], 0)])
def test_a_flag_beats_an_id_which_beats_the_recipe(given, sticky):
    flags = parsed("--environment_name=ALE/Pong-v5", *given)
    env = framestep.make(flags.FLAGS.environment_name, recipe=flags.recipe_from_flags())
    assert flags.recipe_from_flags().sticky_actions == env.ale.getFloat("repeat_action_probability") == sticky


@pytest.mark.parametrize("given", ["--recipe=sb3 --max_abs_reward=none --nograyscaling", "--max_abs_reward=none"])
def test_saved_flags_give_the_same_recipe(tmp_path, given):
    flags = parsed(*given.split())
    copy.deepcopy(flags.FLAGS).append_flags_into_file(tmp_path / "saved")
    again = parsed(f"--flagfile={tmp_path / 'saved'}").recipe_from_flags()
    assert again == flags.recipe_from_flags() and "Reward" not in repr(again)


@pytest.mark.sweep
def test_run_reports_scores_speed_and_kernels():
    result = run_command("run", "--environment_name=Breakout", "--num_episodes=2", "--recipe=sb3")
    pattern = r"episode 1: score \d+ in \d+ frames\nepisode 2: .*\n(?:.*(?:engine|as written).*\n)+"
    pattern += r"\d+ steps per second .*kernels: (\w+)\n"
    assert re.fullmatch(pattern, result.stdout)[1] == processors.kernel_variant()
    assert "steps/s" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("rnu", "Did you mean 'run'"),
        ("run pong", "unexpected argument 'pong'"),
        ("run --environment_name=pnog", "Did you mean 'pong'"),
        ("run --num_episode=2", "num_episodes"),
        ("run --num_stacked_frames=0", "got 0"),
        ("run --episodic_life=maybe", "--episodic_life=maybe: write true or false"),
        ("run --environment_name=Pong-v0", "random number of frames"),
        ("run --additional_discount=nan", "got nan"),
        ("run --recipe=sb3 --environment_height=500", "bilinear"),
        ("run --flagfile=missing.flags", "missing.flags"),
        ("recipes --seed=3", "does not take --seed"),
    ],
)
def test_a_mistake_gives_one_line(arguments, words):
    assert_refused(run_command(*arguments.split()), words)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", "  \n\n\t"])
def test_flag_files_are_read_in_place_and_in_order(tmp_path, monkeypatch, encoding, line_end):
    monkeypatch.chdir(tmp_path)
    for name, lines in {"a": ["--x=1", "# No.", "--flagfile=b", "--z=é"], "b": ["// No.", "--y=2"]}.items():
        (tmp_path / name).write_bytes(line_end.join(lines).encode(encoding))
    arguments = flag_files.expanded(["run", "--flagfile", "a", "-flagfile=b", "--", "--flagfile=a"])
    assert arguments == ["run", "--x=1", "--y=2", "--z=é", "--y=2", "--", "--flagfile=a"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [("--seed=1".encode("utf-16"), "UTF-16"), ("--seed=1".encode("utf-16-le"), "UTF-16"), (b" " * (2 << 20), "1 MiB")],
    ids=["utf-16", "utf-16-le", "large"],
)
def test_a_flag_file_that_cannot_be_read_is_named_with_the_cause(tmp_path, content, cause):
    (tmp_path / "inner.flags").write_bytes(content)
    (tmp_path / "outer.flags").write_text(f"--flagfile={tmp_path / 'inner.flags'}")
    with pytest.raises(ValueError, match=f"inner.flags .*{cause}"):
        flag_files.expanded([f"--flagfile={tmp_path / 'outer.flags'}"])


@pytest.mark.parametrize(("num_files", "mentions"), [(1500, 1), (40, 2)])
def test_flag_files_that_each_name_the_next_meet_a_limit(tmp_path, num_files, mentions):
    for number in range(num_files):
        (tmp_path / f"{number}.flags").write_text(f"--flagfile={number + 1}.flags\n" * mentions)
    (tmp_path / f"{num_files}.flags").touch()
    assert_refused(run_command("run", "--flagfile=0.flags", cwd=tmp_path), "limit of 200 files", "from 0.flags")


def test_a_flag_file_that_names_itself_is_read_once(tmp_path):
    path = tmp_path / "my.flags"
    path.write_text(f"--flagfile={path}\n--seed=2")
    with pytest.warns(UserWarning, match="my.flags names itself"):
        assert flag_files.expanded([f"--flagfile={path}"]) == ["--seed=2"]


def test_flags_override_an_edited_recipe_on_a_game_that_a_function_builds(tmp_path):
    edited = recipes.get("sb3").without("SignReward")
    edited.save(tmp_path / "mine.json")
    given = "--gray_method=Emulator --observe=action,RAM --life_check=Repeat,first,noop_frame --nocap_counts_reset"
    flags = parsed(*given.split(), f"--recipe={tmp_path / 'mine.json'}", "--environment_name=games:build")
    overrides = {"observe": ("action", "ram"), "life_check": "repeat, first, noop_frame", "cap_counts_reset": False}
    expected = recipes.get("sb3", gray_method="emulator", **overrides).without("SignReward")
    assert flags.recipe_from_flags() == expected


def test_recipes_prints_what_each_recipe_gives():
    lines = [line.split("|")[1:-1] for line in run_command("recipes").stdout.splitlines() if line.startswith("|")]
    rows = {cells[0].strip(): " / ".join(map(str.strip, cells[1:])) for cells in lines[2:]}
    assert list(rows) == list(recipes.names())
    assert rows["sb3"] == "(84, 84, 4) / uint8 / sign / 0 / ends the episode / 1-30 / yes"
    assert rows["dqn_zoo"] == "(84, 84, 4) / uint8 / clipped / 0 / discount 0 / 1-30 / no"
    assert rows["acme"] == "(84, 84, 4) / float32 0 to 1 / raw / 0.25 / - / - / no"
    for name, row in rows.items():
        observation = recipes.get(name).processor()(dm_env.restart((np.zeros((210, 160, 3), np.uint8), 3))).observation
        assert row.startswith(f"{observation.shape} / {observation.dtype}")


def test_recipes_prints_only_what_differs():
    rows = [row.split() for row in run_command("recipes", "gymnasium", "envpool").stdout.replace("|", "").splitlines()]
    assert ["sticky_actions", "0.25", "0"] in rows and not any("layout" in row for row in rows)
