"""Neighbouring picture stages as one native pass: which stages have a kernel, and how each configures it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import dm_env
import numpy as np
from dm_env import TimeStep

from .. import arithmetic, inputs, picture_metadata
from ..handover import run_stages

_WEIGHT_ONE = 1 << 22
ALONE = -1  # The place of a stage that shares its pass with no other.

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


def _gray(stage: Any, picture: np.ndarray) -> Options:
    method = getattr(stage, "method", "emulator")
    if picture.shape[2:] == (3,):
        return {"gray": method}
    return {} if method != "float32" else None


def _linear_taps(source: int, target: int, across: bool) -> arithmetic.Taps:
    """At an edge both weights belong to one pixel. Across, the second is then 0."""
    before, after, *weights = arithmetic.linear_taps(source, target, across)
    return arithmetic.Taps(before.tolist(), (after - before + 1).tolist(), np.ravel(weights, "F").tolist())


def _nearest_taps(source: int, target: int) -> arithmetic.Taps:
    return arithmetic.Taps(arithmetic.nearest_taps(source, target).tolist(), [1] * target, [1.0] * target)


def _resize(stage: Any, picture: np.ndarray) -> Options:
    down, across = zip(picture.shape, stage.shape, strict=False)
    if stage.method == "linear":
        return {"resize": "linear", "across": _linear_taps(*across, True), "down": _linear_taps(*down, False)}
    if stage.method == "nearest":  # An area of one pixel. Floats are left alone, since a product may change a NaN.
        options = {"resize": "area", "across": _nearest_taps(*across), "down": _nearest_taps(*down)}
        return options if picture.dtype == np.uint8 else None
    taps = _bilinear_taps if stage.method == "bilinear" else arithmetic.area_taps
    blocks = stage.method == "area" and arithmetic.averages_blocks(picture, *stage.shape)
    return {"resize": "blocks" if blocks else stage.method, "across": taps(*across), "down": taps(*down)}


def _crop(stage: Any, picture: np.ndarray) -> Options:
    return {"crop": (*(stage.rows or (0, picture.shape[0])), *(stage.columns or (0, picture.shape[1])))}


def _fill(stage: Any, picture: np.ndarray) -> Options:
    return {"filled_rows": stage.rows, "fill_value": stage.value} if picture.dtype == np.uint8 else None


def _each_byte(stage: Any, picture: np.ndarray) -> Options:
    return {"values": stage(dm_env.restart(np.arange(256, dtype=np.uint8))).observation.tolist()}


def _swap(stage: Any, picture: np.ndarray) -> Options:
    return {"axes": "swapped"} if {stage.first % picture.ndim, stage.second % picture.ndim} == {0, 1} else None


# Each stage's place in the native pass, and its options for a picture that its definition accepts. Neighbours whose
# places rise share one pass, and any other order takes several.
KERNELS: dict[str, tuple[int, Callable[[Any, np.ndarray], Options]]] = {
    "MaxPool": (0, lambda _, picture: {} if picture.dtype == np.uint8 else None),
    "Recolor": (1, lambda stage, _: {"recolor": (stage.color, stage.replacement, stage.tolerance)}),
    "Grayscale": (2, _gray),
    "Resize": (3, _resize),
    "Crop": (4, _crop),
    "TruncateToBytes": (5, lambda *_: {"truncate": True}),
    "FillRows": (6, _fill),
    "ScaleToFloat": (7, _each_byte),
    "Rescale": (7, _each_byte),
    "SwapAxes": (8, _swap),
    "ChannelsFirst": (8, lambda *_: {"axes": "channels_first"}),
    "AddAxis": (9, lambda *_: {}),  # Only the result's shape changes.
    "EmulatorGrayscale": (ALONE, _gray),
}


class Pass:
    """Takes the pictures that the native operation leaves: those that are strided, of a new form, or wrong.

    Attributes:
        renderer: For the native operation, which uses it on pictures of the form last seen here.
    """

    def __init__(self, native: Any, stages: Sequence[Any]) -> None:
        self._native, self._stages = native, tuple(stages)
        self.pools = type(stages[0]).__name__ == "MaxPool"
        self.renderer: Any = None
        self._prepared: tuple[object, Any, tuple[Any, ...]] = None, None, ()

    def __call__(self, timestep: TimeStep) -> TimeStep | None:
        frames = timestep.observation if self.pools else (timestep.observation,)
        keeps_origin = not self.pools and picture_metadata.pictures_with_origin(frames)
        if isinstance(frames, tuple) and frames and all(map(_suits_kernels, frames)) and not keeps_origin:
            renderer, left_over = self._prepare(inputs.form(frames[0]))
            picture = renderer and renderer.pixels(tuple(map(np.ascontiguousarray, frames)))
            if picture is not None:
                return run_stages(left_over, timestep._replace(observation=picture))
        return run_stages(self._stages, timestep)  # The definitions raise the errors.

    def _prepare(self, form: inputs.Form) -> tuple[Any, tuple[Any, ...]]:
        """A renderer for the first stages, and the others, from the first that has no kernel for its picture."""
        if (prepared := self._prepared)[0] != form:
            options, count = _options(self._stages, *form)
            renderer = self._native.renderer(**options) if count else None
            self._prepared = prepared = form, renderer, self._stages[count:]
            self.renderer = renderer if count == len(self._stages) else None
        return prepared[1:]


class EmulatorGrayPass(Pass):
    """EmulatorGrayscale, which is a formula on each frame that has no gray of ALE's attached."""

    def __call__(self, timestep: TimeStep) -> TimeStep | None:
        if _suits_kernels(timestep.observation):
            frames = picture_metadata.frames_of(timestep.observation)
            if all(picture_metadata.origin_of(frame).gray is None for frame in frames):
                grays: list[Any] = [Pass.__call__(self, dm_env.restart(frame.copy())) for frame in frames]
                return timestep._replace(observation=picture_metadata.pool(gray.observation for gray in grays))
        return run_stages(self._stages, timestep)


def _suits_kernels(frame: Any) -> bool:
    return (
        type(frame) is np.ndarray
        and frame.dtype in (np.uint8, np.float32)
        and frame.ndim >= 2
        and frame.shape[2:] in ((), (1,), (3,))
        and 1 <= min(frame.shape[:2]) <= max(frame.shape[:2]) <= inputs.MAX_SIDE
    )


@functools.lru_cache(maxsize=64)
def _options(stages: tuple[Any, ...], shape: tuple[int, ...], dtype: np.dtype) -> tuple[Any, int]:
    """The native renderer's arguments, and how many stages they cover. The definitions check a blank picture."""
    options, picture = {"shape": shape, "floats": dtype == np.float32}, np.zeros(shape, dtype)
    for count, stage in enumerate(stages):
        name = type(stage).__name__
        result = stage(dm_env.restart((picture,) if name == "MaxPool" else picture)).observation
        if (own := KERNELS[name][1](stage, picture)) is None:
            return options, count
        options, picture = options | own | {"result_shape": result.shape}, result
    return options, len(stages)
