"""What gray and resize mean, in NumPy and Pillow. The native kernels give the same bytes.

Every product and sum is rounded on its own and in the order written: nothing goes through BLAS.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from PIL import Image

_NEGLIGIBLE_OVERLAP = 1e-3
_LINEAR_WEIGHT_ONE = 2048


def _weigh(rgb: np.ndarray, red: float, green: float, blue: float, dtype: type) -> np.ndarray:
    values: np.ndarray = rgb.astype(dtype)
    return (values[..., 0] * dtype(red) + values[..., 1] * dtype(green)) + values[..., 2] * dtype(blue)


GRAY: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "float64": lambda rgb: _weigh(rgb, 0.299, 0.587, 1 - (0.299 + 0.587), np.float64).astype(np.uint8),
    "float32": lambda rgb: _weigh(rgb, 0.299, 0.587, 0.114, np.float32),
    "fixed_point": lambda rgb: ((_weigh(rgb, 9798, 19235, 3735, np.int32) + 16384) >> 15).astype(np.uint8),
    "bt709": lambda rgb: _weigh(rgb, 0.2125, 0.7154, 0.0721, np.float64).astype(np.uint8),
    "emulator": lambda rgb: ((_weigh(rgb, 2989, 5870, 1140, np.int32) + 5000) // 10000).astype(np.uint8),
}


def gray(picture: np.ndarray, method: str) -> np.ndarray:
    if picture.shape[2:] == (3,):
        return np.ascontiguousarray(GRAY[method](picture))
    return picture.reshape(picture.shape[:2]).astype(np.float32 if method == "float32" else np.uint8, "C")


class Taps(NamedTuple):
    """For each output pixel along one axis: its first source pixel, how many follow, and their weights."""

    first: list[int]
    lengths: list[int]
    weights: list[float]  # One row for each output pixel, padded with zeros and flattened.


def padded_taps(spans: list[tuple[int, list[float]]]) -> Taps:
    lengths = [len(weights) for _, weights in spans]
    most = max(lengths)
    padded = [weight for _, weights in spans for weight in weights + [0.0] * (most - len(weights))]
    return Taps([first for first, _ in spans], lengths, padded)


def bilinear(frame: np.ndarray, height: int, width: int) -> np.ndarray:
    """Across, then down. Given both sizes at once, Pillow 13 picks the order itself, and pixels change."""
    image = Image.fromarray(frame[..., 0] if frame.shape[2:] == (1,) else frame)
    for size in (width, image.height), (width, height):
        image = image.resize(size, Image.Resampling.BILINEAR)
    return np.array(image).reshape(height, width, *frame.shape[2:])


def _opencv_scale(source: int, target: int) -> float:
    return 1 / (target / source)  # As OpenCV rounds it, which is not always source / target.


@functools.lru_cache
def area_taps(source: int, target: int) -> Taps:
    """Each source pixel weighs as much as it overlaps the output pixel."""
    scale = _opencv_scale(source, target)
    spans = []
    for pixel in range(target):
        start = pixel * scale
        end = start + scale
        size = min(scale, source - start)
        overlaps = {x: min(x + 1, end) - max(x, start) for x in range(int(start), min(math.ceil(end), source))}
        kept = [x for x, overlap in overlaps.items() if overlap > _NEGLIGIBLE_OVERLAP]
        spans.append((kept[0], [min(overlaps[x], size) / size for x in kept]))
    return padded_taps(spans)


def averages_blocks(frame: np.ndarray, height: int, width: int) -> bool:
    """Whether an area resize takes OpenCV's integer rule, for bytes and whole factors."""
    scales = _opencv_scale(frame.shape[0], height), _opencv_scale(frame.shape[1], width)
    return frame.dtype == np.uint8 and all(abs(scale - round(scale)) < np.finfo(float).eps for scale in scales)


def area(frame: np.ndarray, height: int, width: int) -> np.ndarray:
    """OpenCV's INTER_AREA, for shrinking."""
    if averages_blocks(frame, height, width):
        tall, wide = frame.shape[0] // height, frame.shape[1] // width
        sums = frame.reshape(height, tall, width, wide, *frame.shape[2:]).sum(axis=(1, 3), dtype=np.int64)
        if tall == wide == 2:
            return ((sums + 2) >> 2).astype(np.uint8)
        means = sums.astype(np.float32) * (np.float32(1) / np.float32(tall * wide))
    else:
        across = _shrink_rows(frame.swapaxes(0, 1).astype(np.float32), width)
        means = _shrink_rows(across.swapaxes(0, 1), height)
    return means if frame.dtype == np.float32 else np.rint(means).clip(0, 255).astype(np.uint8)


def _shrink_rows(rows: np.ndarray, target: int) -> np.ndarray:
    taps = area_taps(len(rows), target)
    first, lengths = np.array(taps.first), np.array(taps.lengths)
    weights = np.array(taps.weights, np.float32).reshape(target, -1, *[1] * (rows.ndim - 1))
    sums = rows[first] * weights[:, 0]
    for tap in range(1, lengths.max()):
        longer = lengths > tap
        sums[longer] += rows[first[longer] + tap] * weights[longer, tap]
    return np.ascontiguousarray(sums)


class LinearTaps(NamedTuple):
    """For each output pixel along one axis: two source pixels, and their weights in 2048ths. All are int32."""

    before: np.ndarray
    after: np.ndarray
    before_weights: np.ndarray
    after_weights: np.ndarray


@functools.lru_cache
def linear_taps(source: int, target: int, across: bool) -> LinearTaps:
    """The two pixels nearest to each output pixel's centre, at any scale."""
    centres = ((np.arange(target) + 0.5) * _opencv_scale(source, target) - 0.5).astype(np.float32)
    before = np.floor(centres)
    share = centres - before
    if across:  # Down, OpenCV keeps two weights for the one edge row, which rounds differently.
        share[(before < 0) | (before >= source - 1)] = 0
    pixels = np.clip([before, before + 1], 0, source - 1)
    weights = np.rint(np.array([1 - share, share]) * _LINEAR_WEIGHT_ONE)
    return LinearTaps(*pixels.astype(np.int32), *weights.astype(np.int32))


def linear(frame: np.ndarray, height: int, width: int) -> np.ndarray:
    """OpenCV's INTER_LINEAR for bytes: across and then down, in fixed point."""
    left, right = _weighted_rows(frame.swapaxes(0, 1), linear_taps(frame.shape[1], width, across=True))
    narrow = ((left + right) >> 4).swapaxes(0, 1)
    upper, lower = _weighted_rows(narrow, linear_taps(frame.shape[0], height, across=False))
    return (((upper >> 16) + (lower >> 16) + 2) >> 2).astype(np.uint8, "C")


def _weighted_rows(rows: np.ndarray, taps: LinearTaps) -> tuple[np.ndarray, np.ndarray]:
    one_for_each_row = (-1, *[1] * (rows.ndim - 1))
    return (
        rows[taps.before] * taps.before_weights.reshape(one_for_each_row),
        rows[taps.after] * taps.after_weights.reshape(one_for_each_row),
    )


@functools.lru_cache
def nearest_taps(source: int, target: int) -> np.ndarray:
    """The source pixel of each output pixel along one axis."""
    return np.minimum(np.floor(np.arange(target) * _opencv_scale(source, target)), source - 1).astype(np.int32)


def nearest(frame: np.ndarray, height: int, width: int) -> np.ndarray:
    """OpenCV's INTER_NEAREST."""
    return frame.take(nearest_taps(frame.shape[0], height), 0).take(nearest_taps(frame.shape[1], width), 1)
