"""Helpers that several test files share."""

import subprocess
import sys

import dm_env
import gymnasium
import numpy as np


def run_command(*arguments, **options):
    command = [sys.executable, "-m", "framestep", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def run_python(code, *arguments, **options):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def assert_refused(result, *words):
    """A failed command that printed one line, with these words in it."""
    assert result.returncode != 0
    assert len(result.stderr.strip().splitlines()) == 1, result.stderr
    for word in words:
        assert word in result.stderr


def assert_same_timestep(actual, expected):
    assert (actual is None) == (expected is None)
    if expected is not None:
        assert type(actual) is dm_env.TimeStep
        assert actual[:3] == expected[:3]
        pairs = zip(*(t.observation for t in (actual, expected)), strict=True)
        for got, wanted in pairs if isinstance(expected.observation, tuple) else [(actual[3], expected[3])]:
            np.testing.assert_array_equal(got, wanted, strict=True)


def random_actions(environment, count, seed=0):
    return np.random.RandomState(seed).randint(environment.action_spec().num_values, size=count).tolist()


class ScriptedGame(gymnasium.Env):
    """Every pixel shows the frame's number, plus 100 from the second game on. It reuses one array."""

    observation_space = gymnasium.spaces.Box(0, 255, (210, 160, 3), np.uint8)
    action_space = gymnasium.spaces.Discrete(3)

    def __init__(self, length=99, truncates=False, lives=lambda frame: 3, reward=lambda frame: 1.0):
        self.length, self.truncates, self.lives_at, self.reward_at = length, truncates, lives, reward
        self.games = self.frame = 0
        self.actions = []
        self.screen = np.zeros(self.observation_space.shape, np.uint8)

    def get_action_meanings(self):
        return ["NOOP", "FIRE", "RIGHT"]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.games, self.frame = self.games + 1, 0
        return self._draw(), {"lives": self.lives_at(0)}

    def step(self, action):
        self.actions.append(action)
        self.frame += 1
        ended, info = self.frame >= self.length, {"lives": self.lives_at(self.frame)}
        return (
            self._draw(),
            self.reward_at(self.frame),
            ended and not self.truncates,
            ended and self.truncates,
            info,
        )

    def _draw(self):
        self.screen[:] = (self.frame + 100 * (self.games > 1)) % 256
        return self.screen
