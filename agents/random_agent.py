"""The smallest agent that holds its own processor."""

from __future__ import annotations

from typing import Any

import dm_env
import numpy as np
from dm_env import specs

from .. import processors
from .._internal import checks
from ..environments.actions import resting_action


class RandomAgent:
    """Draws a random action whenever its processor gives a timestep, and repeats that action otherwise.

    Args:
        num_actions: How many actions the game has, or its `action_spec()`, which may be continuous.
        seed: Seeds the choice of actions.
        processor: The agent's own processor. The default is `processors.atari()`.
    """

    def __init__(
        self, num_actions: int | specs.Array, seed: int | None = None, *, processor: processors.Processor | None = None
    ) -> None:
        if not isinstance(num_actions, specs.Array):
            num_actions = specs.DiscreteArray(checks.integer("num_actions", num_actions, 1), np.int64)
        self._spec = num_actions
        self._random = np.random.default_rng(checks.seed(seed))
        self.processor = processors.atari() if processor is None else processor
        self._action = resting_action(self._spec)

    def step(self, timestep: dm_env.TimeStep) -> Any:
        """Passes a frame through the processor, and returns the action to play."""
        if self.processor(timestep) is not None:
            self._action = self._draw()
        return self._action

    def reset(self) -> None:
        """Resets the processor for a new episode."""
        processors.reset(self.processor)

    def _draw(self) -> Any:
        spec = self._spec
        if isinstance(spec, specs.DiscreteArray):
            return int(self._random.integers(spec.num_values))
        if not isinstance(spec, specs.BoundedArray) or not np.isfinite([*spec.minimum.flat, *spec.maximum.flat]).all():
            raise ValueError(f"a uniform action needs finite bounds, got {spec!r:.200}: bound the game's actions")
        if np.issubdtype(spec.dtype, np.floating):
            return self._random.uniform(spec.minimum, spec.maximum, spec.shape).astype(spec.dtype)
        return self._random.integers(spec.minimum, spec.maximum, spec.shape, spec.dtype, endpoint=True)
