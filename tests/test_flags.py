"""The flags and the `run` and `recipes` commands, in real processes, since absl's flags are global."""

import re

import pytest
from support import assert_refused, run_command, run_python

from framestep import processors, recipes
from framestep._internal import flag_files

PRINT_PIPELINE = "import sys; flags.FLAGS(sys.argv); print(flags.preprocessor_builder())"


def pipeline_from(*arguments, before="", after=""):
    code = f"from absl import flags as absl\n{before}\nfrom framestep import flags\n{after}\n{PRINT_PIPELINE}"
    result = run_python(code, *arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def test_the_defaults_give_atari():
    assert pipeline_from() == repr(processors.atari())


@pytest.mark.sample(every=2)
@pytest.mark.parametrize("line_end", ["\n", "\r\n\r\n"])
def test_every_argument_from_a_flagfile(tmp_path, line_end):
    lines = "--environment_height=64 --environment_width=96 --num_action_repeats=3 --num_pooled_frames=1 "
    lines += "--num_stacked_frames=2 --additional_discount=0.5 --max_abs_reward=None --nograyscaling "
    lines += "--zero_discount_on_life_loss=FALSE"
    (tmp_path / "flags").write_bytes(line_end.join(["# A comment", *lines.split()]).encode())
    expected = processors.atari(0.5, None, (64, 96), 3, 1, False, 2, False)
    assert pipeline_from(f"--flagfile={tmp_path / 'flags'}") == repr(expected)


@pytest.mark.sweep
def test_only_given_flags_override_the_recipe():
    assert pipeline_from("--recipe=pacman") == repr(recipes.get("pacman").processor())
    expected = recipes.get("sb3", max_abs_reward=1.0, resize_shape=(84, 42)).processor()
    assert pipeline_from("--recipe=sb3", "--max_abs_reward=1", "--environment_width=42") == repr(expected)


@pytest.mark.sample(every=2)
@pytest.mark.parametrize("when", ["before", "after"])
def test_a_script_keeps_its_own_flags(when):
    own = """
absl.DEFINE_integer("num_stacked_frames", 7, "Mine.")
absl.DEFINE_string("mode", "train", "Mine.")
absl.DEFINE_integer("resize_shape", 64, "Mine.")
absl.DEFINE_string("resize_method", "area", "Mine.")
absl.DEFINE_string("environment_name", "not a game", "Mine.")
"""
    check = "\nassert [absl.FLAGS[n].help for n in ('mode', 'environment_name')] == ['Mine.'] * 2"
    scripts = {"before": own, "after": check} if when == "before" else {"after": own + check}
    assert pipeline_from("--mode=eval", **scripts) == repr(processors.atari(num_stacked_frames=7))


def test_a_named_recipe_beats_a_scripts_defaults():
    own = "absl.DEFINE_integer('environment_height', 84, ''); absl.DEFINE_integer('num_stacked_frames', 7, '')"
    expected = recipes.get("pacman", num_stacked_frames=2).processor()
    assert pipeline_from("--recipe=pacman", "--num_stacked_frames=2", before=own) == repr(expected)


@pytest.mark.sample(every=2)
@pytest.mark.parametrize("given", ["--recipe=sb3 --max_abs_reward=none --nograyscaling", "--max_abs_reward=none"])
def test_saved_flags_give_the_same_recipe(tmp_path, given):
    code = "import copy, sys; from framestep import flags; path, = flags.FLAGS(sys.argv)[1:]\n"
    code += "copy.deepcopy(flags.FLAGS).append_flags_into_file(path); print(flags.recipe_from_flags())"
    first = run_python(code, tmp_path / "saved", *given.split())
    assert "Recipe(" in first.stdout and "reward" not in first.stdout, first.stderr
    assert run_python(code, tmp_path / "again", f"--flagfile={tmp_path / 'saved'}").stdout == first.stdout


@pytest.mark.sweep
def test_run_reports_scores_speed_and_kernels():
    result = run_command("run", "--environment_name=Breakout", "--num_episodes=2", "--recipe=sb3")
    pattern = r"episode 1: score \d+ in \d+ frames\nepisode 2: .*\n(?:.*(?:engine|as written).*\n)+"
    pattern += r"\d+ steps per second .*kernels: (\w+)\n"
    assert re.fullmatch(pattern, result.stdout)[1] == processors.kernel_variant()
    assert "steps/s" in result.stderr


@pytest.mark.sweep
def test_help_shows_our_flags_and_not_absls():
    overview, run = run_command("--help").stdout, run_command("run", "--help").stdout
    assert "evaluate" in overview and "--environment_name" in overview and "--num_episodes" in run
    assert not re.search("logtostderr|pdb|undefok", overview + run)


@pytest.mark.sample(every=7)
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("rnu", "Did you mean 'run'"),
        ("run pong", "unexpected argument 'pong'"),
        ("run --environment_name=pnog", "Did you mean 'pong'"),
        ("run --num_episode=2", "num_episodes"),
        ("run --num_stacked_frames=0", "got 0"),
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
    code = "import sys; from framestep import flags; flags.FLAGS(sys.argv); "
    code += "print(flags.FLAGS.environment_name, flags.recipe_from_flags())"
    given = "--recipe=mine.json --gray_method=Emulator --observe=action,RAM --life_check=Repeat,first,noop_frame"
    result = run_python(code, *given.split(), "--nocap_counts_reset", "--environment_name=games:build", cwd=tmp_path)
    overrides = {"observe": ("action", "ram"), "life_check": "repeat, first, noop_frame", "cap_counts_reset": False}
    expected = recipes.get("sb3", gray_method="emulator", **overrides).without("SignReward")
    assert result.stdout == f"games:build {expected}\n", result.stderr


def test_recipes_prints_only_what_differs():
    rows = [row.split() for row in run_command("recipes", "gymnasium", "envpool").stdout.replace("|", "").splitlines()]
    assert ["sticky_actions", "0.25", "0"] in rows and not any("layout" in row for row in rows)
