"""Stages in a row: `Sequential`, `OnKey` for one entry of a dictionary, and the orders that they refuse."""

from __future__ import annotations

import copy
import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, overload

from dm_env import TimeStep

from . import inputs
from ._engine.fusing import Fused
from .arrays import AddAxis, ChannelsFirst, Crop, FillRows, MergeChannels, SwapAxes, Thin
from .containers import MapObservation, Select
from .repeat import ActionRepeat
from .saving import Saver
from .stack import ChannelHistory, FrameStack
from .stage import (
    Composite,
    Name,
    Processor,
    Stateful,
    describe,
    edited,
    find,
    is_built_in,
    matches,
    require_stages,
    reset,
    stage_name,
    walk,
)

_READING_ROWS = (Crop, Thin, FillRows)
_Keyed = Sequence[tuple[str | None, Any]]


class Sequential(Composite, Sequence[Processor]):
    """Applies stages in order, and stops at the first that gives None. The stages are shared, not copied.

    It is a sequence of its stages, and `pipeline["Resize"]` finds one by its name or class. A name matches subclasses
    too, a function has its `__name__`, and the search goes inside Sequential, EachFrame and OnKey. Each edit gives a
    new pipeline with its own copies of the kept stages.
    """

    def __init__(self, *stages: Processor) -> None:
        require_stages(stages)
        _check_order(stages)
        self._stages = stages
        flat = [part for stage in stages for part in flatten(stage)]
        self.fused = Fused(_with_undoing(flat))
        self.saver: Saver = Saver([stage.saver if type(stage) is Sequential else stage for stage in stages])

    def __call__(self, timestep: TimeStep) -> TimeStep | None:
        if not isinstance(timestep, TimeStep):
            raise inputs.not_a_timestep(self, timestep)
        if self.saver.awaits_example:
            self.saver.note(timestep.observation)
        return self.fused.run(timestep)

    def reset(self) -> None:
        """Makes every stage forget its episode."""
        for stage in self._stages:
            reset(stage)

    def get_state(self) -> dict[str, Any]:
        """The state of every stage, as plain data that JSON can hold."""
        return self.saver.get_state()

    def set_state(self, state: dict[str, Any]) -> None:
        """Goes on from what `get_state` of an equal pipeline gave. A refused state changes nothing."""
        self.saver.set_state(state)

    def insert_before(self, name: Name, *stages: Processor) -> Sequential:
        """A new pipeline with `stages` in front of the named stage."""
        return self.with_stages(edited(self._stages, name, lambda found: (*stages, found)))

    def insert_after(self, name: Name, *stages: Processor) -> Sequential:
        """A new pipeline with `stages` behind the named stage."""
        return self.with_stages(edited(self._stages, name, lambda found: (found, *stages)))

    def replace_stage(self, name: Name, stage: Processor) -> Sequential:
        """A new pipeline with `stage` in place of the named one."""
        return self.with_stages(edited(self._stages, name, lambda _: (stage,)))

    def without(self, name: Name) -> Sequential:
        """A new pipeline without the named stage. An EachFrame or OnKey that this leaves empty goes too."""
        return self.with_stages(edited(self._stages, name, lambda _: ()))

    def inner_stages(self) -> Sequence[Processor]:
        return self._stages

    def with_stages(self, stages: Sequence[Processor]) -> Sequential:
        new = copy.copy(self)  # A subclass keeps its type and its attributes.
        Sequential.__init__(new, *stages)
        return new

    @overload
    def __getitem__(self, index: int | Name) -> Processor: ...
    @overload
    def __getitem__(self, index: slice) -> Sequential: ...
    def __getitem__(self, index: Any) -> Processor:
        if isinstance(index, slice):
            return Sequential(*self._stages[index])
        return self._stages[index] if hasattr(type(index), "__index__") else find(self._stages, index)

    def __contains__(self, value: object) -> bool:
        if isinstance(value, str | type):
            return any(matches(stage, value) for stage in walk(*self._stages))
        return value in self._stages

    def __len__(self) -> int:
        return len(self._stages)

    def __repr__(self) -> str:
        lines = [repr(stage) if isinstance(stage, Sequential) else describe(stage) for stage in self._stages]
        return "Sequential(" + "".join(f"\n{line}," for line in lines).replace("\n", "\n    ") + "\n)"


def flatten(processor: Processor, *, open_subclasses: bool = False) -> Iterator[Processor]:
    """The stages in nested Sequentials. A subclass may have a `__call__` of its own, so it counts as one stage."""
    if isinstance(processor, Sequential) and (open_subclasses or type(processor) is Sequential):
        for stage in processor:
            yield from flatten(stage, open_subclasses=open_subclasses)
    else:
        yield processor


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

    def __call__(self, timestep: TimeStep) -> TimeStep | None:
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


class Undoing:
    """Runs stages. If one of them raises an error, those that only count timesteps forget the refused one.

    So a frame that a pipeline refuses can be sent again, as long as no stage has stored it.
    """

    def __init__(self, stages: Sequence[Processor]) -> None:
        self.fused, self._counters = Fused(stages), [each for each in walk(*stages) if _counts(each)]

    def __call__(self, timestep: TimeStep) -> TimeStep | None:
        before = [vars(stage).copy() for stage in self._counters]
        try:
            return self.fused.run(timestep)
        except Exception:
            for stage, attributes in zip(self._counters, before, strict=True):
                vars(stage).update(attributes)
            raise


def _with_undoing(stages: Sequence[Processor]) -> Sequence[Processor]:
    """`stages`, with an Undoing around those from the first that counts to the first that stores."""
    end = next((index + 1 for index, stage in enumerate(stages) if _stores(stage)), len(stages))
    start = next((index for index, stage in enumerate(stages[:end]) if any(map(_counts, walk(stage)))), None)
    return stages if start is None else [*stages[:start], Undoing(stages[start:end]), *stages[end:]]


def _stores(stage: Processor) -> bool:
    return any(isinstance(inner, ActionRepeat | FrameStack | ChannelHistory) for inner in walk(stage))


def _counts(stage: Processor) -> bool:
    return is_built_in(stage) and isinstance(stage, Stateful) and not _stores(stage)


def _check_order(stages: Sequence[Processor]) -> None:
    """Refuses orders of stages that would run, but not do what their names say."""
    keyed = list(_with_keys(stages, None))
    _check_rows(keyed)
    _check_entries(keyed)


def _check_entries(keyed: _Keyed) -> None:
    """Requires that two entries of a dictionary neither share a stage's memory nor both repeat."""
    with_state: _Keyed = [(key, stage) for key, stage in keyed if is_built_in(stage) and isinstance(stage, Stateful)]
    for (key, stage), (other_key, other) in itertools.combinations(with_state, 2):
        if key == other_key:
            continue
        if stage is other:
            raise ValueError(
                f"one {stage_name(stage)} runs on both {key!r} and {other_key!r}, and would mix them: give each its own"
            )
        if all(isinstance(each, ActionRepeat) and each.num_repeats > 1 for each in (stage, other)):
            raise ValueError(
                f"{key!r} and {other_key!r} each have an ActionRepeat, so a step would be "
                f"{stage.num_repeats * other.num_repeats} frames: keep one. "
                "The other entry is then that of the repeat's last frame"
            )


def _check_rows(keyed: _Keyed) -> None:
    """Requires that an array's first axis is still its height wherever a stage reads rows."""
    # For the observation, under None, and for each of its entries: the stage that put an axis in front of the height.
    fronting: dict[str | None, Processor | None] = {}
    for key, stage in keyed:
        if isinstance(stage, Select):
            fronting = {key: fronting.get(stage.key)}
        elif _puts_an_axis_first(stage):
            fronting[key] = fronting.get(key) or stage
        elif not is_built_in(stage) or isinstance(stage, MapObservation | SwapAxes):  # The axes may be anywhere now.
            fronting = {} if key is None else fronting | {key: None}
        elif isinstance(stage, _READING_ROWS) and (culprit := fronting.get(key)):
            raise ValueError(
                f"{describe(stage)} takes the first axis for the height, but {describe(culprit)} has put another in "
                f"front of it: put {stage_name(stage)} before {stage_name(culprit)}"
            )


def _puts_an_axis_first(stage: Any) -> bool:
    moves = isinstance(stage, FrameStack | AddAxis | MergeChannels) and stage.axis == 0
    return is_built_in(stage) and (moves or isinstance(stage, ChannelsFirst))


def _with_keys(stages: Sequence[Processor], key: str | None) -> Iterator[tuple[str | None, Processor]]:
    """The innermost stages, each with the entry that an OnKey runs it on."""
    for stage in stages:
        if isinstance(stage, Composite) and is_built_in(stage):
            yield from _with_keys(stage.inner_stages(), getattr(stage, "key", key))
        else:
            yield key, stage
