"""Making an episode of each life. `recipes.Lives` chooses the rule."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import dm_env
import numpy as np

from ..._internal import checks
from ...processors import picture_metadata
from ...processors.repeat import MAX_REPEATS
from ...processors.stack import Resumed
from ..base import Ending
from .base import EpisodeWrapper
from .starts import hold, reopen, require_raw_frames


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
            return self._begin(dm_env.restart((picture_metadata.pool(self.frames), np.int32(self.lives))))
        first = self.inner.reset()
        picture, lives = first.observation
        self.frames, self.checked_lives = picture_metadata.frames_of(picture_metadata.copy(picture)), int(lives)
        return self._begin(first)

    def note_frame(self, picture: np.ndarray) -> None:
        raise NotImplementedError

    def _describe(self) -> str:
        return f"{type(self).__name__}({self.num_frames}, {self.num_pooled})"

    def _own_state(self) -> dict[str, Any]:
        frames = [(frame, picture_metadata.origin_of(frame).gray) for frame in self.frames]
        return {"frames": frames, "position": self.position, "lives": self.checked_lives, "life_lost": self.life_lost}

    def _set_own_state(self, state: dict[str, Any]) -> None:
        self.frames = tuple(
            picture_metadata.with_origin(frame, picture_metadata.Origin(gray)) for frame, gray in state["frames"]
        )
        self.position, self.checked_lives, self.life_lost = state["position"], state["lives"], state["life_lost"]


class LowestLives(UnbrokenLives):
    """Ends the episode after a repeat in which lives fell below their lowest count in this game."""

    def step(self, action: Any) -> dm_env.TimeStep:
        if not self.running:
            return self.reset()
        timestep = super().step(action)
        picture, lives = timestep.observation
        self.note_frame(picture_metadata.copy(picture))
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
        self.note_frame(picture_metadata.copy(picture))
        before, self.checked_lives = self.checked_lives, int(lives)
        if lives < before and self.ending in (None, Ending.CAP):
            # Black stands for a buffer that is still empty. Without it, ActionRepeat would pool a lone frame anew.
            frames = tuple(self.frames)
            shown = picture_metadata.pool(frames if len(frames) > 1 else (*frames, np.zeros_like(picture)))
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
