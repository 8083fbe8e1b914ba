"""The `framestep_golden` fixture: in this suite, and in a user's project."""

import json
import shlex
import subprocess
import sys

import numpy as np
import pytest
from support import run_python

from framestep import environments, processors, recipes
from framestep.golden.verifying import SHIPPED

GAMES = {
    "dqn_zoo": "frostbite",
    "gymnasium": "asterix",
    "sb3": "breakout",
    "dopamine": "pong",
    "envpool": "air_raid",
    "ale_vector": "qbert",
    "demon_attack": "demon_attack",
    "atlantis": "atlantis",
    "pacman": "ms_pacman",
    "dqn_light": "frostbite",
    "cleanrl": "qbert",
    "acme": "asterix",
    "dreamerv3": "air_raid",
    "dreamerv3_100k": "ms_pacman",
    **dict.fromkeys(["tianshou", "rllib", "bbf", "envpool_lives", "diamond", "iris"], "breakout"),
    "rainbow": "breakout",
    "spr": "breakout",
    "seed_rl": "air_raid",
}

USERS_TEST = """
from framestep import processors

def test_pipeline(framestep_golden):
    framestep_golden("golden/pong.json", processors.atari(max_abs_reward={bound}), steps=3)
"""


@pytest.fixture(autouse=True)
def never_update(request, monkeypatch):
    """The shipped files must not be recorded again to make a test pass."""
    monkeypatch.setattr(request.config.option, "framestep_update", False)


@pytest.mark.sample(every=20)
@pytest.mark.parametrize("recipe", recipes.names())
def test_each_recipe_gives_its_shipped_hashes(framestep_golden, recipe):
    framestep_golden(SHIPPED / f"{recipe}.json", game=GAMES[recipe], recipe=recipe)


@pytest.fixture
def failure(framestep_golden):
    """The message with which a change fails against the shipped dqn_zoo file."""

    def check(pipeline=None, **settings):
        with pytest.raises(pytest.fail.Exception) as failed:
            framestep_golden(SHIPPED / "dqn_zoo.json", pipeline, game=GAMES["dqn_zoo"], **settings)
        return str(failed.value)

    return check


def test_another_resize_filter_is_caught_and_placed(failure):
    message = failure(resize_method="area")
    assert "timestep 0 of the synthetic frames, in stage 6, Resize" in message
    assert "dqn_zoo with resize_method='area'" in message


def test_other_gray_weights_are_caught_and_placed(failure):
    def rec_709(timestep):
        return timestep._replace(observation=(timestep.observation @ [0.2126, 0.7152, 0.0722]).astype(np.uint8))

    atari = processors.atari()
    assert "stage 5, rec_709 (in place of Grayscale)" in failure(processors.Sequential(*atari[:4], rec_709, *atari[5:]))
    assert "stage 5, Grayscale" in failure(gray_method="fixed_point")


def test_another_clip_bound_is_caught_and_placed(failure):
    assert "timestep 2 of the synthetic frames, in stage 8, ClipReward" in failure(max_abs_reward=1.5)


class OneBitOff(environments.Wrapper):
    """Changes the 21st frame, which pooling drops: only the raw hashes can tell."""

    frames = 0

    def step(self, action):
        timestep = super().step(action)
        self.frames += 1
        timestep.observation[0][100, 80, 1] ^= self.frames == 21
        return timestep


def test_a_changed_raw_frame_is_caught_and_placed(failure, monkeypatch):
    environment = recipes.Recipe.environment
    monkeypatch.setattr(recipes.Recipe, "environment", lambda *arguments: OneBitOff(environment(*arguments)))
    assert "timestep 6 of the game, in the emulator" in failure()


def test_another_length_is_named(failure):
    assert "holds 100 steps, not 50" in failure(steps=50)


@pytest.mark.sweep
def test_a_users_project_from_a_missing_file_to_an_update(tmp_path):
    (tmp_path / "checks").mkdir()
    test, file = tmp_path / "checks" / "test_mine.py", tmp_path / "checks" / "golden" / "pong.json"

    def run(*arguments):
        command = [sys.executable, "-B", "-m", "pytest", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)

    test.write_text(USERS_TEST.format(bound=1))
    missing = run()
    advice = "pytest --framestep-update checks/test_mine.py::test_pipeline"
    assert (missing.returncode, file.exists()) == (1, False)
    assert f"To record it, run: {advice}" in missing.stdout
    assert run(*shlex.split(advice)[1:]).returncode == 0

    # A file that passes is left alone, so that an update makes no noise in a diff.
    file.write_text(dense := json.dumps(json.loads(file.read_text())))
    assert run("--framestep-update").returncode == 0
    test.write_text(USERS_TEST.format(bound=2))
    changed = run()
    assert (changed.returncode, file.read_text()) == (1, dense)
    assert "stage 8, ClipReward" in changed.stdout
    assert run("--framestep-update").returncode == 0
    assert "bound=2.0" in file.read_text()


def test_the_plugin_imports_nothing_of_weight():
    result = run_python("""
import sys, pytest
before = set(sys.modules)
import framestep.pytest_plugin
print(sorted(set(sys.modules) - before))
""")
    assert result.stdout == "['framestep', 'framestep.pytest_plugin']\n"


def test_an_update_spares_other_files_and_other_tests(framestep_golden, request, monkeypatch, tmp_path):
    monkeypatch.setattr(request.config.option, "framestep_update", True)
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(pytest.fail.Exception, match="not a golden file"):
        framestep_golden(tmp_path / "config.json")
    assert (tmp_path / "config.json").read_text() == "{}"
    framestep_golden(tmp_path / "one.json", steps=1)
    with pytest.raises(pytest.fail.Exception, match="give each its own"):
        framestep_golden(tmp_path / "one.json", steps=1, recipe="sb3")
