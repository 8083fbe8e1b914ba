"""Helpers that several test files share."""

import contextlib
import io
import os
import subprocess
import sys
import warnings
import zlib
from unittest import mock

import dm_env
import gymnasium
import numpy as np
from absl.testing import flagsaver

from framestep import commands


def run_command(*arguments, cwd=None, env=None):
    """Runs `framestep` in this process, and leaves its flags, folder and imports as they were."""
    import framestep.flags  # noqa: F401  The shared flags are defined once, so they must outlast the saver.

    arguments, stdout, stderr = list(map(str, arguments)), io.StringIO(), io.StringIO()
    with contextlib.ExitStack() as stack:
        stack.enter_context(flagsaver.flagsaver())
        stack.enter_context(mock.patch.dict(os.environ, env or {}))
        stack.enter_context(mock.patch.object(sys, "path", list(sys.path)))
        stack.enter_context(contextlib.redirect_stdout(stdout))
        stack.enter_context(contextlib.redirect_stderr(stderr))
        stack.enter_context(warnings.catch_warnings())
        warnings.showwarning = lambda *warning: stderr.write(warnings.formatwarning(*warning[:4]))
        if cwd:
            stack.callback(_forget_modules, str(cwd), set(sys.modules))
            stack.callback(os.chdir, os.getcwd())
            os.chdir(cwd)
        status = commands.main(arguments)
    return subprocess.CompletedProcess(arguments, status, stdout.getvalue(), stderr.getvalue())


def _forget_modules(folder, known):
    for name in set(sys.modules) - known:
        if str(vars(sys.modules[name]).get("__file__")).startswith(folder):
            del sys.modules[name]


def run_process(*arguments, **options):
    """Runs `framestep` in a process of its own, for tests of which that is the point."""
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


def digest(value):
    """`value` with a short stand-in for each array, so that `==` compares whole runs."""
    if isinstance(value, np.ndarray):
        return value.shape, str(value.dtype), value.tolist() if value.dtype == object else zlib.crc32(value.tobytes())
    if isinstance(value, dict):
        return {key: digest(item) for key, item in value.items()}
    return tuple(map(digest, value)) if isinstance(value, tuple | list) else value


def play(env, num_steps, seed=0):
    """Takes random steps in a dm_env, Gymnasium or vector environment, and gives a digest of each.

    A Gymnasium environment must have been reset. It is reset again at each end, and infos are left out.
    """
    random, run = np.random.RandomState(seed), []
    for _ in range(num_steps):
        if isinstance(env, gymnasium.vector.VectorEnv):
            run.append(digest(env.step(random.randint(env.single_action_space.n, size=env.num_envs))[:4]))
        elif isinstance(env, gymnasium.Env):
            run.append(digest(env.step(random.randint(env.action_space.n))[:4]))
            if any(run[-1][2:]):
                run.append(digest(env.reset()[0]))
        else:
            run.append(digest(env.step(random.randint(env.action_spec().num_values))))
    return run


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
