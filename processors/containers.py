"""Stages that apply something else: other stages to each frame, or a function to the observation."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import dm_env

from .._internal import checks
from . import handover, inputs, picture_metadata, rewards
from .pictures import MaxPool
from .stage import Composite, Processor, describe, is_built_in, require_stages, stage_name, walk

_AFTER_POOLING = 'Put it after MaxPool, as insert_after("MaxPool", stage) does'


@dataclasses.dataclass(frozen=True, repr=False)
class EachFrame(Composite):
    """Applies picture stages to each frame of ActionRepeat's tuple, for protocols that resize before they pool.

    The stages see the real step type, reward and discount, and change only the picture. They hold no state. A first
    picture that a wrapper has pooled already is taken apart into its frames again.
    """

    stages: Sequence[Any]

    def __post_init__(self) -> None:
        if not isinstance(self.stages, Sequence) or not self.stages:
            raise ValueError(
                f"EachFrame needs a list of picture stages, such as [Grayscale()], got {self.stages!r:.200}"
            )
        checks.store(self, stages=tuple(self.stages))
        require_stages(self.stages)
        for stage in walk(*self.stages):
            if reason := _why_not_on_each_frame(stage):
                raise ValueError(f"EachFrame needs picture stages, but {stage_name(stage)} {reason}. {_AFTER_POOLING}")

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        pictures = inputs.arrays(self, inputs.observation_of(self, timestep))
        frames = [frame for picture in pictures for frame in picture_metadata.frames_of(picture)]
        for stage in self.stages:
            frames = [_new_picture(stage, timestep._replace(observation=frame)) for frame in frames]
        return timestep._replace(observation=tuple(frames))

    def inner_stages(self) -> Sequence[Processor]:
        return self.stages

    def with_stages(self, stages: Sequence[Processor]) -> EachFrame:
        return dataclasses.replace(self, stages=stages)

    def __repr__(self) -> str:
        return f"EachFrame(stages=({', '.join(map(describe, self.stages))}{',' * (len(self.stages) == 1)}))"


def _why_not_on_each_frame(stage: Processor) -> str | None:
    if type(stage) in (MaxPool, EachFrame):
        return "takes a whole tuple of frames"
    if type(stage).__module__ == rewards.__name__:
        return "changes the reward or the discount"
    only_holds_others = isinstance(stage, Composite) and is_built_in(stage)
    if not only_holds_others and any(hasattr(stage, method) for method in ("reset", "get_state", "reseed")):
        return "has state, and would be called several times for one timestep"
    return None


def _new_picture(stage: Processor, timestep: dm_env.TimeStep) -> Any:
    result = handover.call(stage, timestep)
    if result is None or result[:3] != timestep[:3]:
        did = "gave None" if result is None else "changed the step type, the reward or the discount"
        raise ValueError(f"{stage_name(stage)} {did} inside EachFrame, which takes only pictures. {_AFTER_POOLING}")
    return result.observation


@dataclasses.dataclass(frozen=True, repr=False)
class MapObservation:
    """Makes a stage of a function from an observation to the new one. It must not change its argument."""

    function: Callable[[Any], Any]

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise TypeError(f"MapObservation needs a function, such as numpy.fliplr, got {self.function!r:.100}")

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        if (observation := self.function(inputs.observation_of(self, timestep))) is None:
            raise TypeError(f"the function of {self!r} gave None: it must return the new observation")
        return timestep._replace(observation=observation)

    def __repr__(self) -> str:
        return f"MapObservation({stage_name(self.function)})"


@dataclasses.dataclass(frozen=True)
class SelectPicture:
    """Keeps the picture of (rgb, lives). It is handed on as it is, not copied."""

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        picture, _ = inputs.pair(self, timestep)
        return timestep._replace(observation=picture)


@dataclasses.dataclass(frozen=True)
class Select:
    """Keeps one entry of a dictionary. It is handed on as it is, not copied."""

    key: str

    def __post_init__(self) -> None:
        inputs.key(self, self.key)

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        entry = inputs.entry(self, timestep, self.key)
        return timestep._replace(observation=entry)
