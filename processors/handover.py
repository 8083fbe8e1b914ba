"""Calls stages. It checks the result of one that may be a user's, and hands on what a copy of its input has lost.

A picture may carry an origin, and a FIRST may be `Resumed`. No stage needs to know of either, and yet a stage that
changes nothing must change nothing.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import dm_env

from . import picture_metadata
from .stack import Resumed
from .stage import Processor, is_built_in, stage_name

# The built-in stages that give a mere copy with some settings.
_MAY_COPY = ("MapObservation", "Crop", "Thin", "SwapAxes", "Resize", "Grayscale")


def run_stages(stages: Sequence[Processor], timestep: Any) -> Any:
    """Hands a timestep from stage to stage, and stops at the first that gives None."""
    for stage in stages:
        if (timestep := stage(timestep) if is_trusted(stage) else call(stage, timestep)) is None:
            break
    return timestep


def is_trusted(stage: Processor) -> bool:
    """Whether a stage can do without `call`."""
    return is_built_in(stage) and type(stage).__name__ not in _MAY_COPY


def call(stage: Processor, timestep: dm_env.TimeStep) -> dm_env.TimeStep | None:
    result: Any = stage(timestep)
    if result is timestep or result is None:
        return result
    if not isinstance(result, dm_env.TimeStep):
        raise TypeError(f"the stage {stage_name(stage)} must return a TimeStep or None, got {result!r:.100}")
    return handed_on(result, timestep.observation, type(timestep) is Resumed)


def handed_on(result: dm_env.TimeStep, given: Any, resumed: bool) -> dm_env.TimeStep:
    """What a stage or wrapper has made of a timestep with the observation `given`, and all that a copy would lose."""
    if known := picture_metadata.pictures_with_origin(given):
        result = result._replace(observation=picture_metadata.inherit(result.observation, known))
    return Resumed(*result) if resumed and result.first() else result
