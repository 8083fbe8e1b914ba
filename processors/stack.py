"""Frame stacking."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from .._internal import checks, states
from ._fast import kernels
from .stage import FIRST, Fields, Stage

MAX_FRAMES = 1024
MAX_BYTES = 1 << 30
PADDINGS = ("zeros_after", "zeros_before", "repeat_first")


@dataclasses.dataclass(eq=False)
class FrameStack(Stage):
    """The last `num_frames` observations, oldest first, along a new `axis`: -1 or 0.

    `padding` fills the stack at an episode's start. With frames a and b so far:

        "zeros_after"  a b 0 0        "zeros_before"  0 0 a b        "repeat_first"  a a a b
    """

    num_frames: int = 4
    padding: str = "zeros_after"
    axis: int = -1

    _keeps_bounds = True

    def __post_init__(self) -> None:
        self.num_frames = checks.integer("num_stacked_frames", self.num_frames, 1, MAX_FRAMES)
        self.axis = checks.integer("axis", self.axis, -1, 0)
        checks.choice("padding", self.padding, PADDINGS)
        self.reset()

    def reset(self) -> None:
        self._frames: tuple[np.ndarray, ...] = ()
        self._trailing_zeros = 0

    def _apply(self, fields: Fields) -> Fields:
        step_type, reward, discount, observation = fields
        return self._adopt((step_type, reward, discount, self._array(observation).copy()))

    def _adopt(self, fields: Fields) -> Fields:
        """`_apply` for a contiguous array that nobody else holds."""
        step_type, reward, discount, frame = fields
        frames, zeros = self._frames, self._trailing_zeros
        if step_type == FIRST:
            frames, zeros = self._start(frame)
        elif not frames:
            raise self._needs_first()
        elif zeros:
            frames, zeros = (*frames[:-zeros], frame, *frames[len(frames) - zeros + 1 :]), zeros - 1
        else:
            frames = frames[1:] + (frame,)  # noqa: RUF005

        native = kernels.native()
        stack = native and native.stack(frames, self.axis == -1)
        if stack is None or self.num_frames == 1:  # Otherwise the kernel has compared the frames.
            before = frame if step_type == FIRST else self._frames[0]
            if before.shape != frame.shape or before.dtype != frame.dtype:
                self._check_unchanged((before.dtype.name, before.shape), (frame.dtype.name, frame.shape))
            stack = np.stack(frames, self.axis)
        self._frames, self._trailing_zeros = frames, zeros
        return step_type, reward, discount, stack

    def _start(self, frame: np.ndarray) -> tuple[tuple[np.ndarray, ...], int]:
        if frame.nbytes * self.num_frames > MAX_BYTES:
            raise ValueError(
                f"a stack of {self.num_frames} frames of shape {frame.shape} is past the limit of 1 GiB: "
                "use fewer or smaller frames"
            )
        filler = (frame if self.padding == "repeat_first" else np.zeros_like(frame),) * (self.num_frames - 1)
        return ((frame, *filler), len(filler)) if self.padding == "zeros_after" else ((*filler, frame), 0)

    def get_state(self) -> dict[str, Any]:
        return states.encode({"frames": list(self._frames), "trailing_zeros": self._trailing_zeros})

    def set_state(self, state: dict[str, Any]) -> None:
        state = states.decode(state)
        self._frames, self._trailing_zeros = tuple(state["frames"]), state["trailing_zeros"]
