"""Frames as palette indices, which are a third of the bytes and cheap to read from an emulator."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np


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
