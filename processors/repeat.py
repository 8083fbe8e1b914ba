"""Action repeat: several frames in, one timestep out."""

from __future__ import annotations

import collections
import dataclasses
from typing import Any

import numpy as np

from .._internal import checks, states
from .screens import Screen, pixels_of, single_frames
from .stage import FIRST, MID, Fields, Stage

MAX_REPEATS = 1_000


@dataclasses.dataclass(eq=False)
class ActionRepeat(Stage):
    """Gives None until `num_repeats` frames have come, then their summed reward and multiplied discount.

    The observation is a tuple of the last `num_kept_frames` frames, never more than one repeat has.

        frame in     F  M  M  M  M     M  L
        out          F  -  -  -  M     -  L
        kept         0           3,4      5,6 (short_repeat="last_frames"); black (short_repeat="black")

    `short_repeat` is the rule for an episode that ends inside a repeat. "last_frames" keeps the last
    frames that were played. "black", DQN Zoo's, counts the missing ones as black with discount 0.
    """

    num_repeats: int = 4
    num_kept_frames: int = 2
    short_repeat: str = "last_frames"

    _takes_screens = True

    def __post_init__(self) -> None:
        self.num_repeats = checks.integer("num_action_repeats", self.num_repeats, 1, MAX_REPEATS)
        self.num_kept_frames = checks.integer("num_pooled_frames", self.num_kept_frames, 1, MAX_REPEATS)
        self._pads = checks.choice("short_repeat", self.short_repeat, ("last_frames", "black")) == "black"
        # With padding, the frames before this many are never looked at.
        self._unread = max(self.num_repeats - self.num_kept_frames, 0) if self._pads else 0
        self._wanted = self._unread, self.num_kept_frames
        self.reset()

    def reset(self) -> None:
        self._shape: tuple[int, ...] | None = None
        self._dtype = Screen.dtype
        self._frames: collections.deque[Any] = collections.deque(maxlen=min(self.num_kept_frames, self.num_repeats))
        self._count = 0
        self._reward: Any = 0
        self._discount: Any = 1

    def _apply(self, fields: Fields) -> Fields | None:
        lent = self._take_frame(fields)
        return lent and (*lent[:3], tuple(frame.copy() for frame in lent[3]))

    def _lend(self, fields: Fields) -> Fields | None:
        """`_apply` before a MaxPool, which needs no copies and takes a run of screens in place of a tuple."""
        step_type, reward, discount, screen = fields
        if type(screen) is not Screen or step_type == FIRST:
            return self._take_frame(fields)
        if len(screen.frames) == self.num_repeats:
            kept = Screen(screen.frames[-self.num_kept_frames :], screen.palette)
            if not self._pads:
                self._frames.clear()
                self._frames.append(kept)
            return step_type, reward, discount, kept
        *earlier, last = single_frames([screen])
        for frame in earlier:
            self._take_frame((MID, 0.0, 1.0, frame))  # A run carries its whole reward on its last frame.
        return self._take_frame((step_type, reward, discount, last))

    def _kept_frames(self) -> tuple[Any, ...]:
        return tuple(single_frames(self._frames)[-min(self.num_kept_frames, self.num_repeats) :])

    def _take_frame(self, fields: Fields) -> Fields | None:
        step_type, reward, discount, frame = fields
        if step_type == FIRST:
            return self._start(frame)
        if getattr(frame, "shape", False) != self._shape or frame.dtype != self._dtype:
            if self._shape is None:
                raise self._needs_first()
            self._check_unchanged(self._shape, self._array(pixels_of(frame)).shape)
            self._check_unchanged(self._dtype, frame.dtype)
        if reward is None or discount is None:
            raise ValueError(f"only a FIRST timestep may lack a number, got reward={reward} and discount={discount}")

        reward, discount, count = self._reward + reward, self._discount * discount, self._count + 1
        if count < self.num_repeats and step_type == MID:
            if count > self._unread:
                self._frames.append(frame.copy())
            self._reward, self._discount, self._count = reward, discount, count
            return None

        self._reward, self._discount, self._count = 0, 1, 0
        if not self._pads:
            self._frames.append(frame.copy())
            return step_type, reward, discount, self._kept_frames()
        frames = (*self._frames, frame) if count > self._unread else (np.zeros_like(pixels_of(frame)),)
        self._frames.clear()
        return step_type, reward, discount if count == self.num_repeats else 0.0, frames

    def _start(self, frame: Any) -> Fields:
        shape = frame.shape if type(frame) is Screen else self._array(frame).shape
        self.reset()
        self._shape, self._dtype = shape, frame.dtype
        if not self._pads:
            self._frames.append(frame.copy())
        return FIRST, None, None, (frame,)

    def get_state(self) -> dict[str, Any]:
        frames = list(pixels_of(self._kept_frames()))
        sums = {"count": self._count, "reward": self._reward, "discount": self._discount}
        return states.encode({"shape": self._shape, "dtype": self._dtype.str, "frames": frames, **sums})

    def set_state(self, state: dict[str, Any]) -> None:
        state = states.decode(state)
        self.reset()
        self._shape, self._dtype = state["shape"], np.dtype(state["dtype"])
        self._frames.extend(state["frames"])
        self._count, self._reward, self._discount = state["count"], state["reward"], state["discount"]
