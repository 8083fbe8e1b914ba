"""Motion in one picture: each colour channel from another moment."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from .._internal import checks, states
from .stack import MAX_FRAMES
from .stage import FIRST, Fields, Stage


@dataclasses.dataclass(eq=False)
class ChannelHistory(Stage):
    """Takes channel i of a (height, width, channels) picture from `ages[i]` timesteps ago.

    Pictures before an episode's first count as that first one.
    """

    ages: tuple[int, ...] = (6, 3, 0)

    _keeps_bounds = True

    def __post_init__(self) -> None:
        if not isinstance(self.ages, tuple | list) or not self.ages:
            raise ValueError(f"ages must be one whole number for each channel, such as (6, 3, 0), got {self.ages!r}")
        self.ages = checks.integers("ages", self.ages, len(self.ages), 0, MAX_FRAMES)
        self.reset()

    def reset(self) -> None:
        self._newest_first: tuple[np.ndarray, ...] = ()

    def _apply(self, fields: Fields) -> Fields:
        step_type, reward, discount, observation = fields
        frame = self._array(observation).copy()
        if frame.shape[2:] != (len(self.ages),):
            raise ValueError(
                f"{self!r} needs a picture of shape (height, width, {len(self.ages)}), got {frame.shape}: "
                "give one age for each channel"
            )
        if step_type == FIRST:
            self._newest_first = (frame,) * (max(self.ages) + 1)
        elif not self._newest_first:
            raise self._needs_first()
        else:
            before = self._newest_first[0]
            self._check_unchanged((before.dtype.name, before.shape), (frame.dtype.name, frame.shape))
            self._newest_first = (frame, *self._newest_first[:-1])
        channels = [self._newest_first[age][..., channel] for channel, age in enumerate(self.ages)]
        return step_type, reward, discount, np.stack(channels, axis=-1)

    def get_state(self) -> dict[str, Any]:
        return states.encode({"frames": self._newest_first})

    def set_state(self, state: dict[str, Any]) -> None:
        self._newest_first = states.decode(state)["frames"]
