"""One array from each timestep of a game, kept small."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from .._internal.picture_store import PictureStore

_MAX_PLAIN_BYTES = 256  # Unpacking is not worth it for a number or the RAM.
_BLOCK_BYTES = 60_000  # A window unpacks whole blocks, so large pictures get short ones.
_MAX_STACK = 32
_COLORS = 3


class Column:
    """Takes arrays like `example`, and after `pack` gives back runs of them.

    Neighbouring stacks share most of their pictures, so each of those is stored once. Whether an array is a stack is
    guessed from its shape. A wrong guess costs only time.
    """

    def __init__(self, example: ArrayLike) -> None:
        example = np.asarray(example)
        self.shape, self.dtype = example.shape, example.dtype
        ends = (0, -1) if example.ndim >= 3 else ()
        self._axis = next((e for e in ends if 1 < self.shape[e] <= _MAX_STACK and self.shape[e] != _COLORS), None)
        self._pictures: PictureStore | None = None
        if example.nbytes > _MAX_PLAIN_BYTES:
            picture = self._split(example)[0]
            self._pictures = PictureStore(picture.shape, self.dtype, max(_BLOCK_BYTES // picture.nbytes, 1))
        self._rows: list[ArrayLike] = []  # Each is an array itself, or the indices of its pictures.
        self._latest: dict[bytes, int] = {}

    def _split(self, array: np.ndarray) -> np.ndarray:
        return array[None] if self._axis is None else np.moveaxis(array, self._axis, 0)

    def append(self, value: ArrayLike) -> None:
        array = np.asarray(value)
        if (array.shape, array.dtype) != (self.shape, self.dtype):
            raise ValueError(f"the pipeline gave {self.dtype} of {self.shape}, and then {array.dtype} of {array.shape}")
        if self._pictures is None:
            return self._rows.append(array.copy())
        pictures = np.ascontiguousarray(self._split(array))
        contents = [picture.tobytes() for picture in pictures]
        for picture, content in zip(pictures, contents, strict=True):
            if content not in self._latest:
                self._latest[content] = len(self._pictures)
                self._pictures.append(picture)
        self._rows.append([self._latest[content] for content in contents])
        self._latest = {content: self._latest[content] for content in contents}

    def pack(self) -> None:
        self._table = np.array(self._rows, self.dtype if self._pictures is None else np.int32)
        self._rows, self._latest = [], {}
        if self._pictures is not None:
            self._pictures.pack()

    def read(self, start: int, stop: int) -> np.ndarray:
        rows = self._table[start:stop]
        if self._pictures is None:
            return rows.copy()
        if self._axis is None:
            return self._pictures[rows[:, 0]]
        if self._axis == 0:
            return self._pictures[rows]
        indices = list(set(rows.ravel().tolist()))
        pictures = dict(zip(indices, self._pictures[indices], strict=True))
        stacks = np.empty((len(rows), *self.shape), self.dtype)
        for stack, row in zip(stacks, rows.tolist(), strict=True):
            for place, index in enumerate(row):
                stack[..., place] = pictures[index]
        return stacks
