"""Composition of processors."""

from __future__ import annotations

import contextlib
import copy
import functools
from collections.abc import Iterator, Sequence
from typing import Any, overload

from dm_env import TimeStep

from . import editing, handover, inputs, order, saving
from ._fast.fusing import fuse
from .arrays import Crop, SwapAxes, Thin
from .channel_history import ChannelHistory
from .mapping import EachFrame, MapObservation
from .pictures import EmulatorGrayscale, Grayscale, Resize
from .repeat import ActionRepeat
from .stack import FrameStack
from .stage import Composite, Processor, describe, is_built_in, require_stages, reset, walk

# A frame that is refused before any of these has taken it can be sent again.
_STORING = (ActionRepeat, FrameStack, ChannelHistory)
# With some settings, these give a mere copy.
_MAY_COPY = (Crop, Thin, SwapAxes, Resize, Grayscale)


class Sequential(Composite, Sequence[Processor]):
    """Applies stages in order, and stops at the first that gives None. The stages are shared, not copied.

    It is a sequence of its stages, and `pipeline["Resize"]` finds one by its name or class. A name matches subclasses
    too, a function has its `__name__`, and the search goes inside Sequential, EachFrame and OnKey. Each edit gives a
    new pipeline with its own copies of the kept stages.
    """

    def __init__(self, *stages: Processor) -> None:
        require_stages(stages)
        order.check(stages)
        self._stages = stages
        self._prepare()

    def _prepare(self) -> None:
        self._flat: list[Any] = [part for stage in self._stages for part in flatten(stage)]
        stored = next((i + 1 for i, stage in enumerate(self._flat) if _stores(stage)), len(self._flat))
        reads_origins = any(isinstance(stage, EachFrame | EmulatorGrayscale) for stage in self._flat)
        checked = [_checked(stage, reads_origins and i < stored) for i, stage in enumerate(self._flat)]
        self.fused = fuse(checked[:stored], checked[stored:])
        self._counters = [s for s in self.fused.head if is_built_in(s) and hasattr(s, "reset") and not _stores(s)]

    def __call__(self, timestep: TimeStep) -> TimeStep | None:
        if not isinstance(timestep, TimeStep):
            raise inputs.not_a_timestep(self, timestep)
        until_stored, rest, _, _ = self.fused
        undo = self._counters and saving.prepare_undo(self._counters)
        try:
            for stage in until_stored:
                if (timestep := stage(timestep)) is None:
                    return None
        except Exception:
            if undo:
                undo()
            raise
        for stage in rest:
            if (timestep := stage(timestep)) is None:
                return None
        return timestep

    def reset(self) -> None:
        """Makes every stage forget its episode."""
        for stage in self._stages:
            reset(stage)

    def get_state(self) -> dict[str, Any]:
        """The state of every stage, as plain data that JSON can hold."""
        return saving.get_state(self._flat)

    def set_state(self, state: dict[str, Any]) -> None:
        """Goes on from what `get_state` of an equal pipeline gave. A refused state changes nothing."""
        with saving.restoring(self._flat, state):
            pass

    def insert_before(self, name: editing.Name, *stages: Processor) -> Sequential:
        """A new pipeline with `stages` in front of the named stage."""
        return self.with_stages(editing.edited(self._stages, name, lambda found: (*stages, found)))

    def insert_after(self, name: editing.Name, *stages: Processor) -> Sequential:
        """A new pipeline with `stages` behind the named stage."""
        return self.with_stages(editing.edited(self._stages, name, lambda found: (found, *stages)))

    def replace_stage(self, name: editing.Name, stage: Processor) -> Sequential:
        """A new pipeline with `stage` in place of the named one."""
        return self.with_stages(editing.edited(self._stages, name, lambda _: (stage,)))

    def without(self, name: editing.Name) -> Sequential:
        """A new pipeline without the named stage. An EachFrame or OnKey that this leaves empty goes too."""
        return self.with_stages(editing.edited(self._stages, name, lambda _: ()))

    def inner_stages(self) -> Sequence[Processor]:
        return self._stages

    def with_stages(self, stages: Sequence[Processor]) -> Sequential:
        new = copy.copy(self)  # A subclass keeps its type and its attributes.
        Sequential.__init__(new, *stages)
        return new

    @overload
    def __getitem__(self, index: int | editing.Name) -> Processor: ...
    @overload
    def __getitem__(self, index: slice) -> Sequential: ...
    def __getitem__(self, index: Any) -> Processor:
        if isinstance(index, slice):
            return Sequential(*self._stages[index])
        return self._stages[index] if hasattr(type(index), "__index__") else editing.find(self._stages, index)

    def __contains__(self, value: object) -> bool:
        if isinstance(value, str | type):
            return any(editing.matches(stage, value) for stage in walk(*self._stages))
        return value in self._stages

    def __len__(self) -> int:
        return len(self._stages)

    def __repr__(self) -> str:
        lines = [repr(stage) if isinstance(stage, Sequential) else describe(stage) for stage in self._stages]
        return "Sequential(" + "".join(f"\n{line}," for line in lines).replace("\n", "\n    ") + "\n)"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_flat", "_counters", "fused")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._prepare()


def _checked(stage: Processor, origin_is_needed: bool) -> Processor:
    if not is_built_in(stage) or type(stage) is MapObservation:
        return functools.partial(handover.call, stage)
    if origin_is_needed and type(stage) in _MAY_COPY:
        return functools.partial(handover.call, Sequential(stage))
    return stage


def _stores(stage: Processor) -> bool:
    return any(isinstance(inner, _STORING) for inner in walk(stage))


def restoring(pipeline: Sequential, state: dict[str, Any]) -> contextlib.AbstractContextManager[None]:
    """Gives `pipeline` a saved state, and takes that back if a stage refuses its part or the block fails."""
    return saving.restoring(pipeline._flat, state)


def flatten(processor: Processor, *, open_subclasses: bool = False) -> Iterator[Processor]:
    """The stages in nested Sequentials. A subclass may have a `__call__` of its own, so it counts as one stage."""
    if isinstance(processor, Sequential) and (open_subclasses or type(processor) is Sequential):
        for stage in processor:
            yield from flatten(stage, open_subclasses=open_subclasses)
    else:
        yield processor
