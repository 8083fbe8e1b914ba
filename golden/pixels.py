"""Finds the pictures in an observation of any layout."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from ..processors.synthetic import leaves

_ROW = 16


def split(observation: Any, *, color: bool = True) -> list[np.ndarray]:
    """Each picture of the observation's largest array, (height, width) or (height, width, 3), in its stack's order.

    The two neighbouring axes that hold the largest square are taken for height and width, the nearer to a square if
    several do. One of length 3 is taken for colours, unless `color` is off.
    """
    array = largest(observation)
    if array is None:
        return []
    if array.ndim == 1:  # Such as the RAM.
        array = array.reshape(-1, _ROW if array.size % _ROW == 0 else array.size)
    pairs = list(itertools.pairwise(array.shape))
    height = max(range(len(pairs)), key=lambda axis: (min(pairs[axis]), -max(pairs[axis]), axis))
    sides = [height, height + 1]
    threes = [axis for axis in range(array.ndim) if color and axis not in sides and array.shape[axis] == 3]
    inner = sides + sorted(threes, key=lambda axis: (axis != sides[1] + 1, -axis))[:1]
    array = np.moveaxis(array, inner, range(-len(inner), 0))
    return list(array.reshape(-1, *array.shape[-len(inner) :]))


def largest(observation: Any) -> np.ndarray | None:
    """Of equally large arrays it gives the last, which in a tuple of frames is the newest."""
    return max(reversed([array for _, array in leaves(observation) if is_drawable(array)]), key=np.size, default=None)


def is_drawable(array: np.ndarray) -> bool:
    return array.ndim > 0 and array.size > 0 and array.dtype.kind in "buif"


def as_bytes(picture: np.ndarray) -> np.ndarray:
    """For display. Values from 0 or -1 to 1 are scaled to 255, and others outside 0 to 255 are stretched."""
    if picture.dtype == np.uint8:
        return picture
    values = np.nan_to_num(picture.astype(np.float64), posinf=0, neginf=0)
    low, high = values.min(), values.max()
    if -1 <= low < 0 and high <= 1:
        values = (values + 1) * 127.5
    elif low < 0 or high > 255:
        values = (values - low) * 255 / (high - low or 1)
    elif high <= 1:
        values *= 255
    return values.round().astype(np.uint8)


def gap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """How far apart two pictures are at each pixel of `first`, from 0 to 255. `second` is stretched to fit."""
    rows, columns = (
        (np.arange(size) * 2 + 1) * second.shape[axis] // (size * 2) for axis, size in enumerate(first.shape[:2])
    )
    one, other = (np.atleast_3d(as_bytes(picture)).astype(np.int16) for picture in (first, second[rows][:, columns]))
    return np.abs(one - other).max(axis=-1).astype(np.uint8)


def heat(gaps: np.ndarray) -> np.ndarray:
    """Black where equal. The faintest difference must be visible, so it starts at a dark red. The largest is yellow."""
    level = gaps / max(gaps.max(), 1)
    red, green = np.interp(level, (0, 0.5), (140, 255)), np.interp(level, (0.25, 1), (0, 255))
    return np.dstack([np.where(gaps, red, 0), green, np.zeros_like(gaps)]).astype(np.uint8)
