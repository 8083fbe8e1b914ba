"""DQN (Mnih et al., 2015) with double Q-learning (van Hasselt et al., 2016) and n-step returns."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

import dm_env
import numpy as np
import torch

from ... import processors
from ..._internal import checks, patches, states
from ..replay import Replay
from .networks import QNetwork
from .observations import StackedBytes
from .settings import DQNSettings

_CALIBRATION_SAMPLES = 512


class QPlayer:
    """Plays by a Q-network and does not learn. It takes raw frames, and runs `processor` on them itself."""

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


class DQNAgent(QPlayer):
    """Learns while it plays. It takes raw frames, and repeats its action while `processor` gives None.

    `observation_spec` is the raw environment's. The discounts that `processor` gives are the only ones.
    `device` is "cpu", "cuda" or "cuda:N"; None takes a GPU when there is one.
    """

    def __init__(
        self,
        processor: processors.Sequential,
        observation_spec: Any,
        num_actions: int,
        settings: DQNSettings | None = None,
        *,
        seed: int | None = None,
        device: str | None = None,
    ) -> None:
        settings = settings or DQNSettings()
        super().__init__(processor, observation_spec, num_actions, settings, seed)
        self.device = _choose_device(device)
        self.steps = 0
        self.network.to(self.device)
        self._target_network = copy.deepcopy(self.network)
        self._optimizer = _make_optimizer(self.network, settings)
        self._replay = Replay(
            settings.replay_capacity,
            self._spec,
            self._frame_stack,
            n_steps=settings.n_steps,
            compress=settings.compress_replay,
        )

    @property
    def epsilon(self) -> float:
        """The share of random actions at this point of the run."""
        settings = self._settings
        if self.steps < settings.warmup_steps:
            return 1.0
        progress = min(1.0, self.steps / settings.exploration_steps)
        return 1.0 - progress * (1.0 - settings.final_epsilon)

    def _act(self, timestep: dm_env.TimeStep) -> int:
        settings = self._settings
        action = self._epsilon_greedy(timestep.observation, self.epsilon)
        self._replay.add(timestep, action)
        if timestep.first():
            return action

        self.steps += 1
        if self.steps == settings.warmup_steps:
            self.network.calibrate(self._replay.sample(_CALIBRATION_SAMPLES, self._rng).observation)
        if self.steps >= settings.warmup_steps and self.steps % settings.update_every == 0:
            self._learn()
        if self.steps % settings.target_update_every == 0:
            self._target_network.load_state_dict(self.network.state_dict())
        return action

    def _learn(self) -> None:
        batch = self._replay.sample(self._settings.batch_size, self._rng)
        action, reward, discount = (
            torch.from_numpy(array).to(self.device) for array in (batch.action, batch.reward, batch.discount)
        )
        with torch.no_grad():
            later = self.network.prepare(batch.next_observation)
            target = _double_q_target(reward, discount, self.network(later), self._target_network(later))
        values = self.network(self.network.prepare(batch.observation))
        loss = torch.nn.functional.huber_loss(_pick(values, action), target)
        self._optimizer.zero_grad()
        loss.backward()
        self._optimizer.step()

    def get_state(self) -> dict[str, Any]:
        """All that the agent's future depends on. Each value is an array of the replay, or plain data."""
        moments = {
            index: {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
            for index, tensors in self._optimizer.state_dict()["state"].items()
        }
        learner = {
            "steps": self.steps,
            "action": self.action,
            "rng": self._rng.bit_generator.state,
            "target_network": self._target_network.get_weights(),
            "optimizer": moments,
        }
        return {
            "network": states.encode(self.network.get_weights()),
            "learner": states.stamp("DQNAgent", **states.encode(learner)),
            "processor": self.processor.get_state(),
            **self._replay.get_state(),
        }

    def set_state(self, state: Mapping[str, Any]) -> None:
        """Goes on from `get_state()` of an agent that was made with the same arguments, on any device."""
        with states.reading("DQNAgent", state["learner"]) as saved:
            learner = states.decode(saved)
            self.processor.set_state(state["processor"])
            self._replay.set_state(state)
            self.network.set_weights(states.decode(state["network"]))
            self._target_network.set_weights(learner["target_network"])
            moments = {
                index: {name: torch.from_numpy(array) for name, array in arrays.items()}
                for index, arrays in learner["optimizer"].items()
            }
            self._optimizer.load_state_dict({**self._optimizer.state_dict(), "state": moments})
            self._rng.bit_generator.state = learner["rng"]
            self.steps, self.action = learner["steps"], learner["action"]


def _double_q_target(
    reward: torch.Tensor, discount: torch.Tensor, online_values: torch.Tensor, target_values: torch.Tensor
) -> torch.Tensor:
    """One network chooses the next action and the other values it, so that noise is not maximised."""
    return reward + discount * _pick(target_values, online_values.argmax(dim=1))


def _pick(values: torch.Tensor, actions: torch.Tensor) -> torch.Tensor:
    return values.gather(1, actions[:, None])[:, 0]


def _make_optimizer(network: torch.nn.Module, settings: DQNSettings) -> torch.optim.Optimizer:
    if settings.optimizer == "adamw":
        return torch.optim.AdamW(network.parameters(), settings.learning_rate, eps=1.5e-4, weight_decay=0.1, fused=True)
    # The paper sums the loss over the batch and adds 0.01 under the root. PyTorch adds outside the root.
    epsilon = 0.01**0.5 / settings.batch_size
    return torch.optim.RMSprop(network.parameters(), settings.learning_rate, 0.95, epsilon, centered=True)


def _choose_device(name: str | None) -> torch.device:
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())] if torch.cuda.is_available() else []
    if name is None:
        return torch.device("cuda" if gpus else "cpu")
    return torch.device(checks.choice("device", name, ["cpu", "cuda", *gpus] if gpus else ["cpu"]))


patches.remember(__name__)
