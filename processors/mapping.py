"""Stages that apply something else: other stages to each frame, or a function to the observation."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import dm_env

from .._internal import checks
from . import arrays, inputs, picture_metadata, pictures
from .stage import stage_name

_PICTURE_MODULES = (arrays.__name__, pictures.__name__)


@dataclasses.dataclass(frozen=True)
class EachFrame:
    """Applies picture stages to each frame of ActionRepeat's tuple, for protocols that resize before they pool.

    A first picture that a wrapper has pooled already is taken apart into its frames again.

    Args:
        stages: Built-in stages from one picture to another, such as `Grayscale` and `Resize`.
    """

    stages: Sequence[Any]

    def __post_init__(self) -> None:
        stages = tuple(self.stages) if isinstance(self.stages, tuple | list) else ()
        if not stages or any(type(s).__module__ not in _PICTURE_MODULES or s == pictures.MaxPool() for s in stages):
            raise ValueError(
                f"EachFrame needs a list of picture stages, such as [Grayscale()], got {self.stages!r:.200}"
            )
        checks.store(self, stages=stages)

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        frames = [
            frame
            for picture in inputs.arrays(self, timestep.observation)
            for frame in picture_metadata.frames_of(picture)
        ]
        for stage in self.stages:
            frames = [stage(dm_env.restart(frame)).observation for frame in frames]
        return timestep._replace(observation=tuple(frames))


@dataclasses.dataclass(frozen=True, repr=False)
class MapObservation:
    """Makes a stage of a function on arrays.

    Args:
        function: Takes an observation and gives the new one. It must not change its argument.
    """

    function: Callable[[Any], Any]

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise TypeError(f"MapObservation needs a function, such as numpy.fliplr, got {self.function!r:.100}")

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        if (observation := self.function(timestep.observation)) is None:
            raise TypeError(f"the function of {self!r} gave None: it must return the new observation")
        return timestep._replace(observation=observation)

    def __repr__(self) -> str:
        return f"MapObservation({stage_name(self.function)})"
