"""Composition of processors."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterator, Sequence
from typing import Any, overload

from dm_env import TimeStep

from . import inputs, order, saving
from ._engine.fusing import Fused
from .stage import Composite, Name, Processor, describe, edited, find, matches, require_stages, reset, walk
from .undoing import with_undoing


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
        self.fused = Fused(with_undoing(self._flat))

    def __call__(self, timestep: TimeStep) -> TimeStep | None:
        if not isinstance(timestep, TimeStep):
            raise inputs.not_a_timestep(self, timestep)
        return self.fused.run(timestep)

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

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_flat", "fused")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._prepare()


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
