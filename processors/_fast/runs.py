"""Faster ways through the usual timesteps of stages that compute no pixels.

Each class reads and writes the state in the stages themselves, and leaves every unusual timestep to them.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from dm_env import StepType, TimeStep

from ..stack import FrameStack
from . import kernels
from .passes import Pass, define, new_timestep

MID = StepType.MID
_MOST_REMEMBERED = 1024


class Repeat:
    """Stands for an optional ZeroDiscountOnLifeLoss and SelectPicture, and an ActionRepeat whose frames are only read.

    It copies no frame that cannot reach the output, and lends the output's frames instead of copying them.
    """

    def __init__(self, watcher: Any, selector: Any, repeat: Any) -> None:
        self._stages = [stage for stage in (watcher, selector, repeat) if stage]
        self.watcher, self.selects, self.repeat = watcher, selector is not None, repeat

    def __call__(self, timestep: TimeStep) -> TimeStep | None:
        step_type, reward, discount, frame = timestep
        repeat = self.repeat
        if self.selects:
            if type(frame) is not tuple or len(frame) != 2:
                return self._define(timestep)
            frame, lives = frame
            if self.watcher and int(lives) != self.watcher.lives:
                return self._define(timestep)
        usual = step_type is MID and type(frame) is np.ndarray and reward is not None and discount is not None
        if not usual or (frame.shape, frame.dtype) != repeat.form:
            return self._define(timestep)

        reward, discount = repeat.reward + reward, repeat.discount * discount
        missing, kept = repeat.num_repeats - repeat.count - 1, repeat.num_kept_frames
        if kept > repeat.num_repeats:
            kept = repeat.num_repeats
        pads = repeat.short_repeat == "black"
        if missing > 0:
            if missing < kept or not pads:
                repeat.frames = (*repeat.frames, frame.copy())[-kept:]
            repeat.count, repeat.reward, repeat.discount = repeat.count + 1, reward, discount
            return None
        frames = (*repeat.frames, frame if pads else frame.copy())[-kept:]
        repeat.frames, repeat.count, repeat.reward, repeat.discount = () if pads else frames, 0, 0, 1
        return new_timestep((MID, reward, discount, frames))

    def _define(self, timestep: TimeStep) -> TimeStep | None:
        """Like Sequential, it lets the watcher forget a frame that is refused."""
        lives = self.watcher and self.watcher.lives
        try:
            return define(self._stages, timestep)
        except Exception:
            if self.watcher:
                self.watcher.lives = lives
            raise


class Stack:
    """Stands for a FrameStack. With `adopts`, it keeps each picture without a copy."""

    def __init__(self, stage: FrameStack, adopts: bool) -> None:
        self.stage, self._adopts, self._stack = stage, adopts, kernels.native().stack

    def __call__(self, timestep: TimeStep) -> TimeStep:
        step_type, reward, discount, picture = timestep
        stage = self.stage
        if step_type and len(stage.frames) == stage.num_frames > 1 and type(picture) is np.ndarray:
            frames = stage.frames[1:] + (picture if self._adopts else picture.copy(),)  # noqa: RUF005
            if (stack := self._stack(frames, stage.axis == -1)) is not None:
                stage.frames = frames
                return new_timestep((step_type, reward, discount, stack))
        return stage(timestep)


class Scalars:
    """Stands for stages that map a reward and a discount to new ones. A game has few of those, so it remembers."""

    def __init__(self, stages: Sequence[Any]) -> None:
        self._stages = stages
        self.results: dict[tuple[float, float], tuple[Any, Any]] = {}

    def __call__(self, timestep: TimeStep) -> TimeStep:
        step_type, reward, discount, observation = timestep
        if step_type is not MID or type(reward) is not float or type(discount) is not float:
            return define(self._stages, timestep)
        if (result := self.results.get((reward, discount))) is None:
            result = define(self._stages, timestep)[1:3]
            if len(self.results) < _MOST_REMEMBERED:
                self.results[reward, discount] = result
        return new_timestep((MID, result[0], result[1], observation))


def native_tail(processors: Sequence[Any]) -> Any:
    """Runs `processors` in one native call: the leading passes, a Stack after those, and Scalars at the end."""
    passes = list(itertools.takewhile(lambda processor: type(processor) is Pass, processors))
    following, last = [*processors, None][len(passes)], [None, *processors][-1]
    stack = following.stage if type(following) is Stack else None
    scalars = last.results if type(last) is Scalars else None
    return kernels.native().tail(
        processors, len(passes), bool(passes) and passes[0].pools, stack, scalars, MID, TimeStep
    )
