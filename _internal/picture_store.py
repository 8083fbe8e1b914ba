"""Pictures kept without loss in a small part of the memory that an array would take."""

from __future__ import annotations

import functools
import math
import threading
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import imports

# Neighbours in time are nearly equal, so they are packed together. A longer block is smaller, and slower to read.
BLOCK = 8
_LEVEL = 3


class PictureStore:
    """A growing array of pictures, packed `block` at a time. It can be pickled, and read from several threads.

    Writing is quickest in order, since only the block that was written last is kept unpacked.
    """

    def __init__(self, shape: Iterable[int], dtype: DTypeLike, block: int = BLOCK) -> None:
        _codecs(threading.get_ident())  # A missing extra should fail now, and not at the first full block.
        self.shape, self.dtype = tuple(shape), np.dtype(dtype)
        self._block, self._picture_bytes = block, math.prod(self.shape) * self.dtype.itemsize
        self._length = 0
        self._blocks: list[bytes] = []
        self._open: dict[int, bytearray] = {}  # At most one block, which is newer than its entry in `_blocks`.

    def __len__(self) -> int:
        return self._length

    @property
    def nbytes(self) -> int:
        return sum(map(len, self._blocks)) + sum(map(len, self._open.values()))

    def append(self, picture: np.ndarray) -> None:
        self[self._length] = picture

    def __setitem__(self, index: int, picture: np.ndarray) -> None:
        """Replaces a picture, or adds one at `len(self)`."""
        if not 0 <= index <= self._length:
            raise IndexError(f"cannot write picture {index} of a store of {self._length}")
        if picture.shape != self.shape or picture.dtype != self.dtype:
            raise ValueError(f"expected a {self.dtype} picture of {self.shape}, got {picture.dtype} of {picture.shape}")
        number, place = divmod(index, self._block)
        if number not in self._open:
            self.pack()
            if number == len(self._blocks):
                self._blocks.append(b"")
                self._open[number] = bytearray(self._block * self._picture_bytes)
            else:
                self._open[number] = bytearray(self._unpack(number))
        self._open[number][place * self._picture_bytes : (place + 1) * self._picture_bytes] = picture.tobytes()
        self._length = max(self._length, index + 1)

    def __getitem__(self, indices: ArrayLike) -> np.ndarray:
        """A new array of the pictures at an index, a range or an array of indices. Each block is unpacked once."""
        indices = np.asarray(indices)
        size = self._picture_bytes
        wanted: dict[int, list[tuple[int, int]]] = {}  # For each block, where its pictures go to and come from.
        for row, index in enumerate(indices.ravel().tolist()):
            if not 0 <= index < self._length:
                raise IndexError(f"there is no picture {index} in a store of {self._length}")
            wanted.setdefault(index // self._block, []).append((row * size, index % self._block * size))
        # A memoryview copies a picture in less time than NumPy needs to index it.
        pictures = np.empty(indices.size * size, np.uint8).data
        for number, places in wanted.items():
            block = memoryview(self._open.get(number) or self._unpack(number))
            for target, source in places:
                pictures[target : target + size] = block[source : source + size]
        return np.ndarray(indices.shape + self.shape, self.dtype, pictures)

    def pack(self) -> None:
        """Packs the block that was written last, too. Call it on a store that is complete."""
        compressor, _ = _codecs(threading.get_ident())
        for number, pictures in self._open.items():
            # The result holds on to a buffer as large as the input, so only a copy of it is small.
            self._blocks[number] = bytes(memoryview(compressor.compress(pictures)))
        self._open = {}

    def get_blocks(self) -> list[bytes]:
        self.pack()
        return list(self._blocks)

    def set_blocks(self, blocks: list[bytes], length: int) -> None:
        """Takes what `get_blocks` gave in a store of `length` pictures of the same shape and dtype."""
        zstandard = imports.require("zstandard", extra="compress")
        size = self._block * self._picture_bytes
        try:
            fits = all(zstandard.frame_content_size(block) == size for block in blocks)
        except zstandard.ZstdError:
            fits = False
        if not fits or len(blocks) != math.ceil(length / self._block):
            raise ValueError(f"the packed pictures are damaged, or are not {length:,} of {self.dtype} {self.shape}")
        self._blocks, self._length, self._open = blocks, length, {}

    def _unpack(self, number: int) -> bytes:
        _, decompressor = _codecs(threading.get_ident())
        return decompressor.decompress(self._blocks[number])


@functools.lru_cache(maxsize=16)
def _codecs(_thread: int) -> tuple[Any, Any]:
    """Making them takes a third as long as unpacking a block, and two threads must not share them."""
    zstandard = imports.require("zstandard", extra="compress")
    return zstandard.ZstdCompressor(_LEVEL), zstandard.ZstdDecompressor()
