"""Stages that rearrange or convert one array. Each returns a new, contiguous one."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from .._internal import checks
from .rendering import MAX_SIDE, PictureStage
from .stage import stage_name


class _ArrayStage(PictureStage):
    def _define(self, observation: Any) -> np.ndarray:
        return self._convert(self._array(observation))

    def _convert(self, frame: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _check_size(self, frame: np.ndarray, height: int, width: int) -> None:
        if frame.ndim < 2 or frame.shape[0] < height or frame.shape[1] < width:
            raise ValueError(
                f"{stage_name(self)} needs a picture of at least {height} by {width}, got shape {frame.shape}"
            )


@dataclasses.dataclass(frozen=True)
class Crop(_ArrayStage):
    """Keeps `rows` and `columns`, each (start, stop) as in a slice, or None for all."""

    rows: tuple[int, int] | None = None
    columns: tuple[int, int] | None = None

    _place = 4
    _keeps_bounds = True

    def __post_init__(self) -> None:
        for name, span in ("rows", self.rows), ("columns", self.columns):
            if span is not None:
                start, stop = checks.integers(name, span, 2, 0, MAX_SIDE)
                if start >= stop:
                    raise ValueError(f"{name} must be (start, stop) with start below stop, got {span!r}")
                self._set(**{name: (start, stop)})

    def _convert(self, frame: np.ndarray) -> np.ndarray:
        top, bottom = self.rows or (0, None)
        left, right = self.columns or (0, None)
        self._check_size(frame, bottom or 1, right or 1)
        return frame[top:bottom, left:right].copy()

    def _native_options(self, observation: Any) -> dict[str, Any]:
        height, width = observation.shape[:2]
        return {"crop": (*(self.rows or (0, height)), *(self.columns or (0, width)))}


@dataclasses.dataclass(frozen=True)
class FillRows(_ArrayStage):
    """Sets every pixel of the listed rows to `value`."""

    rows: tuple[int, ...]
    value: int

    _place = 6

    def __post_init__(self) -> None:
        self._set(
            rows=tuple(checks.integer("each row", row, 0, MAX_SIDE - 1) for row in self.rows),
            value=checks.integer("value", self.value, 0, 255),
        )

    def _convert(self, frame: np.ndarray) -> np.ndarray:
        self._check_size(frame, max(self.rows, default=0) + 1, 1)
        filled = frame.copy()
        for row in self.rows:
            filled[row] = self.value
        return filled

    def _native_options(self, observation: Any) -> dict[str, Any] | None:
        return {"filled_rows": self.rows, "fill_value": self.value} if observation.dtype == np.uint8 else None


@dataclasses.dataclass(frozen=True)
class SwapAxes(_ArrayStage):
    """Swaps two axes: by default height and width."""

    first: int = 0
    second: int = 1

    _place = 7
    _keeps_bounds = True

    def __post_init__(self) -> None:
        checks.integers("the axes", (self.first, self.second), 2, -8, 7)

    def _convert(self, frame: np.ndarray) -> np.ndarray:
        return frame.swapaxes(self.first, self.second).copy()

    def _native_options(self, observation: Any) -> dict[str, Any] | None:
        return {"swap": True} if {self.first % observation.ndim, self.second % observation.ndim} == {0, 1} else None


@dataclasses.dataclass(frozen=True)
class TruncateToBytes(_ArrayStage):
    """Floats from 0 to 255 to `uint8`, dropping the fraction."""

    _place = 5

    def _convert(self, frame: np.ndarray) -> np.ndarray:
        # What a cast makes of any other value depends on the CPU.
        if not (frame.min() >= 0 and frame.max() < 256):
            raise ValueError(f"TruncateToBytes needs values from 0 to 255, got {frame.min()} to {frame.max()}")
        return frame.astype(np.uint8, "C")

    def _native_options(self, observation: Any) -> dict[str, Any]:
        return {"truncate": True}


@dataclasses.dataclass(frozen=True)
class ScaleToFloat(_ArrayStage):
    """Bytes to float32 from 0 to 1."""

    def _convert(self, frame: np.ndarray) -> np.ndarray:
        if frame.dtype != np.uint8:
            raise ValueError(f"ScaleToFloat needs uint8 values, got {frame.dtype}")
        return np.divide(frame, np.float32(255), dtype=np.float32, order="C")
