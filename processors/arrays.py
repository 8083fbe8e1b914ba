"""Stages that rearrange or convert one array. Each gives a new, contiguous one."""

from __future__ import annotations

import dataclasses
import numbers

import dm_env
import numpy as np

from .._internal import checks
from . import inputs


@dataclasses.dataclass(frozen=True)
class Crop:
    """Keeps a part of a picture. `rows` and `columns` are each (start, stop) as in a slice, or None for all."""

    rows: tuple[int, int] | None = None
    columns: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        for name, span in ("rows", self.rows), ("columns", self.columns):
            if span is not None:
                start, stop = checks.integers(name, span, 2, 0, inputs.MAX_SIDE)
                if start >= stop:
                    raise ValueError(f"{name} must be (start, stop) with start below stop, got {span!r}")
                checks.store(self, **{name: (start, stop)})

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        top, bottom = self.rows or (0, None)
        left, right = self.columns or (0, None)
        frame = inputs.at_least(self, timestep, bottom or 1, right or 1)
        return timestep._replace(observation=frame[top:bottom, left:right].copy())


@dataclasses.dataclass(frozen=True)
class Thin:
    """Shrinks a picture by keeping every `stride`-th row and column, starting with the first."""

    stride: int = 2

    def __post_init__(self) -> None:
        checks.store(self, stride=checks.integer("stride", self.stride, 1, inputs.MAX_SIDE))

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        frame = inputs.at_least(self, timestep, 1, 1)
        return timestep._replace(observation=frame[:: self.stride, :: self.stride].copy())


@dataclasses.dataclass(frozen=True)
class FillRows:
    """Paints the numbered rows of a picture with a value from 0 to 255."""

    rows: tuple[int, ...]
    value: int

    def __post_init__(self) -> None:
        rows = tuple(checks.integer("each row", row, 0, inputs.MAX_SIDE - 1) for row in self.rows)
        checks.store(self, rows=rows, value=checks.integer("value", self.value, 0, 255))

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        frame = inputs.at_least(self, timestep, max(self.rows, default=0) + 1, 1).copy()
        frame[list(self.rows)] = self.value
        return timestep._replace(observation=frame)


@dataclasses.dataclass(frozen=True)
class SwapAxes:
    """Swaps two axes, by default height and width."""

    first: int = 0
    second: int = 1

    def __post_init__(self) -> None:
        checks.integers("the axes", (self.first, self.second), 2, -8, 7)

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        frame = inputs.array(self, timestep)
        return timestep._replace(observation=frame.swapaxes(self.first, self.second).copy())


@dataclasses.dataclass(frozen=True)
class AddAxis:
    """Adds an axis of length 1. A gray picture becomes (1, height, width) for 0, and (height, width, 1) for -1."""

    axis: int = -1

    def __post_init__(self) -> None:
        checks.store(self, axis=checks.integer("axis", self.axis, -8, 7))

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        frame = inputs.array(self, timestep)
        if not -frame.ndim - 1 <= self.axis <= frame.ndim:
            raise ValueError(f"{self!r} needs an axis from {-frame.ndim - 1} to {frame.ndim} for shape {frame.shape}")
        return timestep._replace(observation=np.expand_dims(frame, self.axis).copy())


@dataclasses.dataclass(frozen=True)
class TruncateToBytes:
    """Turns floats from 0 to 255 into `uint8`, and drops the fraction."""

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        frame = inputs.array(self, timestep)
        # What a cast makes of any other value depends on the CPU.
        if not (frame.min() >= 0 and frame.max() < 256):
            raise ValueError(f"TruncateToBytes needs values from 0 to 255, got {frame.min()} to {frame.max()}")
        return timestep._replace(observation=frame.astype(np.uint8, "C"))


@dataclasses.dataclass(frozen=True)
class ScaleToFloat:
    """Turns bytes into float32 from 0 to 1."""

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        frame = inputs.bytes_only(self, timestep)
        return timestep._replace(observation=np.divide(frame, np.float32(255), dtype=np.float32, order="C"))


@dataclasses.dataclass(frozen=True)
class Rescale:
    """Turns bytes into `x / divisor * factor + offset`, with each step rounded to float32.

    Args:
        divisor: A number above 0.
        factor: A number above 0.
        offset: Any number. `Rescale(255, 2, -1)` gives values from -1 to 1.
    """

    divisor: float = 255.0
    factor: float = 1.0
    offset: float = 0.0

    def __post_init__(self) -> None:
        divisor, factor = checks.positive("divisor", self.divisor), checks.positive("factor", self.factor)
        if not isinstance(self.offset, numbers.Real) or not abs(255 / divisor * factor) + abs(self.offset) < 1e30:
            raise ValueError(f"Rescale needs numbers that give finite float32 values, got {self!r}")
        checks.store(self, divisor=divisor, factor=factor, offset=float(self.offset))

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        frame = inputs.bytes_only(self, timestep).astype(np.float32, "C")
        divisor, factor, offset = map(np.float32, (self.divisor, self.factor, self.offset))
        return timestep._replace(observation=frame / divisor * factor + offset)


@dataclasses.dataclass(frozen=True)
class ChannelsFirst:
    """Turns (height, width, channels) into (channels, height, width)."""

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        frame = inputs.axes(self, timestep, 3, "a picture of shape (height, width, channels)")
        return timestep._replace(observation=frame.transpose(2, 0, 1).copy())


@dataclasses.dataclass(frozen=True)
class MergeChannels:
    """Joins the stack and the colours of stacked RGB pictures into one axis, picture after picture.

    Args:
        axis: The `axis` of the FrameStack before it. Four pictures give (height, width, 12) for -1, as
            Stable-Baselines3 does, and (12, height, width) for 0, as EnvPool does.
    """

    axis: int = -1

    def __post_init__(self) -> None:
        checks.store(self, axis=checks.integer("axis", self.axis, -1, 0))

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        stack = inputs.axes(self, timestep, 4, "a stack of colour pictures")
        pictures = stack.transpose(0, 3, 1, 2) if self.axis == 0 else stack.transpose(3, 0, 1, 2)
        return timestep._replace(observation=np.ascontiguousarray(np.concatenate(pictures, self.axis)))
