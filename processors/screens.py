"""Frames as palette indices: a third of the bytes, and free to read from an emulator.

A `Screen` travels only between framestep's own environments and stages. `with_pixels` turns it into an
ordinary array before any other code sees it.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ._fast import kernels
from .stage import Fields

# Which frames of a run are needed, besides its last: (unread, kept). Not the first `unread`, and only the last `kept`.
Wanted = tuple[int, int]


class Palette:
    """The colour of each index. Entries are filled in as they are learnt, and never change after that."""

    def __init__(self, height: int, width: int, gray: bool = False) -> None:
        self.shape = (height, width) if gray else (height, width, 3)
        self.table = np.zeros((256, *self.shape[2:]), np.uint8)
        self.known = np.zeros(256, np.uint8)
        self.gray = self if gray else Palette(height, width, gray=True)
        # Set once an index is seen whose gray does not follow from its colour.
        self.ambiguous = False

    @functools.cached_property
    def _renderer(self) -> Any:
        return kernels.native() and kernels.native().renderer(self.shape, floats=False)

    def look_up(self, screen: Screen) -> np.ndarray:
        if self._renderer:
            return self._renderer.indices(screen.frames[-1:], self.table)
        return self.table.take(screen.frames[-1], axis=0)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_renderer"}


class Screen:
    """The newest of `frames`, a run of consecutive index arrays that are never modified. Unwanted ones are None.

    Only `ActionRepeat`, and the stages that `joining.leading_repeat` allows before it, get runs longer than one.
    """

    __slots__ = ("frames", "palette")
    dtype = np.dtype(np.uint8)

    def __init__(self, frames: tuple[Any, ...], palette: Palette) -> None:
        self.frames = frames
        self.palette = palette

    @property
    def shape(self) -> tuple[int, ...]:
        return self.palette.shape

    def copy(self) -> Screen:
        return self

    def pixels(self) -> np.ndarray:
        pixels = self.palette.look_up(self)
        return _remembering(pixels, (self,)) if self.palette.ambiguous else pixels


class _Owner(np.ndarray):
    """The `base` of an ordinary array, which remembers where its pixels came from without changing its type."""

    sources: tuple[Any, ...]


def _remembering(pixels: np.ndarray, sources: tuple[Any, ...]) -> np.ndarray:
    owner = _Owner(pixels.shape, pixels.dtype)
    owner[...], owner.sources = pixels, sources
    return np.asarray(owner)


def _maximum(sources: Iterable[Any]) -> np.ndarray:
    return functools.reduce(np.maximum, [s.palette.look_up(s) if type(s) is Screen else s for s in sources])


def pooled(sources: Sequence[Any]) -> np.ndarray:
    """The maximum of screens and arrays that are never modified. ALE's gray comes before pooling, so it keeps them."""
    return _remembering(_maximum(sources), tuple(sources)) if len(sources) > 1 else pixels_of(sources[0])


def sources_of(frame: Any) -> tuple[Any, ...]:
    """What `frame` was made from, if its gray depends on that and it is still unchanged."""
    owner = getattr(frame, "base", None)
    return owner.sources if type(owner) is _Owner and np.array_equal(frame, _maximum(owner.sources)) else ()


def single_frames(pictures: Iterable[Any]) -> list[Any]:
    """`pictures`, with each run of screens taken apart."""
    singles = []
    for picture in pictures:
        if type(picture) is Screen:
            singles += [Screen((frame,), picture.palette) for frame in picture.frames]
        else:
            singles.append(picture)
    return singles


def pixels_of(observation: Any) -> Any:
    """`observation` with a screen, or the screens in a tuple, as arrays."""
    if type(observation) is Screen:
        return observation.pixels()
    if type(observation) is tuple:
        return tuple([item.pixels() if type(item) is Screen else item for item in observation])
    return observation


def with_pixels(fields: Fields) -> Fields:
    step_type, reward, discount, observation = fields
    return step_type, reward, discount, pixels_of(observation)
