"""Composition of processors."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, overload

import dm_env

from .._internal import states
from . import joining
from .stage import Processor, reset, stage_name

_new_tuple, _TimeStep = tuple.__new__, dm_env.TimeStep


class Sequential(Sequence[Processor]):
    """Applies `stages` in order, and stops at the first that gives None.

    It is a sequence of its stages, so `Sequential(*pipeline[:4], mine, *pipeline[4:])` inserts one. The
    stages are shared, not copied.
    """

    def __init__(self, *stages: Processor) -> None:
        for stage in stages:
            if isinstance(stage, type) or not callable(stage):
                raise TypeError(
                    f"a stage must be a function or a callable object, got {stage!r:.100}. "
                    "Write Sequential(MaxPool(), my_function)"
                )
        self._stages = stages
        self._join()

    def _join(self) -> None:
        self._flat = tuple(_flatten(self._stages))
        self._calls = joining.join(self._flat)
        self._repeat = joining.leading_repeat(self._flat)

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep | None:
        if not isinstance(timestep, _TimeStep):
            raise TypeError(
                f"a processor takes a dm_env.TimeStep, got a {type(timestep).__name__}: "
                "build one with dm_env.restart or dm_env.transition"
            )
        fields = joining.run_calls(self._calls, timestep)
        return None if fields is None else _new_tuple(_TimeStep, fields)

    def reset(self) -> None:
        for stage in self._stages:
            reset(stage)

    def get_state(self) -> dict[str, Any]:
        """The state of every stage, as plain data that JSON can hold."""
        for stage in self._flat:
            if hasattr(stage, "reset") and not _can_save(stage):
                raise TypeError(
                    f"the stage {stage_name(stage)} has reset(), so it holds state, but cannot be saved: "
                    "give it get_state() and set_state()"
                )
        stages: tuple[Any, ...] = self._flat
        saved = [stage.get_state() if _can_save(stage) else None for stage in stages]
        # Built-in stages give plain data already. Others may hand over arrays.
        plain = [s if joining.is_built_in(o) else states.encode(s) for o, s in zip(stages, saved, strict=True)]
        return states.stamp(self._kind(), stages=plain)

    def set_state(self, state: dict[str, Any]) -> None:
        """Goes on from `state`, which an equal pipeline saved. A refused state changes nothing."""
        with states.undone_on_error(self):
            self._restore(state)

    def _restore(self, state: dict[str, Any]) -> None:
        stages: tuple[Any, ...] = self._flat
        with states.reading(self._kind(), state):
            for stage, saved in zip(stages, state["stages"], strict=True):
                if _can_save(stage):
                    stage.set_state(saved if joining.is_built_in(stage) else states.decode(saved))

    def _kind(self) -> str:
        return f"[{', '.join(map(_describe, self._flat))}]"

    @overload
    def __getitem__(self, index: int) -> Processor: ...
    @overload
    def __getitem__(self, index: slice) -> Sequential: ...
    def __getitem__(self, index: int | slice) -> Processor:
        return Sequential(*self._stages[index]) if isinstance(index, slice) else self._stages[index]

    def __len__(self) -> int:
        return len(self._stages)

    def __repr__(self) -> str:
        lines = [repr(stage) if isinstance(stage, Sequential) else _describe(stage) for stage in self._stages]
        return "Sequential(" + "".join(f"\n{line}," for line in lines).replace("\n", "\n    ") + "\n)"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_flat", "_calls", "_repeat")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._join()


def _flatten(stages: Sequence[Processor]) -> Iterator[Processor]:
    for stage in stages:
        yield from stage._flat if type(stage) is Sequential else (stage,)


def _can_save(stage: Processor) -> bool:
    return hasattr(stage, "get_state") and hasattr(stage, "set_state")


def _describe(stage: Processor) -> str:
    return repr(stage) if joining.is_built_in(stage) else stage_name(stage)
