"""A tally for foreign environments, which have none."""

from __future__ import annotations

import math
from typing import Any

import dm_env
import numpy as np

from ..._internal import states
from ..base import Tally
from .forwarding import Wrapper


class _Counted(Wrapper):
    """Keeps the tally, and reads the lives, of a foreign environment."""

    def __init__(self, environment: dm_env.Environment) -> None:
        super().__init__(environment)
        self.tally, self.lives = Tally(), 0

    def reset(self) -> dm_env.TimeStep:
        return self._count(self.environment.reset())

    def step(self, action: Any) -> dm_env.TimeStep:
        return self._count(self.environment.step(action))

    def _count(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        match timestep.observation:
            case (_, lives) if np.ndim(lives) == 0 and np.asarray(lives).dtype.kind in "iu":
                self.lives = int(lives)
        if timestep.first():
            self.tally = Tally()
        else:
            self.tally.frames += 1
            self.tally.score += float(np.sum(timestep.reward))
        return timestep

    def get_state(self) -> dict[str, Any]:
        own = {"tally": vars(self.tally), "lives": self.lives}
        return states.stamp("a tally", inner=super().get_state(), own=states.encode(own))

    def set_state(self, state: dict[str, Any], *, seed: int | None = None) -> dm_env.TimeStep | None:
        if isinstance(state, dict) and "tally" in state:  # Before version 3 this part had no stamp.
            state = {"version": 1, "kind": "a tally", "inner": state.get("inner"), "own": state | {"inner": None}}
        with states.reading("a tally", state):
            own, inner = states.decode(state["own"]), state["inner"]
            tally = Tally(states.number(own["tally"]["score"]), states.count(own["tally"]["frames"]))
            lives = states.count(own["lives"], -math.inf)
        timestep = super().set_state(inner, seed=seed)
        self.tally, self.lives = tally, lives
        return timestep


def counted(environment: Any) -> Any:
    """`environment`, or a wrapper around it if it has no tally."""
    return environment if isinstance(getattr(environment, "tally", None), Tally) else _Counted(environment)
