"""The discount at a lost life, from an observation of the form (rgb, lives)."""

from __future__ import annotations

import dataclasses
import math
from typing import Any

import dm_env

from .._internal import states
from . import inputs


@dataclasses.dataclass(eq=False)
class ZeroDiscountOnLifeLoss:
    """Sets the discount to 0 on a MID timestep with fewer lives than the one before."""

    def __post_init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.lives: int | None = None

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        _, lives = inputs.pair(self, timestep)
        inputs.after_first(self, timestep.first() or self.lives is not None)
        life_lost = timestep.mid() and lives < self.lives
        self.lives = int(lives)
        return timestep._replace(discount=0.0) if life_lost else timestep

    def get_state(self) -> dict[str, Any]:
        return {"lives": self.lives}

    def set_state(self, state: dict[str, Any]) -> None:
        self.lives = None if state["lives"] is None else states.count(state["lives"], least=-math.inf)
