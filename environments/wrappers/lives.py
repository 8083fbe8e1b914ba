"""Other libraries' ways of making an episode of each life. `recipes.Lives` chooses among them and `EpisodicLife`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import dm_env
import numpy as np

from ...processors import origins
from ...processors.stack import Resumed
from ..base import Ending
from .base import EpisodeWrapper
from .endings import EpisodicLife
from .starts import hold, reopen, require_raw_frames


class EpisodicLifeWithPress(EpisodicLife):
    """Holds action 1 for a repeat after the no-ops that open a life. A life lost meanwhile ends no episode."""

    _name = "EpisodicLifeWithPress"

    def _resume(self) -> dm_env.TimeStep:
        timestep = super()._resume()
        return timestep if timestep.last() else hold(self.inner, 1, self.num_frames, self.num_pooled)


class EpisodicLifeWithOpening(EpisodicLife):
    """Opens a life with the no-ops and presses that the inner wrappers play in a new game."""

    _name = "EpisodicLifeWithOpening"

    def _resume(self) -> dm_env.TimeStep:
        return reopen(self.inner, self.latest)


class UnbrokenLives(EpisodeWrapper):
    """A base for rules under which the next life starts at once, with the picture that the last one ended on.

    `frames` are those that this picture would be pooled from, and `position` counts the frames of the repeat so far.
    """

    def __init__(self, environment: dm_env.Environment, num_frames: int, num_pooled_frames: int) -> None:
        super().__init__(environment)
        require_raw_frames(self)
        self.num_frames, self.num_pooled = num_frames, min(num_pooled_frames, num_frames)
        self.frames: Iterable[np.ndarray] = ()
        self.position, self.checked_lives, self.life_lost = 0, 0, False

    def reset(self) -> dm_env.TimeStep:
        self.running, self.position, self.life_lost = False, 0, False
        if self.ending is Ending.LIFE_LOST:
            return self._begin(dm_env.restart((origins.pool(self.frames), np.int32(self.lives))))
        first = self.inner.reset()
        picture, lives = first.observation
        self.frames, self.checked_lives = origins.frames_of(origins.copy(picture)), int(lives)
        return self._begin(first)

    def note_frame(self, picture: np.ndarray) -> None:
        raise NotImplementedError

    def _describe(self) -> str:
        return f"{type(self).__name__}({self.num_frames}, {self.num_pooled})"

    def _own_state(self) -> dict[str, Any]:
        frames = [(frame, origins.origin_of(frame).gray) for frame in self.frames]
        return {"frames": frames, "position": self.position, "lives": self.checked_lives, "life_lost": self.life_lost}

    def _set_own_state(self, state: dict[str, Any]) -> None:
        self.frames = tuple(origins.with_origin(frame, origins.Origin(gray)) for frame, gray in state["frames"])
        self.position, self.checked_lives, self.life_lost = state["position"], state["lives"], state["life_lost"]


class LowestLives(UnbrokenLives):
    """Ends the episode after a repeat in which lives fell below their lowest count in this game."""

    def step(self, action: Any) -> dm_env.TimeStep:
        if not self.running:
            return self.reset()
        timestep = super().step(action)
        picture, lives = timestep.observation
        self.note_frame(origins.copy(picture))
        if lives < self.checked_lives:
            self.checked_lives, self.life_lost = int(lives), True
        if self.life_lost and (self.position == 0 or timestep.last()) and self.ending in (None, Ending.CAP):
            return self._end(timestep, Ending.LIFE_LOST)
        return timestep

    def note_frame(self, picture: np.ndarray) -> None:
        self.frames = (*self.frames, picture)[-self.num_pooled :]
        self.position = (self.position + 1) % self.num_frames


class StaleLives(UnbrokenLives):
    """Ends the episode on the very frame of a lost life, with a picture that may be from the previous step.

    Some libraries keep one buffer for each pooled frame, and write to it only in a repeat's last frames. When a lost
    life cuts the repeat short they pool those buffers as they are, and so does this wrapper.
    """

    def step(self, action: Any) -> dm_env.TimeStep:
        if not self.running:
            return self.reset()
        timestep = super().step(action)
        picture, lives = timestep.observation
        self.note_frame(origins.copy(picture))
        before, self.checked_lives = self.checked_lives, int(lives)
        if lives < before and self.ending in (None, Ending.CAP):
            # Black stands for a buffer that is still empty. Without it, ActionRepeat would pool a lone frame anew.
            frames = tuple(self.frames)
            shown = origins.pool(frames if len(frames) > 1 else (*frames, np.zeros_like(picture)))
            return self._end(timestep._replace(observation=(shown, lives)), Ending.LIFE_LOST)
        return timestep

    def note_frame(self, picture: np.ndarray) -> None:
        frames, slot = tuple(self.frames), self.position - (self.num_frames - self.num_pooled)
        if slot >= 0:
            self.frames = (*frames[:slot], picture, *frames[slot + 1 :])
        self.position = (self.position + 1) % self.num_frames


class MarkResumed(EpisodeWrapper):
    """Tells a `FrameStackAcrossLives` which FIRST timesteps go on in the same game."""

    def reset(self) -> dm_env.TimeStep:
        self.running, game = False, self.tally
        first = self.inner.reset()
        return self._begin(Resumed(*first) if self.ending is Ending.LIFE_LOST and self.tally is game else first)

    def _describe(self) -> str:
        return "MarkResumed"
