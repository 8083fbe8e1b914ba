"""Motion in one picture: each colour channel from another moment."""

from __future__ import annotations

import dataclasses
from typing import Any

import dm_env
import numpy as np

from .._internal import checks, states
from . import inputs
from .stack import MAX_STACKED_FRAMES


@dataclasses.dataclass(eq=False)
class ChannelHistory:
    """Takes channel i of a (height, width, channels) picture from `ages[i]` timesteps ago.

    Pictures before an episode's first count as that first one.
    """

    ages: tuple[int, ...] = (6, 3, 0)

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

    def get_state(self) -> dict[str, Any]:
        return states.encode({"frames": self._newest_first})

    def set_state(self, state: dict[str, Any]) -> None:
        frames = states.decode(state["frames"])
        states.require_frames(frames, 0, max(self.ages) + 1)
        self._newest_first = tuple(frames)
