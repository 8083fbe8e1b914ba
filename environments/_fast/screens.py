"""Reads an emulator's screen as palette indices, and looks up only the colours that have changed."""

from __future__ import annotations

import functools
from typing import Any

import ale_py
import numpy as np

from ...processors import picture_metadata
from ...processors._fast import kernels, proof
from ...processors._fast.screens import Palette
from .. import screen


class ScreenReader:
    """Stands for `screen.picture(ale)`.

    Attributes:
        native: Reads the indices, or is None if the engine is off.
        rgb: The colours that have been seen so far.
        gray: ALE's gray for each of them.
    """

    def __init__(self, ale: Any) -> None:
        self._ale, self.native = ale, None
        if native := kernels.native():
            size, known = tuple(ale.getScreenDims()), np.zeros(256, np.uint8)
            self.rgb, self.gray = Palette(native, (*size, 3)), Palette(native, size)
            self._odd_seen: list[int] = []
            learn = functools.partial(_learn_colors, ale, self.rgb, self.gray, known, self._odd_seen)
            self.native = native.screen_reader(ale, known, learn)
            self._inspect()

    def _inspect(self) -> None:
        inspection = proof.Inspection()
        self._objection = inspection.objection(self._ale) or proof.objection(screen.picture)
        self._guard = inspection.guard()

    def picture(self) -> np.ndarray | None:
        """None if the definition must run."""
        if self.native and not self._guard.holds():
            self._inspect()
        if not self.native or self._objection:
            return None
        return self.look_up(self.native.read())

    def look_up(self, indices: np.ndarray) -> np.ndarray:
        rgb = self.rgb.renderer.indices((indices,), self.rgb.colors)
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
