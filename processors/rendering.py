"""Runs neighbouring picture stages as one native pass, or by their NumPy definitions."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from . import kernels
from .screens import Screen, pixels_of
from .stage import Fields, Stage, stage_name

MAX_SIDE = 8192


class PictureStage(Stage):
    """A stage that maps pictures to a picture, and has a native kernel."""

    _takes_screens = True
    # Its place in the native pass. Neighbours whose places rise are joined.
    _place: ClassVar[int]
    _pools: ClassVar[bool] = False

    def _define(self, observation: Any) -> np.ndarray:
        """The stage's meaning. It checks its input."""
        raise NotImplementedError

    def _native_options(self, observation: Any) -> dict[str, Any] | None:
        """The native renderer's arguments for input that `_define` accepts, or None if it has no kernel."""
        raise NotImplementedError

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
        if not fits_kernels(frame):
            raise ValueError(f"a picture's sides must be from 1 to {MAX_SIDE} pixels, got shape {frame.shape}")
        return frame


def fits_kernels(frame: np.ndarray) -> bool:
    sides_fit = frame.ndim >= 2 and all(1 <= side <= MAX_SIDE for side in frame.shape[:2])
    return sides_fit and frame.shape[2:] in ((), (1,), (3,))


class Renderer:
    """The picture stages in `stages`, one after the other. It holds a cache, and no state."""

    def __init__(self, stages: Sequence[PictureStage]) -> None:
        self._stages = tuple(stages)
        self._pools = stages[0]._pools
        self._native: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Renderer, (self._stages,)

    def apply(self, fields: Fields) -> Fields:
        step_type, reward, discount, observation = fields
        frames = observation if self._pools else (observation,)
        picture = None
        if self._native is not None and type(frames) is tuple and frames:
            if type(frames[0]) is not Screen:
                picture = self._native.pixels(frames)
            elif type(frames[-1]) is Screen:
                picture = self._native.indices(tuple([frame.indices for frame in frames]), frames[0].palette.table)
        if picture is None:
            picture = self._render_unusual(pixels_of(observation))
        return step_type, reward, discount, picture

    def _render_unusual(self, observation: Any) -> np.ndarray:
        """Input that is strided, of a new shape or wrong, and all input without native kernels."""
        frames = observation if self._pools else (observation,)
        if self._native is not None and isinstance(frames, tuple):
            packed = tuple(np.ascontiguousarray(f) if isinstance(f, np.ndarray) else f for f in frames)
            if (picture := self._native.pixels(packed)) is not None:
                return picture

        inputs = [observation]
        for stage in self._stages:
            inputs.append(stage._define(inputs[-1]))
        if kernels.native():
            self._prepare_native(frames[0], inputs)
        return inputs[-1]

    def _prepare_native(self, frame: np.ndarray, inputs: list[Any]) -> None:
        options: dict[str, Any] = {}
        for stage, stage_input in zip(self._stages, inputs, strict=False):
            stage_options = stage._native_options(stage_input)
            if stage_options is None:
                return
            options |= stage_options
        self._native = kernels.native().renderer(frame.shape, floats=frame.dtype == np.float32, **options)
