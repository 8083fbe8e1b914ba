"""ALE's emulator, with cheap screens and an exact snapshot."""

from __future__ import annotations

import zlib
from typing import Any

import ale_py
import numpy as np

from ..processors import arithmetic, kernels
from ..processors.screens import Palette, Screen


class ScreenReader:
    """Reads the screen as palette indices. ale-py hides its palette, so colours are learnt as they appear."""

    def __init__(self, height: int, width: int) -> None:
        self._palette = Palette(height, width)
        self._known = np.zeros(256, np.uint8)

    def read(self, ale: ale_py.ALEInterface) -> Screen:
        indices = ale.getScreen()
        native = kernels.native()
        if not (native.all_known(indices, self._known) if native else self._known.take(indices).all()):
            self._learn(ale, indices)
        return Screen(indices, self._palette)

    def _learn(self, ale: ale_py.ALEInterface, indices: np.ndarray) -> None:
        palette = self._palette
        seen, positions = np.unique(indices, return_index=True)
        palette.table[seen] = ale.getScreenRGB().reshape(-1, 3)[positions]
        palette.gray.table[seen] = ale.getScreenGrayscale().ravel()[positions]
        palette.ambiguous = not np.array_equal(arithmetic.GRAY["emulator"](palette.table), palette.gray.table)
        self._known[seen] = 1


class Recording:
    """A game so far: the emulator's state before the game's reset, and every frame's buttons since.

    ALE's own snapshot of a running game leaves out the screen, the held action and parts of the video
    chip, so that a restored game can drift. A reset rebuilds all of those, so a replay is exact.
    """

    def __init__(self, ale: ale_py.ALEInterface) -> None:
        self._before_reset = ale.cloneState(include_rng=True)
        self.buttons = bytearray()

    def save(self, ale: ale_py.ALEInterface, started: bool) -> dict[str, Any]:
        check = _checksum(ale) if started else None
        return {"before_reset": self._before_reset.serialize(), "buttons": self.buttons, "check": check}

    @classmethod
    def replay(cls, ale: ale_py.ALEInterface, saved: dict[str, Any]) -> Recording:
        if max(saved["buttons"], default=0) >= len(ale.getLegalActionSet()):
            raise ValueError("the state holds buttons that do not exist: use it as it was saved")
        ale.restoreState(ale_py.ALEState(saved["before_reset"]))
        recording = cls(ale)
        recording.buttons += saved["buttons"]
        if saved["check"] is not None:
            ale.reset_game()
            for button in recording.buttons:
                ale.act(button)
        return recording

    @staticmethod
    def verify(ale: ale_py.ALEInterface, saved: dict[str, Any]) -> None:
        if saved["check"] is not None and saved["check"] != _checksum(ale):
            raise ValueError(
                "replaying the state did not lead to the saved screen and RAM. It was saved with another "
                "version of ale-py, or the emulator was changed directly through `ale`"
            )


def _checksum(ale: ale_py.ALEInterface) -> int:
    return zlib.crc32(ale.getScreen().tobytes() + ale.getRAM().tobytes())
