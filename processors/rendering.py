"""Runs neighbouring picture stages as one native pass, or by their NumPy definitions."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from ._fast import kernels
from .screens import Screen, pixels_of, single_frames
from .stage import Fields, Stage, stage_name

MAX_SIDE = 8192


class PictureStage(Stage):
    """A stage that makes one new array of its input, and may have a native kernel."""

    _takes_screens = True
    # Its place in the native pass. Neighbours whose places rise are joined. Stages without a kernel come last.
    _place: ClassVar[int] = 8
    _pools: ClassVar[bool] = False

    def _define(self, observation: Any) -> np.ndarray:
        """The stage's meaning. It checks its input."""
        raise NotImplementedError

    def _native_options(self, observation: Any) -> dict[str, Any] | None:
        """The native renderer's arguments for input that `_define` accepts, or None if it has no kernel."""
        return None

    @functools.cached_property
    def _alone(self) -> Renderer:
        return Renderer([self])

    def _apply(self, fields: Fields) -> Fields:
        return self._alone.apply(fields)

    def _picture(self, observation: Any, *dtypes: type) -> np.ndarray:
        frame = self._array(observation)
        if frame.ndim < 2 or frame.shape[2:] not in ((), (1,), (3,)) or frame.dtype not in dtypes:
            raise ValueError(
                f"{stage_name(self)} needs a {' or '.join(dtype.__name__ for dtype in dtypes)} picture of shape "
                f"(height, width), (height, width, 1) or (height, width, 3), got {frame.dtype} {frame.shape}"
            )
        if not _is_picture(frame):
            raise ValueError(f"a picture's sides must be from 1 to {MAX_SIDE} pixels, got shape {frame.shape}")
        return frame


def _is_picture(frame: np.ndarray) -> bool:
    sides_fit = frame.ndim >= 2 and all(1 <= side <= MAX_SIDE for side in frame.shape[:2])
    return sides_fit and frame.shape[2:] in ((), (1,), (3,))


class Renderer:
    """The picture stages in `stages`, one after the other. It holds a cache, and no state."""

    def __init__(self, stages: Sequence[PictureStage]) -> None:
        self._stages = tuple(stages)
        self._pools = stages[0]._pools
        self._native: Any = None
        self._form: object = None
        self._after_native: tuple[PictureStage, ...] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return Renderer, (self._stages,)

    def apply(self, fields: Fields) -> Fields:
        step_type, reward, discount, observation = fields
        picture = None
        if self._native is not None:
            if type(observation) is Screen:
                picture = self._native.indices(observation.frames, observation.palette.table)
            elif not self._pools:
                picture = self._native.pixels((observation,))
            elif type(observation) is tuple:
                picture = self._native.pixels(observation)
        if picture is None:
            picture = self._render_unusual(observation)
        elif self._after_native:
            picture = _define(self._after_native, picture)
        return step_type, reward, discount, picture

    def _render_unusual(self, observation: Any) -> np.ndarray:
        """Input that is strided, of a new shape or wrong, and all input without native kernels."""
        if self._pools and type(observation) is Screen:
            observation = tuple(single_frames([observation]))
        observation = pixels_of(observation)
        frames = observation if self._pools else (observation,)
        if kernels.native() and isinstance(frames, tuple) and frames and all(map(_suits_kernels, frames)):
            form = frames[0].shape, frames[0].dtype
            if form != self._form:
                options, count = _native_options(self._stages, *form)
                self._native = kernels.native().renderer(**options) if count else None
                self._form, self._after_native = form, self._stages[count:]
            picture = self._native and self._native.pixels(tuple(map(np.ascontiguousarray, frames)))
            if picture is not None:
                return _define(self._after_native, picture)
        return _define(self._stages, observation)


def _define(stages: Sequence[PictureStage], observation: Any) -> np.ndarray:
    for stage in stages:
        observation = stage._define(observation)
    return observation


def _suits_kernels(frame: Any) -> bool:
    return isinstance(frame, np.ndarray) and frame.dtype in (np.uint8, np.float32) and _is_picture(frame)


@functools.lru_cache(maxsize=64)
def _native_options(stages: tuple[PictureStage, ...], shape: tuple[int, ...], dtype: np.dtype) -> tuple[Any, int]:
    """The native renderer's arguments, and how many stages they cover. The definitions check a blank frame."""
    options = {"shape": shape, "floats": dtype == np.float32}
    observation: Any = (np.zeros(shape, dtype),) if stages[0]._pools else np.zeros(shape, dtype)
    for count, stage in enumerate(stages):
        result, stage_options = stage._define(observation), stage._native_options(observation)
        if stage_options is None:
            return options, count
        observation = result
        options |= stage_options
    return options, len(stages)
