"""The state of a list of stages: saving it, restoring it, and undoing a call that was refused."""

from __future__ import annotations

import contextlib
import copy
import functools
import sys
import types
import warnings
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from .._internal import states
from .containers import EachFrame, MapObservation
from .stage import Composite, describe, is_built_in, stage_name

# Bytecode can be compared only within one version of Python.
_PYTHON = str(sys.implementation.cache_tag)


def get_state(stages: Sequence[Any]) -> dict[str, Any]:
    state = {"stages": list(map(_state_of, stages))}
    if checksums := [checksum for _, checksum in _users_code(stages)]:
        return states.stamp(_kind(stages), **state, code={_PYTHON: checksums})
    return states.stamp(_kind(stages), **state)


def _state_of(stage: Any) -> Any:
    if _can_save(stage):  # Built-in stages give plain data already. Others may hand over arrays.
        return stage.get_state() if is_built_in(stage) else states.encode(stage.get_state())
    if hasattr(stage, "reset"):
        raise TypeError(
            f"the stage {stage_name(stage)} has reset(), so it holds state, but cannot be saved: "
            "give it get_state() and set_state()"
        )
    if hasattr(stage, "reseed"):
        warnings.warn(
            f"the stage {stage_name(stage)} has reseed(), but its generator is not saved, so a restored run "
            "draws other numbers: give it get_state() and set_state()",
            stacklevel=4,
        )
    return None


@contextlib.contextmanager
def restoring(stages: Sequence[Any], state: dict[str, Any]) -> Iterator[None]:
    """Gives `stages` a saved state, and takes that back if a stage refuses its part or the block fails."""
    with states.undone_on_error(lambda: prepare_undo(stages), lambda undo: undo()):
        with states.reading(_kind(stages), state):
            states.require(len(state["stages"]) == len(stages), "it lacks a stage")
            _warn_of_other_code(stages, state)
            for stage, saved in zip(stages, state["stages"], strict=True):
                if _can_save(stage):
                    stage.set_state(saved if is_built_in(stage) else states.decode(saved))
                elif saved is not None:
                    states.require(not is_built_in(stage), f"{stage_name(stage)} has no state")
        yield


def prepare_undo(stages: Sequence[Any]) -> Callable[[], None]:
    """A function that gives `stages` back the state that they have now."""
    steps: list[Callable[[], object]] = []
    for stage in filter(_can_save, stages):
        if not is_built_in(stage):
            steps.append(functools.partial(stage.set_state, copy.deepcopy(stage.get_state())))
        elif isinstance(stage, Composite):
            steps.append(prepare_undo(stage.inner_stages()))
        else:  # These replace their attributes, and never change one in place.
            steps.append(functools.partial(vars(stage).update, vars(stage).copy()))

    def undo() -> None:
        for step in steps:
            step()

    return undo


def _can_save(stage: Any) -> bool:
    return hasattr(stage, "get_state") and hasattr(stage, "set_state")


def _kind(stages: Sequence[Any]) -> str:
    return f"[{', '.join(map(describe, stages))}]"


def _warn_of_other_code(stages: Sequence[Any], state: dict[str, Any]) -> None:
    """A state knows users' stages by name, and every lambda has the same one."""
    if _PYTHON not in state.get("code", ()):
        return
    for (stage, now), before in zip(_users_code(stages), state["code"][_PYTHON], strict=False):
        if now != before:
            warnings.warn(
                f"the state was saved when the stage {describe(stage)} had other code, so the run may go on "
                "differently: restore it into the pipeline that saved it",
                stacklevel=6,
            )


def _users_code(stages: Sequence[Any]) -> Iterator[tuple[Any, int]]:
    """Each stage that calls a user's code, with that code's checksum, or 0 where it is not Python's."""
    for stage in stages:
        if type(stage) is EachFrame:
            yield from _users_code(stage.stages)
        elif type(stage) is MapObservation or not is_built_in(stage):
            function = stage.function if type(stage) is MapObservation else stage
            function = function.func if isinstance(function, functools.partial) else function
            code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
            yield stage, _checksum(code) if code else 0


@functools.lru_cache
def _checksum(code: types.CodeType) -> int:
    """It covers what the code does, and not where it stands or what its variables are called."""
    return zlib.crc32(repr((code.co_code, code.co_names, list(map(_constant, code.co_consts)))).encode())


def _constant(value: Any) -> Any:
    if isinstance(value, frozenset):  # Its order differs from process to process.
        return sorted(map(repr, value))
    return _checksum(value) if isinstance(value, types.CodeType) else value
