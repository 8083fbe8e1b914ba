"""The smallest agent that holds its own processor."""

from __future__ import annotations

import dm_env
import numpy as np

from .. import processors
from .._internal import checks


class RandomAgent:
    """Draws a random action whenever its processor gives a timestep, and repeats that action otherwise.

    Args:
        num_actions: How many actions the game has.
        seed: Seeds the choice of actions.
        processor: The agent's own processor. The default is `processors.atari()`.
    """

    def __init__(
        self, num_actions: int, seed: int | None = None, *, processor: processors.Processor | None = None
    ) -> None:
        self._num_actions = checks.integer("num_actions", num_actions, 1)
        self._random = np.random.default_rng(checks.seed(seed))
        self.processor = processors.atari() if processor is None else processor
        self._action = 0

    def step(self, timestep: dm_env.TimeStep) -> int:
        """Passes a frame through the processor.

        Args:
            timestep: The environment's newest timestep.

        Returns:
            The action to play.
        """
        if self.processor(timestep) is not None:
            self._action = int(self._random.integers(self._num_actions))
        return self._action

    def reset(self) -> None:
        """Resets the processor for a new episode."""
        processors.reset(self.processor)
