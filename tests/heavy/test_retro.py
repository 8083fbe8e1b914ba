"""The Street Fighter wrapper on the real emulator, with Airstriker, which comes with stable-retro."""

import contextlib
import pathlib
import runpy
import sys

import gymnasium
import numpy as np
import pytest
import stable_retro

from framestep.environments import StreetFighterCustomWrapper

pytestmark = pytest.mark.heavy

EXAMPLE = str(pathlib.Path(__file__).parents[2] / "examples" / "street_fighter.py")


class WithHealth(gymnasium.Wrapper):
    """The enemy loses a point on every frame, and is knocked out on frame 177."""

    def reset(self, *, seed=None, options=None):
        self.frame = 0
        return super().reset(seed=seed, options=options)

    def step(self, action):
        self.frame += 1
        *results, info = super().step(action)
        return *results, {**info, "health": 176, "enemy_health": 176 - self.frame}


def airstriker():
    return stable_retro.RetroEnv("Airstriker-Genesis-v0", render_mode="rgb_array")


def wrapped():
    return StreetFighterCustomWrapper(WithHealth(airstriker()), reset_round=True)


def test_pictures_are_those_of_the_bare_emulator():
    actions = np.random.RandomState(0).randint(2, size=(30, 12), dtype=np.int8)
    with airstriker() as bare:
        frames = [bare.reset()[0], *(bare.step(action)[0] for action in actions.repeat(6, axis=0))]
    with wrapped() as env:
        assert env.observation_space.shape == (112, 160, 3)
        first, _ = env.reset()
        observations, rewards, terminations, _, _ = zip(*map(env.step, actions), strict=True)

    for step, observation in enumerate([first, *observations]):
        red, green, blue = (frames[max(6 * step - age, 0)][::2, ::2] for age in (6, 3, 0))
        expected = np.dstack([red[..., 0], green[..., 1], blue[..., 2]])
        np.testing.assert_array_equal(observation, expected, strict=True)
    assert not np.array_equal(observations[-1], frames[-1][::2, ::2]), "nothing moved"
    assert rewards == pytest.approx([0.018] * 29 + [0.528])
    assert terminations == (False,) * 29 + (True,)


def test_a_second_emulator_in_one_process_is_refused_until_the_first_is_closed():
    with wrapped() as env:
        first, _ = env.reset()
        with pytest.raises(RuntimeError, match=r"per process.*close"):
            wrapped()
        assert env.step(np.zeros(12, np.int8))[1] == pytest.approx(0.018)
    with wrapped() as reopened:
        np.testing.assert_array_equal(reopened.reset()[0], first)


def test_worker_processes_run_one_emulator_each():
    with contextlib.closing(gymnasium.vector.AsyncVectorEnv([wrapped] * 2, context="spawn")) as envs:
        envs.reset()
        observations, rewards, *_ = envs.step(np.zeros((2, 12), np.int8))
    with wrapped() as env:
        env.reset()
        np.testing.assert_array_equal(observations, [env.step(np.zeros(12, np.int8))[0]] * 2)
    assert rewards == pytest.approx([0.018] * 2)


def test_the_example_says_how_to_import_a_missing_rom(monkeypatch):
    with contextlib.suppress(FileNotFoundError):
        stable_retro.data.get_romfile_path(runpy.run_path(EXAMPLE)["GAME"])
        pytest.skip("this machine has the ROM")
    monkeypatch.setattr(sys, "argv", [EXAMPLE])
    with pytest.raises(SystemExit, match=r"python -m stable_retro\.import"):
        runpy.run_path(EXAMPLE, run_name="__main__")


def test_the_example_plays_a_round_of_a_stand_in(monkeypatch, capsys):
    monkeypatch.setattr(stable_retro, "make", lambda game, render_mode: WithHealth(airstriker()))
    monkeypatch.setattr(sys, "argv", [EXAMPLE])
    runpy.run_path(EXAMPLE, run_name="__main__")
    assert capsys.readouterr().out == "30 steps, return 1.050, health 176 against -4\n"
