"""Stages that keep one part of an observation."""

from __future__ import annotations

import dataclasses

import dm_env

from . import inputs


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
