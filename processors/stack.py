"""Frame stacking."""

from __future__ import annotations

import dataclasses

import dm_env
import numpy as np

from .._internal import checks, plain_data
from . import inputs
from .stage import Stateful, added_later, settings_repr

MAX_STACKED_FRAMES = 1024
MAX_BYTES = 1 << 30
PADDINGS = ("zeros_after", "zeros_before", "repeat_first")


@dataclasses.dataclass(eq=False)
class FrameStack(Stateful):
    """Stacks the last pictures along a new axis.

    Args:
        num_frames: The pictures in a stack.
        padding: What fills the stack at an episode's start. After the pictures a and b, "zeros_after" gives
            `a b 0 0`, "zeros_before" gives `0 0 a b` and "repeat_first" gives `a a a b`.
        axis: Where the new axis goes: -1 for last, or 0 for first.
        newest_first: Whether the whole stack is reversed, so that "zeros_before" gives `b a 0 0`.
    """

    num_frames: int = 4
    padding: str = "zeros_after"
    axis: int = -1
    newest_first: bool = added_later(False)

    state_attributes = ("frames",)
    __repr__ = settings_repr

    def __post_init__(self) -> None:
        self.num_frames = checks.integer("num_stacked_frames", self.num_frames, 1, MAX_STACKED_FRAMES)
        self.axis = checks.integer("axis", self.axis, -1, 0)
        self.newest_first = checks.boolean("newest_first", self.newest_first)
        checks.choice("padding", self.padding, PADDINGS)
        self.reset()

    def reset(self) -> None:
        self.frames: tuple[np.ndarray, ...] = ()

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        frame = inputs.array(self, timestep).copy()
        if timestep.first():
            earlier = self._before_first(frame)
        else:
            inputs.after_first(self, self.frames)
            inputs.same_form(self, inputs.form(self.frames[-1]), frame)
            earlier = self.frames
        self.frames = (*earlier, frame)[-self.num_frames :]
        pictures = [*self.frames, *(np.zeros_like(frame) for _ in range(len(self.frames), self.num_frames))]
        return timestep._replace(observation=np.stack(pictures[::-1] if self.newest_first else pictures, self.axis))

    def _before_first(self, frame: np.ndarray) -> tuple[np.ndarray, ...]:
        if frame.nbytes * self.num_frames > MAX_BYTES:
            raise ValueError(
                f"a stack of {self.num_frames} pictures of shape {frame.shape} is past the limit of 1 GiB: "
                "use fewer or smaller pictures"
            )
        filler = frame if self.padding == "repeat_first" else np.zeros_like(frame)
        return () if self.padding == "zeros_after" else (filler,) * self.num_frames


@plain_data.register
class Resumed(dm_env.TimeStep):
    """A FIRST timestep that goes on in the same game, after a lost life. `_replace` keeps the type."""

    __slots__ = ()


class FrameStackAcrossLives(FrameStack):
    """A FrameStack that keeps its pictures when an episode goes on in the same game, as EnvPool's does.

    It needs the environment of its recipe, which marks such episodes.
    """

    def reset(self) -> None:
        # A reset comes between any two episodes. Only the next FIRST tells whether the pictures are still wanted.
        self.frames = getattr(self, "frames", ())

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        resumed = isinstance(timestep, Resumed) and self.frames
        stacked = super().__call__(dm_env.transition(0.0, timestep.observation) if resumed else timestep)
        return dm_env.TimeStep(*timestep[:3], stacked.observation)


@dataclasses.dataclass(eq=False)
class ChannelHistory(Stateful):
    """Takes channel i of a (height, width, channels) picture from `ages[i]` timesteps ago.

    Pictures before an episode's first count as that first one.
    """

    ages: tuple[int, ...] = (6, 3, 0)

    state_attributes = ("_newest_first",)

    def __post_init__(self) -> None:
        if not isinstance(self.ages, tuple | list) or not self.ages:
            raise ValueError(f"ages must be one whole number for each channel, such as (6, 3, 0), got {self.ages!r}")
        self.ages = checks.integers("ages", self.ages, len(self.ages), 0, MAX_STACKED_FRAMES)
        self.reset()

    def reset(self) -> None:
        self._newest_first: tuple[np.ndarray, ...] = ()

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        frame = inputs.array(self, timestep).copy()
        if frame.shape[2:] != (len(self.ages),):
            raise ValueError(
                f"{self!r} needs a picture of shape (height, width, {len(self.ages)}), got {frame.shape}: "
                "give one age for each channel"
            )
        if timestep.first():
            self._newest_first = (frame,) * (max(self.ages) + 1)
        else:
            inputs.after_first(self, self._newest_first)
            inputs.same_form(self, inputs.form(self._newest_first[0]), frame)
            self._newest_first = (frame, *self._newest_first[:-1])
        channels = [self._newest_first[age][..., channel] for channel, age in enumerate(self.ages)]
        return timestep._replace(observation=np.stack(channels, axis=-1))
