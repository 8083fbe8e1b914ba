"""Wrappers that put the action, the reward, the RAM or the lives beside the observation."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import dm_env
import numpy as np
from dm_env import specs

from ..._internal import checks
from ..base import has_lives
from ..emulator.emulator import AT_REST
from .base import Wrapper, counted

NAMES = ("action", "reward", "ram", "lives")
FIRST = dm_env.StepType.FIRST


def checked_names(names: Any) -> tuple[str, ...]:
    """One of `NAMES`, or several, as a tuple without repeats."""
    listed = names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    return tuple(dict.fromkeys(checks.choice("name to observe", name, NAMES) for name in listed))


class Observe(Wrapper):
    """Makes each observation a dict, with the old one under "observation" and each of `names` beside it.

    Args:
        environment: Any dm_env environment.
        names: Any of "action", which led to this timestep, and "reward", which is this timestep's, both 0 at FIRST;
            "ram", the console's 128 bytes; and "lives".
    """

    state_attributes = ("action",)

    def __init__(self, environment: dm_env.Environment, names: str | Iterable[str]) -> None:
        super().__init__(counted(environment))
        self.names = checked_names(names)
        if not self.names:
            raise ValueError(f"Observe needs at least one of {', '.join(NAMES)}, got none")
        if "ram" in self.names and self.ale is None:
            raise ValueError('only an Atari game has "ram" to observe, and this environment has no `ale`: leave it out')
        action, reward = self.action_spec(), self.reward_spec()
        self._action_type, self._reward_type = action.dtype.type, reward.dtype.type
        self._action_is_array = action.shape != ()
        self._no_action = self.action = np.zeros(action.shape, action.dtype)[()]
        self._no_reward = np.zeros(reward.shape, reward.dtype)[()]

    def reset(self) -> dm_env.TimeStep:
        return self._observe(self.environment.reset(), self._no_action)

    def step(self, action: Any) -> dm_env.TimeStep:
        return self._observe(self.environment.step(action), action)

    def _observe(self, timestep: dm_env.TimeStep, action: Any) -> dm_env.TimeStep:
        step_type, reward, discount, observation = timestep
        entries = {"observation": observation}
        if "action" in self.names:
            if step_type == FIRST:
                action = self._no_action
            self.action = np.array(action, self._action_type) if self._action_is_array else self._action_type(action)
            entries["action"] = self.action
        if "reward" in self.names:
            entries["reward"] = self._reward_type(self._no_reward if step_type == FIRST else reward)
        if "ram" in self.names:
            entries["ram"] = self.ale.getRAM()
        if "lives" in self.names:
            entries["lives"] = np.int32(self.lives)
        return type(timestep)(step_type, reward, discount, entries)

    def observation_spec(self) -> Any:
        return self._spec_around(self.environment.observation_spec())

    def _spec_around(self, observation: Any) -> dict[str, Any]:
        known = {
            "action": _with_zero(self.action_spec()),
            "reward": _with_zero(self.reward_spec()),
            "ram": specs.Array((128,), np.uint8, "ram"),
            "lives": specs.Array((), np.int32, "lives"),
        }
        return {"observation": observation} | {name: known[name] for name in NAMES if name in self.names}

    def _describe(self) -> str:
        return repr(self)

    def _restored(self, timestep: dm_env.TimeStep | None) -> dm_env.TimeStep | None:
        return timestep and self._observe(timestep, self.action)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(name for name in NAMES if name in self.names)})"


class ObserveFrames(Observe):
    """Does the same to every frame, before a pipeline: (frame, lives) becomes ({"observation": frame, ...}, lives)."""

    def __init__(self, environment: dm_env.Environment, names: str | Iterable[str]) -> None:
        super().__init__(environment, names)
        if not has_lives(environment.observation_spec()):
            raise ValueError("only (frame, lives) can be observed so: put this inside ProcessedEnvironment")

    def step(self, action: Any) -> dm_env.TimeStep:
        timestep = self.environment.step(action)
        # The no-op of a game whose action 0 is FIRE has no number.
        return self._observe(timestep, self._no_action if action is AT_REST else action)

    def _observe(self, timestep: dm_env.TimeStep, action: Any) -> dm_env.TimeStep:
        step_type, reward, discount, entries = super()._observe(timestep, action)
        entries["observation"], lives = entries["observation"]
        return type(timestep)(step_type, reward, discount, (entries, lives))

    def observation_spec(self) -> Any:
        frame, lives = self.environment.observation_spec()
        return self._spec_around(frame), lives


def _with_zero(spec: specs.Array) -> specs.Array:
    """`spec`, with bounds that also allow the 0 of a FIRST timestep."""
    if type(spec) is not specs.BoundedArray:
        return spec
    return spec.replace(minimum=np.minimum(spec.minimum, 0), maximum=np.maximum(spec.maximum, 0))
