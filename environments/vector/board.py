"""The arrays through which a vector environment and its workers exchange a step."""

from __future__ import annotations

import math
import mmap
import os
import tempfile
from typing import Any

import numpy as np
from gymnasium import spaces

_OUTCOME = np.dtype(
    [("reward", float), ("terminated", bool), ("truncated", bool), ("lives", np.int64), ("discount", float)], align=True
)


class Board:
    """One row for each environment, in memory that `descriptor` shares, or in private memory."""

    actions: np.ndarray
    observations: np.ndarray
    outcomes: np.ndarray

    def __init__(self, num_envs: int, space: spaces.Box, descriptor: int = -1) -> None:
        layout, size = _layout(num_envs, space)
        memory = mmap.mmap(descriptor, size)
        for name, (shape, dtype, offset) in layout.items():
            setattr(self, name, np.ndarray(shape, dtype, memory, offset))
        self._name_outcomes()

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        self.__dict__.update(attributes)
        self._name_outcomes()  # A copy of a view is no view of the copy.

    def _name_outcomes(self) -> None:
        self.rewards, self.terminated, self.truncated, self.lives, self.discounts = (
            self.outcomes[name] for name in _OUTCOME.names or ()
        )

    def put(self, index: int, observation: np.ndarray, outcome: tuple[Any, ...]) -> None:
        row = self.observations[index]
        if observation.shape != row.shape or observation.dtype != row.dtype:  # NumPy would cast or broadcast it.
            raise ValueError(
                f"the pipeline gave {observation.dtype} {observation.shape}, but {row.dtype} {row.shape} for a blank "
                "first frame: keep one type and shape"
            )
        row[...], self.outcomes[index] = observation, outcome


def _layout(num_envs: int, space: spaces.Box) -> tuple[dict[str, Any], int]:
    rows: dict[str, Any] = {
        "actions": ((), np.int64),
        "observations": (space.shape, space.dtype),
        "outcomes": ((), _OUTCOME),
    }
    layout, size = {}, 0
    for name, (shape, dtype) in rows.items():
        layout[name] = (num_envs, *shape), dtype, size
        size += (num_envs * math.prod(shape) * np.dtype(dtype).itemsize + 63) // 64 * 64
    return layout, size


def shared_memory(num_envs: int, space: spaces.Box) -> int:
    """A descriptor of memory for a board. It has no name, so it goes when its last holder does."""
    _, size = _layout(num_envs, space)
    if hasattr(os, "memfd_create"):  # Unlike /dev/shm, which containers keep small.
        descriptor = os.memfd_create("framestep")
    else:
        with tempfile.TemporaryFile() as file:
            descriptor = os.dup(file.fileno())
    try:
        os.ftruncate(descriptor, size)
        if hasattr(os, "posix_fallocate"):  # Otherwise a shortage would show later, as a bus error.
            os.posix_fallocate(descriptor, 0, size)
    except OSError as error:
        os.close(descriptor)
        raise MemoryError(
            f"{num_envs} environments need {size / 1e6:,.1f} MB of shared memory, which is not available "
            f"({error.strerror}): use fewer environments, or num_workers=0"
        ) from error
    return descriptor
