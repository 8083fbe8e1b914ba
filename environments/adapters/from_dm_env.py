"""Another library's dm_env environment in the place of `GymAtari`."""

from __future__ import annotations

from typing import Any

import dm_env
import numpy as np
from dm_env import specs

from ..._internal import checks, states
from ..base import checked_action, has_lives, resting_action
from ..wrappers.base import Wrapper, counted
from .spaces import picture_in


class FromDmEnv(Wrapper):
    """Gives (frame, lives), with 0 lives unless the environment gives that pair itself, and keeps the tally."""

    def __init__(self, environment: dm_env.Environment) -> None:
        super().__init__(counted(environment))
        self._has_lives = has_lives(environment.observation_spec())
        self._action_spec = environment.action_spec()
        if not isinstance(self._action_spec, specs.Array):
            raise TypeError(f"an action must be one number or array, got {self._action_spec!r:.200}: wrap the game")
        self._running, self._renders = False, hasattr(environment, "render")
        self._frame: Any = None
        self.noop_action = getattr(environment, "noop_action", resting_action(self._action_spec))
        self.np_random = np.random.default_rng()  # Some protocols draw their no-ops from it.

    def reseed(self, seed: int) -> None:
        super().reseed(seed)
        self.given_seed, self.np_random = checks.seed(seed), np.random.default_rng(seed)
        self._running = False

    def reset(self) -> dm_env.TimeStep:
        return self._observe(self.environment.reset())

    def step(self, action: Any) -> dm_env.TimeStep:
        if not self._running:
            return self.reset()
        return self._observe(self.environment.step(checked_action(action, self._action_spec)))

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

    def get_state(self) -> dict[str, Any]:
        own = [self._running, self.np_random.bit_generator.state]
        return states.stamp("FromDmEnv", inner=super().get_state(), own=states.encode(own))

    def set_state(self, state: dict[str, Any], *, seed: int | None = None) -> dm_env.TimeStep | None:
        with states.reading("FromDmEnv", state):
            running, random = states.decode(state["own"])
            random, inner = states.generator_state(random), state["inner"]
        with states.seeding(seed) as seed:
            timestep = super().set_state(inner)
        self._running, self.np_random = running, np.random.default_rng(seed)
        if seed is None:
            self.np_random.bit_generator.state = random
        return timestep and self._observe(timestep)
