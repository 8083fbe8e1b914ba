"""Wrappers that end episodes early: at a lost life, or at a cap."""

from __future__ import annotations

from typing import Any

import dm_env

from ..._internal import checks
from ...processors.repeat import MAX_REPEATS
from ...processors.screens import Wanted
from ...processors.stage import LAST
from ..base import Ending, Run
from .base import EpisodeWrapper
from .starts import hold_and_pool, require_raw_frames


class EpisodicLife(EpisodeWrapper):
    """Ends the episode, with discount 0, when lives fall and are still above 0. Observations are (rgb, lives).

    Lives are checked every `num_frames`. Only the reset that follows a lost life goes on in the same game:
    it plays `num_frames` no-ops and shows the maximum of the last `num_pooled_frames`.
    """

    def __init__(self, environment: dm_env.Environment, num_frames: int = 1, num_pooled_frames: int = 1) -> None:
        super().__init__(environment)
        require_raw_frames(self)
        self._num_frames = checks.integer("num_frames", num_frames, 1, MAX_REPEATS)
        self._num_pooled = checks.integer("num_pooled_frames", num_pooled_frames, 1, MAX_REPEATS)
        self._checked_lives = 0
        self._until_check = self._num_frames

    def _start(self) -> dm_env.TimeStep:
        first = None
        if self.ending is Ending.LIFE_LOST:
            first, last = hold_and_pool(self, self.noop_action, self._num_frames, self._num_pooled)
        if first is None or last[0] == LAST:
            first = self._inner.reset()
        self._checked_lives, self._until_check = int(first.observation[1]), self._num_frames
        return first

    def _hold(self, action: Any, count: int, wanted: Wanted) -> Run:
        # A hold stops where lives change, so checking every frame needs no shorter holds.
        if count > self._until_check and self._num_frames > 1:
            count = self._until_check
        fields, played = EpisodeWrapper._hold(self, action, count, wanted)
        self._until_check -= played
        if self._until_check <= 0 or fields[0] == LAST:
            before, self._checked_lives, self._until_check = self._checked_lives, int(fields[3][1]), self._num_frames
            if 0 < self._checked_lives < before and self.ending in (None, Ending.CAP):
                fields = self._end(fields, Ending.LIFE_LOST)
        return fields, played

    def _describe(self) -> str:
        return f"EpisodicLife({self._num_frames}, {self._num_pooled})"

    def _own_state(self) -> dict[str, Any]:
        return {"lives": self._checked_lives, "until_check": self._until_check}

    def _set_own_state(self, state: dict[str, Any]) -> None:
        self._checked_lives, self._until_check = state["lives"], state["until_check"]


class FrameCap(EpisodeWrapper):
    """Truncates a game `max_frames` steps after its FIRST timestep. A lost life does not restart the count."""

    def __init__(self, environment: dm_env.Environment, max_frames: int) -> None:
        super().__init__(environment)
        self._max_frames = self._remaining = checks.integer("max_episode_frames", max_frames, 1)

    def _start(self) -> dm_env.TimeStep:
        game = self.tally
        first = self._inner.reset()
        if self.ending == Ending.LIFE_LOST | Ending.CAP and self.tally is game:
            first = self._inner.reset()  # That reset went on in the capped game. This one is in mid-life.
        if self.ending is not Ending.LIFE_LOST or self.tally is not game:
            self._remaining = self._max_frames
        return first

    def _hold(self, action: Any, count: int, wanted: Wanted) -> Run:
        if count > self._remaining:
            count = self._remaining
        fields, played = EpisodeWrapper._hold(self, action, count, wanted)
        self._remaining -= played
        return fields if self._remaining else self._end(fields, Ending.CAP), played

    def _describe(self) -> str:
        return f"FrameCap({self._max_frames})"

    def _own_state(self) -> dict[str, Any]:
        return {"remaining": self._remaining}

    def _set_own_state(self, state: dict[str, Any]) -> None:
        self._remaining = state["remaining"]
