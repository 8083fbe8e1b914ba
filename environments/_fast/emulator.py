"""An emulator that reads palette indices in place of RGB, and can play several frames in one native call."""

from __future__ import annotations

import functools
from typing import Any

import ale_py
import numpy as np

from ...processors import picture_metadata
from ...processors._fast import kernels
from ...processors._fast.screens import Palette
from ..emulator import Emulator, RecordedALE


def fastest_emulator(game: str, seed: int | None, **settings: Any) -> Emulator:
    return (NativeEmulator if kernels.native() else Emulator)(game, seed, **settings)


class ScreenReader:
    """A native `player` that reads an emulator's screen as indices, and the palettes that it has seen so far."""

    player: Any

    def read_from(self, ale: Any) -> None:
        size = tuple(ale.getScreenDims())
        self.rgb, self.gray, known = Palette((*size, 3)), Palette(size), np.zeros(256, np.uint8)
        self._odd_seen: list[int] = []
        learn = functools.partial(_learn_colors, ale, self.rgb, self.gray, known, self._odd_seen)
        self.player = kernels.native().player(ale, known, learn)

    def look_up(self, indices: np.ndarray) -> np.ndarray:
        rgb = self.rgb.look_up(indices)
        if self._odd_seen and (indices & 1).any():
            return picture_metadata.with_origin(rgb, picture_metadata.Origin(gray=self.gray.look_up(indices)))
        return rgb


class NativeEmulator(Emulator, ScreenReader):
    def __init__(self, game: str, seed: int | None, **settings: Any) -> None:
        super().__init__(game, seed, **settings)
        self.read_from(super(RecordedALE, self.ale))  # The engine records.
        # If the engine has played the next frame already, this is its reward, which the next `play` returns.
        self.played_ahead: float | None = None

    def play(self, button: int) -> float:
        if self.played_ahead is None:
            return float(self.history.play(button))
        reward, self.played_ahead = self.played_ahead, None
        return reward

    def reset(self) -> None:
        super().reset()
        self.played_ahead = None  # Left over if a step was interrupted.

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        self.played_ahead = None

    def picture(self) -> np.ndarray:
        indices = self.player.read()
        return self.look_up(indices) if self._odd_seen else self.rgb.renderer.indices((indices,), self.rgb.colors)


def _learn_colors(
    ale: ale_py.ALEInterface, rgb: Palette, gray: Palette, known: np.ndarray, odd_seen: list[int], indices: np.ndarray
) -> None:
    """Adds the colours of the current screen, `indices`, since ale-py does not expose its palette."""
    seen, positions = np.unique(indices, return_index=True)
    rgb.colors[seen] = ale.getScreenRGB().reshape(-1, 3)[positions]
    gray.colors[seen] = ale.getScreenGrayscale().ravel()[positions]
    odd_seen.extend(index for index in seen.tolist() if index % 2)
    known[seen] = 1
