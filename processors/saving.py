"""The state of a row of stages."""

from __future__ import annotations

import contextlib
import copy
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from .._internal import states
from .stage import Stateful, describe, is_built_in, stage_name


class Saver:
    def __init__(self, stages: Sequence[Any]) -> None:
        self._stages = stages

    def get_state(self) -> dict[str, Any]:
        return states.stamp(self._kind(), stages=list(map(_state_of, self._stages)))

    @contextlib.contextmanager
    def restoring(self, state: Any) -> Iterator[None]:
        """Gives the stages a saved state, and takes that back if one of them refuses its part or the block fails."""
        undos = [_prepare_undo(stage) for stage in self._stages if _can_save(stage)]
        try:
            with states.reading(self._kind(), state) as state:
                for stage, saved in zip(self._stages, state["stages"], strict=True):
                    if _can_save(stage):
                        stage.set_state(saved if is_built_in(stage) else states.decode(saved))
            yield
        except BaseException:
            for undo in undos:
                undo()
            raise

    def _kind(self) -> str:
        return f"[{', '.join(map(describe, self._stages))}]"


def _state_of(stage: Any) -> Any:
    if _can_save(stage):  # Built-in stages give plain data already. Others may hand over arrays.
        return stage.get_state() if is_built_in(stage) else states.encode(stage.get_state())
    if hasattr(stage, "reset") or hasattr(stage, "reseed"):
        raise TypeError(f"the stage {stage_name(stage)} cannot be saved: give it get_state() and set_state()")
    return None


def _prepare_undo(stage: Any) -> Callable[[], object]:
    if is_built_in(stage) and isinstance(stage, Stateful):
        return functools.partial(vars(stage).update, vars(stage).copy())
    return functools.partial(stage.set_state, copy.deepcopy(stage.get_state()))


def _can_save(stage: Any) -> bool:
    return hasattr(stage, "get_state") and hasattr(stage, "set_state")
