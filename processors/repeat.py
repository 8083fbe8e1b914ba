"""Action repeat: several frames in, one timestep out."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import dm_env
import numpy as np

from .._internal import checks
from . import inputs, picture_metadata
from .stage import Stateful

MAX_REPEATS = 1_000
SHORT_REPEATS = ("last_frames", "black")


@dataclasses.dataclass(eq=False)
class ActionRepeat(Stateful):
    """Gives None until a repeat's frames have come, then their summed reward and multiplied discount.

    The observation is a tuple of the last frames, for `MaxPool`. With the defaults:

        frame in     F  M  M  M  M     M  L
        out          F  -  -  -  M     -  L
        kept         0           3,4      5,6

    Args:
        num_repeats: The frames in one repeat.
        num_kept_frames: How many of the last frames are kept, and never more than one repeat has.
        short_repeat: The rule for an episode that ends inside a repeat. "last_frames" keeps the last frames that
            were played. "black", DQN Zoo's rule, counts the missing frames as black ones with discount 0.
    """

    num_repeats: int = 4
    num_kept_frames: int = 2
    short_repeat: str = "last_frames"

    state_attributes = ("form", "_needed_frames", "count", "reward", "discount")

    def __post_init__(self) -> None:
        self.num_repeats = checks.integer("num_action_repeats", self.num_repeats, 1, MAX_REPEATS)
        self.num_kept_frames = checks.integer("num_pooled_frames", self.num_kept_frames, 1, MAX_REPEATS)
        checks.choice("short_repeat", self.short_repeat, SHORT_REPEATS)
        self.reset()

    def reset(self) -> None:
        self.form: Any = None
        self.frames: Sequence[np.ndarray] = ()
        self.count = 0
        self.reward: Any = 0
        self.discount: Any = 1

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep | None:
        frame = inputs.array(self, timestep)
        if timestep.first():
            self.reset()
            self.form, self.frames = inputs.form(frame), (frame.copy(),)
            return timestep._replace(reward=None, discount=None, observation=(picture_metadata.copy(frame),))

        self._check(timestep)
        kept = min(self.num_kept_frames, self.num_repeats)
        self.frames = frames = (*self.frames, frame.copy())[-kept:]
        self.reward, self.discount = self.reward + timestep.reward, self.discount * timestep.discount
        self.count += 1
        missing = max(self.num_repeats - self.count, 0)
        if missing and timestep.mid():
            return None

        reward, discount = self.reward, self.discount
        self.count, self.reward, self.discount = 0, 0, 1
        if missing and self.short_repeat == "black":
            frames, discount = frames[missing - kept :] if missing < kept else (np.zeros_like(frame),), 0.0
        elif timestep.last() and picture_metadata.origin_of(frame).frames:  # A wrapper has chosen what to pool.
            frames = picture_metadata.frames_of(frame)
        return dm_env.TimeStep(timestep.step_type, reward, discount, tuple(frame.copy() for frame in frames))

    def _check(self, timestep: dm_env.TimeStep) -> None:
        inputs.after_first(self, self.form)
        inputs.same_form(self, self.form, timestep.observation)
        if timestep.reward is None or timestep.discount is None:
            raise ValueError(
                "only a FIRST timestep may lack a number, "
                f"got reward={timestep.reward} and discount={timestep.discount}"
            )

    @property
    def _needed_frames(self) -> tuple[np.ndarray, ...]:
        """Without one that the next frame would push out, since whole frames are slow to save."""
        is_full = len(self.frames) == min(self.num_kept_frames, self.num_repeats)
        return tuple(self.frames[1:] if is_full else self.frames)

    @_needed_frames.setter
    def _needed_frames(self, frames: tuple[np.ndarray, ...]) -> None:
        self.frames = frames
