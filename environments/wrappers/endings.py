"""Wrappers that end episodes early: at a lost life, or at a cap."""

from __future__ import annotations

from typing import Any

import dm_env

from ..._internal import checks
from ...processors.repeat import MAX_REPEATS
from ..base import Ending
from .base import EpisodeWrapper
from .starts import hold, require_raw_frames


class EpisodicLife(EpisodeWrapper):
    """Ends the episode, with discount 0, when lives fall and are still above 0. Observations are (rgb, lives).

    Only the reset that follows a lost life goes on in the same game. It plays `num_frames` no-ops.

    Args:
        environment: A game that gives every frame.
        num_frames: Lives are checked after this many frames.
        num_pooled_frames: How many of the last no-op frames the next episode's first picture pools.
    """

    _name = "EpisodicLife"

    def __init__(self, environment: dm_env.Environment, num_frames: int = 1, num_pooled_frames: int = 1) -> None:
        super().__init__(environment)
        require_raw_frames(self)
        self.num_frames = checks.integer("num_frames", num_frames, 1, MAX_REPEATS)
        self.num_pooled = checks.integer("num_pooled_frames", num_pooled_frames, 1, MAX_REPEATS)
        self.checked_lives, self.until_check = 0, self.num_frames

    def reset(self) -> dm_env.TimeStep:
        self.running, timestep = False, None
        if self.ending is Ending.LIFE_LOST:
            timestep = self._resume()
        if timestep is None or timestep.last():
            timestep = self.inner.reset()
        self.checked_lives, self.until_check = int(timestep.observation[1]), self.num_frames
        return self._begin(dm_env.restart(timestep.observation))

    def _resume(self) -> dm_env.TimeStep:
        return hold(self.inner, self.noop_action, self.num_frames, self.num_pooled)

    def step(self, action: Any) -> dm_env.TimeStep:
        if not self.running:
            return self.reset()
        timestep = super().step(action)
        self.until_check -= 1
        if self.until_check > 0 and not timestep.last():
            return timestep
        before, self.checked_lives, self.until_check = self.checked_lives, int(timestep.observation[1]), self.num_frames
        life_lost = 0 < self.checked_lives < before and self.ending in (None, Ending.CAP)
        return self._end(timestep, Ending.LIFE_LOST) if life_lost else timestep

    def _describe(self) -> str:
        return f"{self._name}({self.num_frames}, {self.num_pooled})"

    def _own_state(self) -> dict[str, Any]:
        return {"lives": self.checked_lives, "until_check": self.until_check}

    def _set_own_state(self, state: dict[str, Any]) -> None:
        self.checked_lives, self.until_check = state["lives"], state["until_check"]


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
