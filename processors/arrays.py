"""Stages that rearrange or convert one array. Each gives a new, contiguous one."""

from __future__ import annotations

import dataclasses

import dm_env
import numpy as np

from .._internal import checks
from . import inputs


@dataclasses.dataclass(frozen=True)
class Crop:
    """Keeps a part of a picture.

    Args:
        rows: (start, stop) as in a slice, or None for all rows.
        columns: The same for the columns.
    """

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
        frame = inputs.at_least(self, timestep.observation, bottom or 1, right or 1)
        return timestep._replace(observation=frame[top:bottom, left:right].copy())


@dataclasses.dataclass(frozen=True)
class Thin:
    """Shrinks a picture by dropping rows and columns.

    Args:
        stride: Every `stride`-th row and column is kept, starting with the first.
    """

    stride: int = 2

    def __post_init__(self) -> None:
        checks.store(self, stride=checks.integer("stride", self.stride, 1, inputs.MAX_SIDE))

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        frame = inputs.at_least(self, timestep.observation, 1, 1)
        return timestep._replace(observation=frame[:: self.stride, :: self.stride].copy())


@dataclasses.dataclass(frozen=True)
class FillRows:
    """Paints over whole rows of a picture.

    Args:
        rows: The numbers of the rows.
        value: What each of their pixels becomes, from 0 to 255.
    """

    rows: tuple[int, ...]
    value: int

    def __post_init__(self) -> None:
        rows = tuple(checks.integer("each row", row, 0, inputs.MAX_SIDE - 1) for row in self.rows)
        checks.store(self, rows=rows, value=checks.integer("value", self.value, 0, 255))

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        frame = inputs.at_least(self, timestep.observation, max(self.rows, default=0) + 1, 1).copy()
        frame[list(self.rows)] = self.value
        return timestep._replace(observation=frame)


@dataclasses.dataclass(frozen=True)
class SwapAxes:
    """Swaps two axes, by default height and width.

    Args:
        first: One axis.
        second: The other.
    """

    first: int = 0
    second: int = 1

    def __post_init__(self) -> None:
        checks.integers("the axes", (self.first, self.second), 2, -8, 7)

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        frame = inputs.array(self, timestep.observation)
        return timestep._replace(observation=frame.swapaxes(self.first, self.second).copy())


@dataclasses.dataclass(frozen=True)
class TruncateToBytes:
    """Turns floats from 0 to 255 into `uint8`, and drops the fraction."""

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        frame = inputs.array(self, timestep.observation)
        # What a cast makes of any other value depends on the CPU.
        if not (frame.min() >= 0 and frame.max() < 256):
            raise ValueError(f"TruncateToBytes needs values from 0 to 255, got {frame.min()} to {frame.max()}")
        return timestep._replace(observation=frame.astype(np.uint8, "C"))


@dataclasses.dataclass(frozen=True)
class ScaleToFloat:
    """Turns bytes into float32 from 0 to 1."""

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        frame = inputs.array(self, timestep.observation)
        if frame.dtype != np.uint8:
            raise ValueError(f"ScaleToFloat needs uint8 values, got {frame.dtype}")
        return timestep._replace(observation=np.divide(frame, np.float32(255), dtype=np.float32, order="C"))
