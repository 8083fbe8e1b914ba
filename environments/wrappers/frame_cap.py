"""A cap on a game's frames."""

from __future__ import annotations

from typing import Any

import dm_env

from ..._internal import checks
from ..base import Ending
from .base import EpisodeWrapper


class FrameCap(EpisodeWrapper):
    """Truncates a game that lasts too long.

    Args:
        environment: A game that gives every frame.
        max_frames: The frames allowed after the game's first timestep. A lost life does not restart the count.
    """

    def __init__(self, environment: dm_env.Environment, max_frames: int) -> None:
        super().__init__(environment)
        self._max_frames = self.remaining = checks.integer("max_episode_frames", max_frames, 1)

    def reset(self) -> dm_env.TimeStep:
        self.running, game = False, self.tally
        first = self.inner.reset()
        if self.ending == Ending.LIFE_LOST | Ending.CAP and self.tally is game:
            # A life was lost on the frame that reached the cap. The inner wrapper knows nothing of the cap, so its
            # reset continued the old game. A second reset starts a new one.
            first = self.inner.reset()
        if self.ending is not Ending.LIFE_LOST or self.tally is not game:
            self.remaining = self._max_frames
        return self._begin(first)

    def step(self, action: Any) -> dm_env.TimeStep:
        if not self.running:
            return self.reset()
        timestep = super().step(action)
        self.remaining -= 1
        return timestep if self.remaining else self._end(timestep, Ending.CAP)

    def _describe(self) -> str:
        return f"FrameCap({self._max_frames})"

    def _own_state(self) -> dict[str, Any]:
        return {"remaining": self.remaining}

    def _set_own_state(self, state: dict[str, Any]) -> None:
        self.remaining = state["remaining"]
