"""Turns a list of stages into calls, and runs them. Joining changes speed and nothing else."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, TypeGuard

import dm_env

from .lives import SelectPicture, ZeroDiscountOnLifeLoss
from .pictures import EmulatorGrayscale, MaxPool
from .rendering import PictureStage, Renderer
from .repeat import ActionRepeat
from .screens import with_pixels
from .stack import FrameStack
from .stage import Fields, Processor, Stage, stage_name

Call = Callable[[Fields], Fields | None]


def is_built_in(stage: Processor | None) -> TypeGuard[Stage]:
    """False for a subclass from elsewhere too, which may override anything."""
    return isinstance(stage, Stage) and type(stage).__module__.startswith(f"{__package__}.")


def join(stages: Sequence[Processor]) -> list[Call]:
    calls: list[Call] = []
    screens_possible = True
    fresh_array = False  # Whether the observation is an array that only the pipeline holds.
    index = 0
    while index < len(stages):
        stage = stages[index]
        run = _picture_run(stages[index:])
        index += len(run) or 1
        following = stages[index] if index < len(stages) else None
        if screens_possible and not (is_built_in(stage) and stage._takes_screens):
            calls.append(with_pixels)
            screens_possible = False

        if run:
            calls.append(Renderer(run).apply)
            screens_possible = False
        elif type(stage) is ActionRepeat and type(following) is MaxPool:
            calls.append(stage._lend)
        elif type(stage) is FrameStack and fresh_array:
            calls.append(stage._adopt)
        elif is_built_in(stage):
            calls.append(stage._apply)
        else:
            calls.append(functools.partial(_call_foreign, stage))
        fresh_array = bool(run)
    return [*calls, with_pixels] if screens_possible else calls


def run_calls(calls: Sequence[Call], fields: Any) -> Fields | None:
    """Passes `fields` through `calls`, and stops at None."""
    for call in calls:
        try:
            fields = call(fields)
        except Exception:
            _take_back(calls, call)
            raise
        if fields is None:
            break
    return fields


def _take_back(calls: Sequence[Call], refuser: Call) -> None:
    """Makes the stages before `refuser` forget the timestep that it refused, so that it can be sent again."""
    passed: list[Any] = [getattr(call, "__self__", None) for call in calls[: calls.index(refuser)]]
    stateful = [stage for stage in passed if hasattr(stage, "reset")]
    # A stage that holds pictures cannot go back, and the others must stay in step with it.
    if all(hasattr(stage, "_take_back") for stage in stateful):
        for stage in stateful:
            stage._take_back()


def leading_repeat(stages: Sequence[Processor]) -> ActionRepeat | None:
    """The ActionRepeat that a run of frames can reach as one timestep, with the same result, if there is one."""
    for stage, following in itertools.pairwise(stages):
        if type(stage) is ActionRepeat and type(following) is MaxPool:
            return stage
        if type(stage) not in (ZeroDiscountOnLifeLoss, SelectPicture, EmulatorGrayscale):
            break
    return None


def _picture_run(stages: Sequence[Processor]) -> list[PictureStage]:
    run: list[PictureStage] = []
    for stage in stages:
        if not (is_built_in(stage) and isinstance(stage, PictureStage)) or (run and stage._place <= run[-1]._place):
            break
        run.append(stage)
    return run


def _call_foreign(stage: Processor, fields: Fields) -> Fields | None:
    result = stage(fields if isinstance(fields, dm_env.TimeStep) else dm_env.TimeStep(*fields))
    if result is None or isinstance(result, dm_env.TimeStep):
        return result
    raise TypeError(f"the stage {stage_name(stage)} must return a TimeStep or None, got {result!r:.100}")
