"""Neighbouring picture stages as one native pass."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import dm_env
import numpy as np
from dm_env import TimeStep

from .. import inputs, picture_metadata
from ..handover import run_stages
from .kernel_options import KERNELS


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
