"""Composition of processors."""

from __future__ import annotations

import contextlib
import copy
import functools
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, overload

import dm_env
import numpy as np
from dm_env import TimeStep

from .._internal import checks, states
from ._fast.fusing import fuse
from .channel_history import ChannelHistory
from .health import HealthReward
from .life_loss import ZeroDiscountOnLifeLoss
from .repeat import ActionRepeat
from .stack import FrameStack
from .stage import Processor, describe, is_built_in, reset, stage_name

# A frame that is refused before any of _STORING has taken it can be sent again, because _COUNTING forget it.
_STORING = (ActionRepeat, FrameStack, ChannelHistory)
_COUNTING = (ZeroDiscountOnLifeLoss, HealthReward)


class Sequential(Sequence[Processor]):
    """Applies stages in order, and stops at the first that gives None.

    It is a sequence of its stages, so `Sequential(*pipeline[:4], mine, *pipeline[4:])` inserts one.

    Args:
        *stages: Functions or callable objects. They are shared, not copied.
    """

    def __init__(self, *stages: Processor) -> None:
        for stage in stages:
            if isinstance(stage, type) or not callable(stage):
                raise TypeError(
                    f"a stage must be a function or a callable object, got {stage!r:.100}. "
                    "Write Sequential(MaxPool(), my_function)"
                )
        self._stages = stages
        self._prepare()

    def _prepare(self) -> None:
        self._flat: list[Any] = [part for stage in self._stages for part in flatten(stage)]
        stored = next((i + 1 for i, stage in enumerate(self._flat) if isinstance(stage, _STORING)), len(self._flat))
        checked = [stage if is_built_in(stage) else functools.partial(_call_checked, stage) for stage in self._flat]
        self.fused = fuse(checked[:stored], checked[stored:])
        self._counters = [vars(stage) for stage in self.fused.head if type(stage) in _COUNTING]

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep | None:
        if not isinstance(timestep, TimeStep):
            raise TypeError(
                f"a processor takes a dm_env.TimeStep, got a {type(timestep).__name__}: "
                "build one with dm_env.restart or dm_env.transition"
            )
        until_stored, rest, _, _ = self.fused
        before = self._counters and [*map(dict.copy, self._counters)]
        try:
            for stage in until_stored:
                if (timestep := stage(timestep)) is None:
                    return None
        except Exception:
            for attributes, old in zip(self._counters, before, strict=True):
                attributes.update(old)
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
        """Saves the state of every stage.

        Returns:
            Plain data that JSON can hold.
        """
        for stage in self._flat:
            if hasattr(stage, "reset") and not _can_save(stage):
                raise TypeError(
                    f"the stage {stage_name(stage)} has reset(), so it holds state, but cannot be saved: "
                    "give it get_state() and set_state()"
                )
            if hasattr(stage, "reseed") and not _can_save(stage):
                warnings.warn(
                    f"the stage {stage_name(stage)} has reseed(), but its generator is not saved, so a restored run "
                    "draws other numbers: give it get_state() and set_state()",
                    stacklevel=2,
                )
        saved = [stage.get_state() if _can_save(stage) else None for stage in self._flat]
        # Built-in stages give plain data already. Others may hand over arrays.
        plain = [s if is_built_in(stage) else states.encode(s) for stage, s in zip(self._flat, saved, strict=True)]
        return states.stamp(self._kind(), stages=plain)

    def set_state(self, state: dict[str, Any]) -> None:
        """Goes on from a saved state. A refused state changes nothing.

        Args:
            state: What `get_state` of an equal pipeline gave.
        """
        with restoring(self, state):
            pass

    def _kind(self) -> str:
        return f"[{', '.join(map(describe, self._flat))}]"

    @overload
    def __getitem__(self, index: int) -> Processor: ...
    @overload
    def __getitem__(self, index: slice) -> Sequential: ...
    def __getitem__(self, index: int | slice) -> Processor:
        return Sequential(*self._stages[index]) if isinstance(index, slice) else self._stages[index]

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


@contextlib.contextmanager
def restoring(pipeline: Sequential, state: dict[str, Any]) -> Iterator[None]:
    """Gives `pipeline` a saved state, and takes that back if a stage refuses its part or the block fails."""
    with contextlib.ExitStack() as undo:
        with states.reading(pipeline._kind(), state):
            states.require(len(state["stages"]) == len(pipeline._flat), "it lacks a stage")
            for stage, saved in zip(pipeline._flat, state["stages"], strict=True):
                if not _can_save(stage):
                    continue
                if is_built_in(stage):  # These replace their attributes, and never change one in place.
                    undo.callback(vars(stage).update, vars(stage).copy())
                    stage.set_state(saved)
                else:
                    undo.callback(stage.set_state, copy.deepcopy(stage.get_state()))
                    stage.set_state(states.decode(saved))
        yield
        undo.pop_all()


def flatten(processor: Processor, *, open_subclasses: bool = False) -> Iterator[Processor]:
    """The stages in nested Sequentials. A subclass may have a `__call__` of its own, so it counts as one stage."""
    if isinstance(processor, Sequential) and (open_subclasses or type(processor) is Sequential):
        for stage in processor:
            yield from flatten(stage, open_subclasses=open_subclasses)
    else:
        yield processor


def reseed(processor: Processor, seed: int | None) -> None:
    """Gives each stage that has `reseed(seed)` a seed of its own. A ProcessedEnvironment does this by itself.

    Args:
        processor: Any processor.
        seed: The seed from which the stages' seeds are derived, or None for a random one.
    """
    stages = list(_with_reseed(processor))
    # The key keeps these seeds apart from those that Gymnasium derives for the game.
    seeds = np.random.SeedSequence(checks.seed(seed), spawn_key=[1]).generate_state(len(stages))
    for stage, own in zip(stages, seeds.tolist(), strict=True):
        stage.reseed(own)


def _with_reseed(processor: Processor) -> Iterator[Any]:
    if hasattr(processor, "reseed"):
        yield processor
    elif isinstance(processor, Sequential):
        for stage in processor:
            yield from _with_reseed(stage)


def _call_checked(stage: Processor, timestep: dm_env.TimeStep) -> dm_env.TimeStep | None:
    result = stage(timestep)
    if result is None or isinstance(result, TimeStep):
        return result
    raise TypeError(f"the stage {stage_name(stage)} must return a TimeStep or None, got {result!r:.100}")


def _can_save(stage: Processor) -> bool:
    return hasattr(stage, "get_state") and hasattr(stage, "set_state")
