"""The smallest agent that holds its own processor."""

from __future__ import annotations

import dm_env
import numpy as np

from .. import processors
from .._internal import checks


class RandomAgent:
    """Draws an action whenever its processor, by default `atari()`, gives a timestep. Repeats it otherwise."""

    def __init__(
        self, num_actions: int, seed: int | None = None, *, processor: processors.Processor | None = None
    ) -> None:
        self._num_actions = checks.integer("num_actions", num_actions, 1)
        self._random = np.random.default_rng(checks.seed(seed))
        self.processor = processors.atari() if processor is None else processor
        self._action = 0

    def step(self, timestep: dm_env.TimeStep) -> int:
        if self.processor(timestep) is not None:
            self._action = int(self._random.integers(self._num_actions))
        return self._action

    def reset(self) -> None:
        processors.reset(self.processor)
