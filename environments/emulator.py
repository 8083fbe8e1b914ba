"""ALE's emulator, with cheap screens and an exact snapshot."""

from __future__ import annotations

import functools
import zlib
from collections.abc import Callable
from typing import Any

import ale_py
import numpy as np

from ..processors import arithmetic
from ..processors._fast import kernels
from ..processors.screens import Palette, Wanted

Player = Callable[[int, int, Wanted, int], tuple[tuple[Any, ...], float, bool]]


def learn_colors(ale: ale_py.ALEInterface, palette: Palette, indices: np.ndarray) -> None:
    """Adds the colours of the current screen, `indices`. ale-py does not expose its palette."""
    if palette.known.take(indices).all():
        return
    seen, positions = np.unique(indices, return_index=True)
    palette.table[seen] = ale.getScreenRGB().reshape(-1, 3)[positions]
    palette.gray.table[seen] = ale.getScreenGrayscale().ravel()[positions]
    palette.ambiguous = not np.array_equal(arithmetic.GRAY["emulator"](palette.table), palette.gray.table)
    palette.known[seen] = 1


def play_frames(
    ale: ale_py.ALEInterface, palette: Palette, button: int, count: int, wanted: Wanted, lives: int
) -> tuple[tuple[Any, ...], float, bool]:
    """Plays `count` frames, but stops once the game is over or its lives are no longer `lives`.

    Returns the frames' indices, their summed reward, and whether one of those two things happened. Frames that
    are not wanted are None.
    """
    unread, kept = wanted
    frames: list[Any] = []
    reward, eventful = 0.0, False
    while len(frames) < count and not eventful:
        reward += ale.act(button)
        eventful = ale.lives() != lives or ale.game_over()
        if len(frames) >= kept:
            frames[-kept] = None
        if len(frames) >= unread or len(frames) + 1 == count or eventful:
            frames.append(ale.getScreen())
            learn_colors(ale, palette, frames[-1])
        else:
            frames.append(None)
    return tuple(frames), reward, eventful


def player(ale: ale_py.ALEInterface, palette: Palette) -> Player:
    """`play_frames` for this game, natively where possible."""
    if kernels.native():
        return kernels.native().player(ale, palette.known, functools.partial(learn_colors, ale, palette)).play
    return functools.partial(play_frames, ale, palette)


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
        if max(saved["buttons"], default=0) > ale_py.Action.DOWNLEFTFIRE.value:
            raise ValueError("the state holds buttons that do not exist: use it as it was saved")
        try:
            ale.restoreState(ale_py.ALEState(saved["before_reset"]))
        except (SystemError, RuntimeError) as error:
            raise ValueError("the emulator cannot read this state: it is damaged, or from another ale-py") from error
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
