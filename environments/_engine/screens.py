"""An emulator's screens as palette indices, which are a third of the bytes of RGB and cheap to read."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import ale_py
import numpy as np

from ...processors import picture_metadata
from ...processors._engine import kernels, proof
from ..emulator import screen


class Palette:
    """The colour, or the gray, of each index in pictures of `shape`. An entry never changes once it is filled in."""

    def __init__(self, native: Any, shape: tuple[int, ...]) -> None:
        self._native, self.shape = native, shape
        self.colors = np.zeros((256, *shape[2:]), np.uint8)

    @functools.cached_property
    def renderer(self) -> Any:
        return self._native.renderer(self.shape, self.shape, floats=False)

    def look_up(self, indices: np.ndarray) -> np.ndarray:
        return self.renderer.indices((indices,), self.colors)


class Screens:
    """Frames that never change, as indices. To a stage's definition, it is a row of ordinary arrays."""

    __slots__ = ("indices", "palette")

    def __init__(self, indices: tuple[np.ndarray, ...], palette: Palette) -> None:
        self.indices, self.palette = indices, palette

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(self.palette.look_up, self.indices)

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, part: slice) -> Screens:
        return Screens(self.indices[part], self.palette)

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (list(self),)


class ScreenReader:
    """Stands for `screen.picture(ale)`.

    Attributes:
        native: Reads the indices, or is None if the engine is off.
        rgb: The colours that have been seen so far.
        gray: ALE's gray for each of them.
        picture: Gives the current screen, or None if the definition must run. It is replaced whenever the plan is.
    """

    def __init__(self, ale: Any) -> None:
        self._ale = ale
        self.native: Any = None
        self._guard: Any = None
        self.picture: Callable[[], np.ndarray | None] = lambda: None
        if native := kernels.native():
            size, known = tuple(ale.getScreenDims()), np.zeros(256, np.uint8)
            self.rgb, self.gray = Palette(native, (*size, 3)), Palette(native, size)
            self._odd_seen: list[int] = []
            learn = functools.partial(_learn_colors, ale, self.rgb, self.gray, known, self._odd_seen)
            unpatched = super(type(ale), ale)  # The reader outlives any patch.
            self.native = native.screen_reader(unpatched, known, learn)
            self.picture = self._in_python = functools.partial(ScreenReader._picture, weakref.proxy(self))

    def _picture(self) -> np.ndarray | None:
        if not (self._guard and self._guard.holds()):
            inspection = proof.Inspection()
            parts = self._ale, type(self._ale.history), screen.picture
            self._objection = any(map(inspection.objection, parts))
            self._guard, self.picture = inspection.guard(), self._in_python
            if not self._objection:
                painter = self.native, self.rgb.renderer, self.rgb.colors, self._odd_seen, self._guard, self._in_python
                self.picture = kernels.module().painter_picture(kernels.module().Painter(*painter))
        if self._objection:
            return None
        if self._odd_seen:
            self.picture = self._in_python  # The painter would read each screen in vain.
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
    pixels = indices.ravel()
    positions = np.append(np.flatnonzero(pixels[:-1] != pixels[1:]), -1)  # One pixel of each run is enough.
    seen = pixels[positions]
    rgb.colors[seen] = ale.getScreenRGB().reshape(-1, 3)[positions]
    gray.colors[seen] = ale.getScreenGrayscale().ravel()[positions]
    odd_seen[:] = {*odd_seen, *seen[seen % 2 == 1].tolist()}
    known[seen] = 1
