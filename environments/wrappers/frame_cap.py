"""A cap on a game's frames."""

from __future__ import annotations

from typing import Any

import ale_py
import dm_env

from ..._internal import checks
from ..base import Ending
from .base import EpisodeWrapper


class FrameCap(EpisodeWrapper):
    """Truncates a game that lasts too long.

    Args:
        environment: A game that gives every frame.
        max_frames: The frames allowed after the game's first timestep. A lost life does not restart the count.
        counts_reset: Whether the frames that ALE has played before that timestep count too, as in ALE's own cap.
            In some games its reset plays a few.
    """

    state_attributes = (*EpisodeWrapper.state_attributes, "remaining")

    def __init__(self, environment: dm_env.Environment, max_frames: int, *, counts_reset: bool = False) -> None:
        super().__init__(environment)
        self._max_frames = self.remaining = checks.integer("max_episode_frames", max_frames, 1)
        self._counts_reset = checks.boolean("counts_reset", counts_reset) and isinstance(self.ale, ale_py.ALEInterface)

    def reset(self) -> dm_env.TimeStep:
        self.running, game = False, self.tally
        first = self.inner.reset()
        if self.ending == Ending.LIFE_LOST | Ending.CAP and self.tally is game:
            # A life was lost on the frame that reached the cap. The inner wrapper knows nothing of the cap, so its
            # reset continued the old game. A second reset starts a new one.
            first = self.inner.reset()
        if self.ending is not Ending.LIFE_LOST or self.tally is not game:
            played = self.ale.getEpisodeFrameNumber() if self._counts_reset else 0
            self.remaining = max(self._max_frames - played, 1)
        return self._begin(first)

    def step(self, action: Any) -> dm_env.TimeStep:
        if not self.running:
            return self.reset()
        timestep = super().step(action)
        self.remaining -= 1
        return timestep if self.remaining else self._end(timestep, Ending.CAP)

    def _describe(self) -> str:
        return f"FrameCap({self._max_frames}{', counts_reset=True' if self._counts_reset else ''})"
