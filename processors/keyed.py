"""Stages on one entry of a dictionary observation."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import dm_env

from . import inputs
from .sequential import Sequential, flatten
from .stage import Composite, Processor, describe


@dataclasses.dataclass(init=False, eq=False, repr=False)
class OnKey(Composite):
    """Runs stages on one entry of a dictionary: `OnKey("screen", Grayscale(), FrameStack())`.

    It gives None while its stages do. The reward and the discount are theirs, and the other entries are the latest
    timestep's, handed on as they are.
    """

    key: str
    stages: tuple[Processor, ...]

    def __init__(self, key: str, *given: Processor, stages: Sequence[Processor] = ()) -> None:
        self.key = inputs.key(self, key)
        self.pipeline = Sequential(*given, *stages)
        self.stages = tuple(flatten(self.pipeline))

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep | None:
        entry = inputs.entry(self, timestep, self.key)
        if (result := self.pipeline(timestep._replace(observation=entry))) is None:
            return None
        return result._replace(observation={**timestep.observation, self.key: result.observation})

    def reset(self) -> None:
        self.pipeline.reset()

    def get_state(self) -> dict[str, Any]:
        return self.pipeline.get_state()

    def set_state(self, state: dict[str, Any]) -> None:
        self.pipeline.set_state(state)

    def inner_stages(self) -> tuple[Processor, ...]:
        return self.stages

    def with_stages(self, stages: Sequence[Processor]) -> OnKey:
        return type(self)(self.key, *stages)

    def __repr__(self) -> str:
        return f"OnKey({', '.join([repr(self.key), *map(describe, self.stages)])})"
