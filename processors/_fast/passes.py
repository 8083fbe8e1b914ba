"""Neighbouring picture stages as one native pass."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import dm_env
import numpy as np
from dm_env import TimeStep

from .. import inputs, picture_metadata
from ..pictures import EmulatorGrayscale, Grayscale, MaxPool
from . import kernels
from .screens import Screens
from .table import KERNELS

# Builds a TimeStep from a tuple, at a third of the constructor's cost.
new_timestep: Any = functools.partial(tuple.__new__, TimeStep)


class Pass:
    """Stands for `stages`. It holds a cache and no state, and its result is an array that nobody else holds."""

    def __init__(self, stages: Sequence[Any]) -> None:
        self._stages = tuple(stages)
        self.pools = type(stages[0]) is MaxPool
        self._renderer: Any = None
        self.whole_renderer: Any = None  # The same, if no stage is left over.
        self._form: object = None
        self._left_over: tuple[Any, ...] = ()

    def __call__(self, timestep: TimeStep) -> TimeStep:
        step_type, reward, discount, observation = timestep
        picture = None
        if self._renderer is not None:
            if type(observation) is Screens:
                picture = self._renderer.indices(observation.indices, observation.palette.colors)
            elif not self.pools:
                picture = self._renderer.pixels((observation,))
            elif type(observation) is tuple:
                picture = self._renderer.pixels(observation)
        if picture is None:
            return self._render_unusual(timestep)
        # A FIRST may be of a subclass, which `_replace` keeps.
        timestep = (
            new_timestep((step_type, reward, discount, picture))
            if step_type
            else timestep._replace(observation=picture)
        )
        return define(self._left_over, timestep) if self._left_over else timestep

    def _render_unusual(self, timestep: TimeStep) -> TimeStep:
        """Takes input that is strided, of a new form, or wrong. The definitions raise the errors."""
        if type(timestep.observation) is Screens:
            frames = tuple(timestep.observation)
            timestep = timestep._replace(observation=frames if self.pools else frames[0])
        frames = timestep.observation if self.pools else (timestep.observation,)
        if isinstance(frames, tuple) and frames and all(map(_suits_kernels, frames)):
            if (form := inputs.form(frames[0])) != self._form:
                options, count = _options(self._stages, *form)
                self._renderer = kernels.native().renderer(**options) if count else None
                self._form, self._left_over = form, self._stages[count:]
                self.whole_renderer = None if self._left_over else self._renderer
            picture = self._renderer and self._renderer.pixels(tuple(map(np.ascontiguousarray, frames)))
            if picture is not None:
                return define(self._left_over, timestep._replace(observation=picture))
        return define(self._stages, timestep)


class EmulatorGray:
    """Stands for EmulatorGrayscale, which on a frame that has no origin is a formula."""

    def __init__(self, stage: EmulatorGrayscale) -> None:
        self._stage, self._formula = stage, Pass([Grayscale("emulator")])

    def __call__(self, timestep: TimeStep) -> TimeStep:
        frame = timestep.observation
        if _suits_kernels(frame) and frame.dtype == np.uint8:
            frames = picture_metadata.frames_of(frame)
            if all(picture_metadata.origin_of(each).gray is None for each in frames):
                grays = [self._formula(dm_env.restart(each)).observation for each in frames]
                return timestep._replace(observation=picture_metadata.pool(grays))
        return self._stage(timestep)


class Each:
    """Stands for an EachFrame, whose stages `processors` stand for."""

    def __init__(self, stage: Any, processors: Sequence[Any]) -> None:
        self._stage, self._processors = stage, processors

    def __call__(self, timestep: TimeStep) -> TimeStep:
        frames = timestep.observation
        if type(frames) is not Screens:
            frames = [
                frame for each in inputs.arrays(self._stage, frames) for frame in picture_metadata.frames_of(each)
            ]
        elif type(self._processors[0]) is Pass:
            frames = [Screens((indices,), frames.palette) for indices in frames.indices]
        results = [define(self._processors, new_timestep((1, 0.0, 1.0, frame)))[3] for frame in frames]
        return tuple.__new__(type(timestep), (*timestep[:3], tuple(results)))


def define(stages: Sequence[Any], timestep: Any) -> Any:
    """Runs the stages one after the other, and stops at None."""
    for stage in stages:
        if (timestep := stage(timestep)) is None:
            break
    return timestep


def _suits_kernels(frame: Any) -> bool:
    return (
        isinstance(frame, np.ndarray)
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
        result = stage(dm_env.restart((picture,) if type(stage) is MaxPool else picture)).observation
        if (own := KERNELS[type(stage)][1](stage, picture)) is None:
            return options, count
        options, picture = options | own, result
    return options, len(stages)
