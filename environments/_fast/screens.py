"""Reads an emulator's screen as palette indices, in place of RGB."""

from __future__ import annotations

import functools
from typing import Any

import ale_py
import numpy as np

from ...processors import picture_metadata
from ...processors._fast import kernels
from ...processors._fast.screens import Palette


class ScreenReader:
    def __init__(self, ale: Any, definition: Any) -> None:
        self.picture = functools.partial(definition, ale)
        if kernels.native():
            size = tuple(ale.getScreenDims())
            self.rgb, self.gray, known = Palette((*size, 3)), Palette(size), np.zeros(256, np.uint8)
            self._odd_seen: list[int] = []
            learn = functools.partial(_learn_colors, ale, self.rgb, self.gray, known, self._odd_seen)
            self.player = kernels.native().player(ale, known, learn)
            self.picture = lambda: self.look_up(self.player.read())

    def look_up(self, indices: np.ndarray) -> np.ndarray:
        rgb = self.rgb.look_up(indices)
        if self._odd_seen and (indices & 1).any():
            return picture_metadata.with_origin(rgb, picture_metadata.Origin(gray=self.gray.look_up(indices)))
        return rgb


def _learn_colors(
    ale: ale_py.ALEInterface, rgb: Palette, gray: Palette, known: np.ndarray, odd_seen: list[int], indices: np.ndarray
) -> None:
    """Adds the colours of the current screen, `indices`, since ale-py does not expose its palette."""
    seen, positions = np.unique(indices, return_index=True)
    rgb.colors[seen] = ale.getScreenRGB().reshape(-1, 3)[positions]
    gray.colors[seen] = ale.getScreenGrayscale().ravel()[positions]
    odd_seen.extend(index for index in seen.tolist() if index % 2)
    known[seen] = 1
