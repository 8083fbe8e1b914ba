"""The state of a row of stages."""

from __future__ import annotations

import contextlib
import copy
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from .._internal import states
from .._internal.memory import Memory, can_save, saves_by_hand
from . import synthetic, trials
from .containers import EachFrame
from .stage import Processor, Stateful, describe, is_built_in
from .structures import map_structure


class Saver:
    """Saves each stage by its `get_state`, and a user's that has none by what it has changed.

    Args:
        parts: Stages, and the savers of nested pipelines. Those know best what their stages were built with.

    Attributes:
        awaits_example: Whether `note` should be given an observation, since users' code is tried on its like.
    """

    def __init__(self, parts: Sequence[Processor | Saver]) -> None:
        self.stages: list[Any] = []
        self._memories: list[Memory] = []
        for part in parts:
            self.stages += part.stages if isinstance(part, Saver) else [part]
            self._memories += part._memories if isinstance(part, Saver) else _memories_of(part)
        self.awaits_example = any(map(trials.has_users_code, self.stages))
        self._trial = trials.Trial("stage") if self.awaits_example else None
        self._example: Any = None

    @property
    def parts(self) -> Sequence[Any]:
        return self.stages

    def note(self, observation: Any) -> None:
        self._example, self._trial, self.awaits_example = observation, trials.Trial("stage"), False

    def get_state(self) -> dict[str, Any]:
        stages, changes = list(map(_state_of, self.stages)), [memory.get_state() for memory in self._memories]
        trial = self._trial and self._trial.record(self._copy, self._example_or_atari)
        return states.stamp(self._kind(), stages=stages, changes=changes, trial=trial)

    def set_state(self, state: Any) -> None:
        with self.restoring(state):
            pass

    @contextlib.contextmanager
    def restoring(self, state: Any) -> Iterator[None]:
        """Gives the stages a saved state, and takes that back if one of them refuses its part or the block fails."""
        undos = [_prepare_undo(part) for part in (*self.stages, *self._memories) if can_save(part)]
        try:
            with states.reading(self._kind(), state) as state:
                if self._trial:
                    self._trial.check(state["trial"], self._copy)
                for stage, saved in zip(self.stages, state["stages"], strict=True):
                    if can_save(stage):
                        stage.set_state(saved if is_built_in(stage) else states.decode(saved))
                for memory, changes in zip(self._memories, state["changes"] or (), strict=False):
                    memory.set_state(changes)
                    if (seed := states.given_seed()) is not None:
                        memory.reseed(seed)
            yield
        except BaseException:
            with states.unseeded():
                for undo in undos:
                    undo()
            raise

    def _kind(self) -> str:
        return f"[{', '.join(map(describe, self.stages))}]"

    def _copy(self) -> Saver:
        return copy.deepcopy(self)

    def _example_or_atari(self) -> Any:
        if self.awaits_example:
            return map_structure(lambda spec: spec.generate_value(), synthetic.ATARI_SPEC)
        return self._example


def _memories_of(stage: Any) -> Iterator[Memory]:
    if type(stage) is EachFrame:
        for inner in stage.stages:
            yield from _memories_of(inner)
    elif trials.has_users_code(stage) and not saves_by_hand(stage) and not (is_built_in(stage) and can_save(stage)):
        yield Memory(stage, f"the stage {describe(stage)}")


def _state_of(stage: Any) -> Any:
    if not can_save(stage):
        return None
    return stage.get_state() if is_built_in(stage) else states.encode(stage.get_state())


def _prepare_undo(part: Any) -> Callable[[], object]:
    if is_built_in(part) and isinstance(part, Stateful):
        return functools.partial(vars(part).update, vars(part).copy())
    saved = part.get_state()
    return functools.partial(part.set_state, copy.deepcopy(saved) if saves_by_hand(part) else saved)
