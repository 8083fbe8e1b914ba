"""Making an episode of each life."""

from __future__ import annotations

import dataclasses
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
from .starts import hold, on_pictures, pooled, reopen, require_raw_frames

CHECKS = ("repeat", "frame", "frame_finishing_repeat")
COMPARISONS = ("previous", "first", "lowest")
SEQUELS = ("noop_repeat", "noop_frame", "noop_and_press", "opening", "nothing", "stale_picture")


@dataclasses.dataclass(frozen=True)
class LifeRule:
    """A combination of `EpisodicLife`'s settings that makes sense."""

    checked: str = "repeat"
    compared_with: str = "previous"
    then: str = "noop_repeat"
    zero_counts: bool = False

    def __post_init__(self) -> None:
        checks.choice("value of checked", self.checked, CHECKS)
        checks.choice("value of compared_with", self.compared_with, COMPARISONS)
        checks.choice("value of then", self.then, SEQUELS)
        checks.boolean("zero_counts", self.zero_counts)
        if self.then == "stale_picture" and self.checked != "frame":
            raise ValueError(
                f"then='stale_picture' is for a repeat that is cut short, but checked={self.checked!r} finishes it: "
                "use checked='frame', or then='nothing'"
            )

    @property
    def keeps_frames(self) -> bool:
        """Whether the next episode starts without a frame of its own, on the picture that the last one ended on."""
        return self.then in ("nothing", "stale_picture")

    @property
    def counts_repeats(self) -> bool:
        """Whether the rule depends on a frame's place in its repeat."""
        return self.checked != "frame" or self.then == "stale_picture"


NAMED_RULES = {
    "repeat": LifeRule(),
    "frame": LifeRule("frame", then="noop_frame"),
    "repeat_then_press": LifeRule(then="noop_and_press"),
    "repeat_then_opening": LifeRule(then="opening"),
    "lowest": LifeRule("frame_finishing_repeat", "lowest", "nothing", zero_counts=True),
    "stale": LifeRule("frame", "previous", "stale_picture", zero_counts=True),
}


class EpisodicLife(EpisodeWrapper):
    """Ends the episode, with discount 0, when a life is lost. Observations are (rgb, lives).

    Only the reset that follows a lost life goes on in the same game. A life lost during that reset ends no episode.

    Args:
        environment: A game that gives every frame.
        num_frames: The frames in one of the agent's repeats.
        num_pooled_frames: How many of a repeat's last frames are pooled.
        checked: Lives are checked after each "repeat", or after each "frame", where a loss cuts the repeat short.
            "frame_finishing_repeat" checks after each frame too, but ends the episode only when the repeat is over.
        compared_with: A life is lost if there are fewer than at the "previous" check, than at the episode's "first"
            timestep, or than the "lowest" count at any check in this game.
        then: What is played before the next episode: a "noop_repeat", a "noop_frame", "noop_and_press" for a repeat
            of no-ops and one of action 1, the "opening" that the inner wrappers play in a new game, or "nothing".
            "stale_picture" plays nothing either, and pools the picture from frames that came at the end of a whole
            repeat, so that it may be the previous step's.
        zero_counts: Whether a fall to 0 lives ends an episode, in a game that is not yet over.
    """

    state_attributes = (*EpisodeWrapper.state_attributes, "checked_lives", "position", "life_lost", "_frames_with_gray")

    def __init__(
        self,
        environment: dm_env.Environment,
        num_frames: int = 1,
        num_pooled_frames: int = 1,
        *,
        checked: str = "repeat",
        compared_with: str = "previous",
        then: str = "noop_repeat",
        zero_counts: bool = False,
    ) -> None:
        super().__init__(environment)
        require_raw_frames(self)
        self.rule = LifeRule(checked, compared_with, then, zero_counts)
        self.num_frames = checks.integer("num_frames", num_frames, 1, MAX_REPEATS)
        self.num_pooled = checks.integer("num_pooled_frames", num_pooled_frames, 1, MAX_REPEATS)
        if self.rule.keeps_frames:
            self.num_pooled = min(self.num_pooled, self.num_frames)
        elif checked == "frame" and then == "noop_frame":
            self.num_frames = self.num_pooled = 1  # Repeats play no part.
        self.checked_lives = 0  # The count that lives are compared with.
        self.position = 0  # How many frames of this repeat have been played.
        self.life_lost = False
        self.frames: Iterable[Any] = ()  # What the next first picture is pooled from, if nothing is played.

    def reset(self) -> dm_env.TimeStep:
        self.running, self.position, self.life_lost = False, 0, False
        game = self.tally
        start = self._go_on() if self.ending is Ending.LIFE_LOST else None
        if start is None or start.last():
            start, game = self._new_game(), None
        lives = int(start.observation[1])
        keeps_count = self.rule.compared_with == "lowest" and self.tally is game  # An opening may start a new game.
        self.checked_lives = min(lives, self.checked_lives) if keeps_count else lives
        return self._begin(dm_env.restart(start.observation))

    def _new_game(self) -> dm_env.TimeStep:
        first = self.inner.reset()
        if self.rule.keeps_frames:
            frame = on_pictures(picture_metadata.copy, first.observation[0])
            frames = picture_metadata.frames_of(frame) if isinstance(frame, np.ndarray) else (frame,)
            self.frames = frames[-self.num_pooled :]
        return first

    def _go_on(self) -> dm_env.TimeStep:
        """Plays what comes between two lives."""
        latest: Any = self.latest
        if self.rule.keeps_frames:
            return dm_env.restart((pooled(self.frames, latest.observation[0]), np.int32(self.lives)))
        if self.rule.then == "opening":
            return reopen(self.inner, latest)
        if self.rule.then == "noop_frame":
            return hold(self.inner, self.noop_action, 1, 1)
        timestep = hold(self.inner, self.noop_action, self.num_frames, self.num_pooled)
        if self.rule.then == "noop_and_press" and not timestep.last():
            timestep = hold(self.inner, 1, self.num_frames, self.num_pooled)
        return timestep

    def step(self, action: Any) -> dm_env.TimeStep:
        if not self.running:
            return self.reset()
        timestep = super().step(action)
        frame, lives = timestep.observation
        self._note_frame(frame)
        may_end = self.position == 0 or timestep.last() or self.rule.checked == "frame"
        if may_end or self.rule.checked == "frame_finishing_repeat":
            self._check(int(lives))
        if not (may_end and self.life_lost and self.ending in (None, Ending.CAP)):
            return timestep
        if self.rule.keeps_frames and self.rule.checked == "frame":
            timestep = timestep._replace(observation=(self._picture_of_cut_repeat(frame), lives))
        return self._end(timestep, Ending.LIFE_LOST)

    def _check(self, lives: int) -> None:
        fell = lives < self.checked_lives
        if fell and (lives > 0 or self.rule.zero_counts):
            self.life_lost = True
        if self.rule.compared_with == "previous" or (fell and self.rule.compared_with == "lowest"):
            self.checked_lives = lives

    def _note_frame(self, frame: Any) -> None:
        """Counts a frame of the repeat, and keeps it if the next episode may start on it."""
        slot = self.position - (self.num_frames - self.num_pooled)
        self.position = (self.position + 1) % self.num_frames
        if self.rule.then == "nothing":
            self.frames = (*self.frames, on_pictures(picture_metadata.copy, frame))[-self.num_pooled :]
        elif self.rule.then == "stale_picture" and slot >= 0:
            # Some libraries have one buffer for each pooled frame, and write to it only in a repeat's last frames.
            frames = tuple(self.frames)
            self.frames = (*frames[:slot], on_pictures(picture_metadata.copy, frame), *frames[slot + 1 :])

    def _picture_of_cut_repeat(self, latest: Any) -> Any:
        frames = tuple(self.frames)
        # Black stands for a buffer that is still empty. Without it, ActionRepeat would pool a lone frame anew.
        return pooled(frames if len(frames) > 1 else (*frames, on_pictures(np.zeros_like, latest)), latest)

    def _describe(self) -> str:
        return f"EpisodicLife({self.num_frames}, {self.num_pooled}, {self.rule})"

    @property
    def _frames_with_gray(self) -> list[tuple[Any, Any]]:
        """A saved picture loses its origin, so the emulator's gray goes beside it."""
        return [(frame, on_pictures(_gray_of, frame)) for frame in self.frames]

    @_frames_with_gray.setter
    def _frames_with_gray(self, pairs: list[tuple[Any, Any]]) -> None:
        self.frames = tuple(on_pictures(_with_gray, gray, frame) for frame, gray in pairs)


def _gray_of(picture: np.ndarray) -> np.ndarray | None:
    return picture_metadata.origin_of(picture).gray


def _with_gray(gray: np.ndarray | None, picture: np.ndarray) -> np.ndarray:
    return picture_metadata.with_origin(picture, picture_metadata.Origin(gray))


class MarkResumed(EpisodeWrapper):
    """Tells a `FrameStackAcrossLives` which FIRST timesteps go on in the same game."""

    def reset(self) -> dm_env.TimeStep:
        self.running, game = False, self.tally
        first = self.inner.reset()
        return self._begin(Resumed(*first) if self.ending is Ending.LIFE_LOST and self.tally is game else first)
