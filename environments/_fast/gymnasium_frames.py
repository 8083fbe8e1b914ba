"""Lets the engine play a Gymnasium environment. Its wrappers see every frame, but framestep's own are spared."""

from __future__ import annotations

import functools
from typing import Any

import ale_py
import gymnasium
import numpy as np

from ...processors._fast import kernels
from ..actions import action_index
from ..adapters.atari_frames import AtariFrames
from ..adapters.from_gymnasium import FromGymnasium
from .emulator import ScreenReader

# These hand pictures on as they are, so that none need be compared with the screen. Named, as SB3 may be absent.
_WATCHERS = {
    "gymnasium.wrappers.common": ("OrderEnforcing", "PassiveEnvChecker", "RecordEpisodeStatistics", "TimeLimit"),
    "stable_baselines3.common.monitor": ("Monitor",),
    "ale_py.env": ("AtariEnv",),
}


def fastest_frames(env: gymnasium.Env) -> FromGymnasium:
    game = env.unwrapped
    if not isinstance(game, ale_py.AtariEnv):
        return FromGymnasium(env)
    usual = not game.continuous and env.action_space == game.action_space
    usual = usual and env.observation_space.shape == (*game.ale.getScreenDims(), 3)
    return (NativeAtariFrames if usual and kernels.native() else AtariFrames)(env)


class _NoHistory:
    """Such a game cannot be saved, so the buttons that the engine notes are dropped."""

    mark_interval = 1024

    def __init__(self) -> None:
        self.buttons = bytearray()

    def mark(self) -> None:
        self.buttons.clear()


class _Emulator(ScreenReader):
    def __init__(self, game: NativeAtariFrames) -> None:
        self.read_from(game.ale)
        self.read, self.player, self.history = self.player.read, game, _NoHistory()


class NativeAtariFrames(AtariFrames):
    """Offers the engine what a `GymAtari` and its native player do."""

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        self.buttons = {index: index for index in range(self.action_spec().num_values)}
        self._only_watched = _is_only_watched(env)
        self._played_ahead: Any = None  # The frame that the engine has played and left to the next `step`.

    @functools.cached_property
    def emulator(self) -> _Emulator:
        return _Emulator(self)

    @property
    def running(self) -> bool:
        return self._running

    def button_of(self, action: Any) -> int:
        return action_index(action, len(self.buttons))

    def play(self, action: int, count: int, unread: int, kept: int, lives: int) -> tuple[Any, int, float, float]:
        """As the native player's. Nor is a frame quiet if a wrapper has changed its picture, or played several."""
        read, look_up, screens = self.emulator.read, self.emulator.rgb.look_up, []
        quiet, total = 0, 0.0
        while quiet < count:
            played = (picture, reward, terminated, truncated, info), frames = super()._play(action)
            reward = float(reward)  # Only whole numbers have the same sum in any order.
            usual = frames == 1 and reward.is_integer() and info.get("lives") == lives and not (terminated or truncated)
            if usual and quiet >= unread:
                indices = read()
                if usual := self._only_watched or _same(picture, look_up(indices)):
                    screens.append(indices)
            if not usual:
                self._played_ahead = played
                break
            quiet, total, self.info, self._skip_unchecked = quiet + 1, total + reward, info, False
        return tuple(screens[-kept:]), quiet, total, reward

    def _play(self, action: Any) -> tuple[Any, int]:
        played, self._played_ahead = self._played_ahead, None
        return played or super()._play(action)

    def reset(self) -> Any:
        self._played_ahead = None  # Left over if a step was interrupted.
        return super().reset()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "emulator"}


def _is_only_watched(env: Any) -> bool:
    kind = type(env)
    known = kind.__name__ in _WATCHERS.get(kind.__module__, ()) and "step" not in vars(env)
    return known and (env is env.unwrapped or _is_only_watched(env.env))


def _same(picture: Any, screen: np.ndarray) -> bool:
    return type(picture) is np.ndarray and picture.dtype == screen.dtype and np.array_equal(picture, screen)
