"""An agent that plays by a Q-network and does not learn. DQN builds on it, and a checkpoint loads as one."""

from __future__ import annotations

from typing import Any

import dm_env
import numpy as np
import torch

from ... import processors
from ..._internal import checks
from .networks import QNetwork
from .observations import StackedBytes
from .settings import DQNSettings


class QPlayer:
    """Takes raw frames, described by `observation_spec`, and runs `processor` on them itself."""

    def __init__(
        self,
        processor: processors.Sequential,
        observation_spec: Any,
        num_actions: int,
        settings: DQNSettings,
        seed: int | None,
    ) -> None:
        self.processor = processor
        self._settings = settings
        self._convert = StackedBytes(processor, observation_spec)
        self._spec, self._frame_stack = self._convert.spec, self._convert.stack
        processors.reseed(processor, seed)
        self._rng = np.random.default_rng(checks.seed(seed))
        self.action = 0  # The latest choice, which stands until the processor gives a timestep.
        self.network = QNetwork(
            settings.network,
            self._spec.shape,
            self._frame_stack.axis,
            checks.integer("num_actions", num_actions, 1),
            seed=int(self._rng.integers(2**63)),
        )

    def step(self, timestep: dm_env.TimeStep) -> int:
        processed = self.processor(timestep)
        if processed is not None:
            self.action = self._act(processed._replace(observation=self._convert(processed.observation)))
        return self.action

    def reset(self) -> None:
        processors.reset(self.processor)

    def _act(self, timestep: dm_env.TimeStep) -> int:
        return self._epsilon_greedy(timestep.observation, self._settings.evaluation_epsilon)

    @torch.no_grad()
    def _epsilon_greedy(self, observation: np.ndarray, epsilon: float) -> int:
        if self._rng.random() < epsilon:
            return int(self._rng.integers(self.network.num_actions))
        return int(self.network(self.network.prepare(observation[None])).argmax())
