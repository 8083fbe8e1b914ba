"""What the commands share: help, hints and the version."""

import re

import pytest
from support import assert_refused, run_command

import framestep
from framestep import environments

COMMANDS = ["run", "games", "recipes", "show", "golden", "compare", "replay", "train", "evaluate", "report"]


def flags_in(*arguments):
    return set(re.findall(r"^  --(?:\[no\])?(\w+)", run_command(*arguments).stdout, re.MULTILINE))


def test_the_overview_shows_every_command_and_the_version_flag():
    overview = run_command("--help").stdout
    assert re.findall(r"^  (\w+) ", overview, re.MULTILINE) == COMMANDS
    assert "--version" in overview
    assert run_command("--version").stdout == f"framestep {framestep.__version__}\n"


@pytest.mark.parametrize("command", COMMANDS)
def test_help_fits_one_screen(command):
    text = run_command(command, "--help").stdout
    assert 1 < len(text.splitlines()) <= 40
    assert "repeat this option" not in text


def test_only_the_full_help_has_the_recipes_settings():
    from framestep import flags

    usual = {"num_episodes", "record", "environment_name", "seed", "recipe", "flagfile"}
    assert flags_in("run", "--help") == usual
    assert flags_in("run", "--helpfull") == usual | set(flags.RECIPE_FLAGS)


@pytest.mark.parametrize(
    ("flag", "meant"),
    [("game=breakout", "environment_name"), ("frame_skip=2", "num_action_repeats"), ("num-episodes=2", "num_episodes")],
)
def test_an_unknown_flag_gets_a_hint(flag, meant):
    assert_refused(run_command("run", f"--{flag}"), f"Did you mean --{meant}?")


def test_a_flag_of_another_command_is_refused():
    assert_refused(run_command("report", "--seed=2"), "`report` does not take --seed")


def test_the_games_are_listed():
    names = run_command("games").stdout.split()
    assert len(names) == 104 and names == list(environments.games())
