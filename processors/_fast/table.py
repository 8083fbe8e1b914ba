"""The one table of picture stages that have a native kernel, and how each configures it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import dm_env
import numpy as np

from .. import arithmetic
from ..arrays import ChannelsFirst, Crop, FillRows, Rescale, ScaleToFloat, SwapAxes, TruncateToBytes
from ..pictures import Grayscale, MaxPool, Recolor, Resize

_WEIGHT_ONE = 1 << 22

# Arguments of the native renderer, or None where it cannot do this stage on this picture.
Options = dict[str, Any] | None


def _bilinear_taps(source: int, target: int) -> arithmetic.Taps:
    """Pillow's filter: a triangle widened by the scale, in 22-bit fixed point."""
    scale = source / target
    reach = max(scale, 1.0)
    spans = []
    for pixel in range(target):
        centre = (pixel + 0.5) * scale
        covered = range(max(int(centre - reach + 0.5), 0), min(int(centre + reach + 0.5), source))
        heights = [max(1 - abs((x - centre + 0.5) * (1 / reach)), 0.0) for x in covered]
        total = 0.0
        for height in heights:  # Not sum(), which rounds differently from Python 3.12 on.
            total += height
        spans.append((covered.start, [float(int(0.5 + height / total * _WEIGHT_ONE)) for height in heights]))
    return arithmetic.padded_taps(spans)


def _gray(stage: Grayscale, picture: np.ndarray) -> Options:
    if picture.shape[2:] == (3,):
        return {"gray": stage.method}
    return {} if picture.ndim == 2 and stage.method != "float32" else None


def _resize(stage: Resize, picture: np.ndarray) -> Options:
    height, width = stage.shape
    taps = _bilinear_taps if stage.method == "bilinear" else arithmetic.area_taps
    blocks = stage.method == "area" and arithmetic.averages_blocks(picture, height, width)
    method = "blocks" if blocks else stage.method
    return {"resize": method, "across": taps(picture.shape[1], width), "down": taps(picture.shape[0], height)}


def _crop(stage: Crop, picture: np.ndarray) -> Options:
    return {"crop": (*(stage.rows or (0, picture.shape[0])), *(stage.columns or (0, picture.shape[1])))}


def _fill(stage: FillRows, picture: np.ndarray) -> Options:
    return {"filled_rows": stage.rows, "fill_value": stage.value} if picture.dtype == np.uint8 else None


def _each_byte(stage: Any, picture: np.ndarray) -> Options:
    return {"values": stage(dm_env.restart(np.arange(256, dtype=np.uint8))).observation.tolist()}


def _swap(stage: SwapAxes, picture: np.ndarray) -> Options:
    return {"axes": "swapped"} if {stage.first % picture.ndim, stage.second % picture.ndim} == {0, 1} else None


# Each stage's place in the native pass, and its options for a picture that its definition accepts. Neighbours whose
# places rise share one pass, and any other order takes several.
KERNELS: dict[type, tuple[int, Callable[[Any, np.ndarray], Options]]] = {
    MaxPool: (0, lambda _, picture: {} if picture.dtype == np.uint8 else None),
    Recolor: (1, lambda stage, _: {"recolor": (stage.color, stage.replacement, stage.tolerance)}),
    Grayscale: (2, _gray),
    Resize: (3, _resize),
    Crop: (4, _crop),
    TruncateToBytes: (5, lambda *_: {"truncate": True}),
    FillRows: (6, _fill),
    ScaleToFloat: (7, _each_byte),
    Rescale: (7, _each_byte),
    SwapAxes: (8, _swap),
    ChannelsFirst: (8, lambda *_: {"axes": "channels_first"}),
}
