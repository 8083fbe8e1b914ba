"""Another library's dm_env environment in the place of `GymAtari`."""

from __future__ import annotations

from typing import Any

import dm_env
import numpy as np
from dm_env import specs

from ..._internal import checks
from ..base import has_lives, resting_action
from ..wrappers.base import Wrapper, counted
from .spaces import picture_in


class FromDmEnv(Wrapper):
    """Gives (frame, lives), with 0 lives unless the environment gives that pair itself, and keeps the tally."""

    state_attributes = ("_running", "np_random")

    def __init__(self, environment: dm_env.Environment) -> None:
        super().__init__(counted(environment))
        self._has_lives = has_lives(environment.observation_spec())
        if not isinstance(action_spec := environment.action_spec(), specs.Array):
            raise TypeError(f"an action must be one number or array, got {action_spec!r:.200}: wrap the game")
        self._running, self._renders = False, hasattr(environment, "render")
        self._frame: Any = None
        self.noop_action = getattr(environment, "noop_action", resting_action(action_spec))
        self.np_random = np.random.default_rng()  # Some protocols draw their no-ops from it.

    def reseed(self, seed: int) -> None:
        super().reseed(seed)
        self.given_seed, self._running = checks.seed(seed), False
        self._seed(seed)

    def reset(self) -> dm_env.TimeStep:
        return self._observe(self.environment.reset())

    def step(self, action: Any) -> dm_env.TimeStep:
        if not self._running:
            return self.reset()
        return self._observe(self.environment.step(action))

    def _observe(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        self._running = not timestep.last()
        if not self._has_lives:
            timestep = timestep._replace(observation=(timestep.observation, np.int32(0)))
        self._frame = timestep.observation[0]
        return timestep

    def render(self) -> np.ndarray:
        return super().render() if self._renders else picture_in(self._frame)

    def observation_spec(self) -> Any:
        spec = self.environment.observation_spec()
        return spec if self._has_lives else (spec, specs.Array((), np.int32, "lives"))

    def _describe(self) -> str:
        return "FromDmEnv"

    def _seed(self, seed: int) -> None:
        self.np_random = np.random.default_rng(seed)

    def _restored(self, timestep: dm_env.TimeStep | None) -> dm_env.TimeStep | None:
        return timestep and self._observe(timestep)
