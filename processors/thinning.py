"""Shrinking a picture by dropping rows and columns."""

from __future__ import annotations

import dataclasses

import numpy as np

from .._internal import checks
from .arrays import _ArrayStage
from .rendering import MAX_SIDE


@dataclasses.dataclass(frozen=True)
class Thin(_ArrayStage):
    """Keeps every `stride`-th row and column, starting with the first."""

    stride: int = 2

    _keeps_bounds = True

    def __post_init__(self) -> None:
        self._set(stride=checks.integer("stride", self.stride, 1, MAX_SIDE))

    def _convert(self, frame: np.ndarray) -> np.ndarray:
        self._check_size(frame, 1, 1)
        return frame[:: self.stride, :: self.stride].copy()
