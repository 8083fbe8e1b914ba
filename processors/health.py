"""A fighting game's reward, from the two fighters' health."""

from __future__ import annotations

import dataclasses
from typing import Any

from .._internal import checks
from .repeat import MAX_REPEATS
from .stage import FIRST, LAST, MID, Fields, Stage

# Hurting the enemy counts for more than being hurt, so that keeping away does not pay.
_ATTACK_WEIGHT = 3


@dataclasses.dataclass(eq=False)
class HealthReward(Stage):
    """Replaces the reward of timesteps whose observation is (picture, (own health, enemy's health)).

    Health is read on every `num_frames`-th timestep and on a LAST; the others get reward 0. With F for
    `full_health`, the reward is `scale` times the first that applies:

        own < 0       -F ** ((enemy + 1) / (F + 1))
        enemy < 0     3 * F ** ((own + 1) / (F + 1))
        otherwise     3 * (the enemy's loss) - (own loss), since this line last applied

    With `knockout_ends_episode`, the first two give a LAST with discount 0.
    """

    full_health: int = 176
    scale: float = 0.001
    num_frames: int = 1
    knockout_ends_episode: bool = False

    _keeps_bounds = True

    def __post_init__(self) -> None:
        self.full_health = checks.integer("full_health", self.full_health, 1)
        self.scale = checks.positive("scale", self.scale)
        self.num_frames = checks.integer("num_frames", self.num_frames, 1, MAX_REPEATS)
        self.knockout_ends_episode = checks.boolean("knockout_ends_episode", self.knockout_ends_episode)
        self.reset()

    def reset(self) -> None:
        self._health: tuple[float, float] | None = None
        self._count = 0
        self._before: tuple[Any, int] = None, 0

    def _apply(self, fields: Fields) -> Fields:
        step_type, _, discount, observation = fields
        own, enemy = self._read(observation)
        self._before = self._health, self._count
        if step_type == FIRST:
            self._health, self._count = (self.full_health, self.full_health), 0
            return fields
        if self._health is None:
            raise self._needs_first()
        self._count = (self._count + 1) % self.num_frames
        if self._count and step_type == MID:
            return step_type, 0.0, discount, observation

        if own < 0:
            reward = -self._margin(enemy)
        elif enemy < 0:
            reward = _ATTACK_WEIGHT * self._margin(own)
        else:
            reward = _ATTACK_WEIGHT * (self._health[1] - enemy) - (self._health[0] - own)
            self._health = own, enemy
        if self.knockout_ends_episode and min(own, enemy) < 0:
            step_type, discount = LAST, 0.0
        return step_type, self.scale * reward, discount, observation

    def _take_back(self) -> None:
        self._health, self._count = self._before

    def _margin(self, winners_health: float) -> float:
        return self.full_health ** ((winners_health + 1) / (self.full_health + 1))

    def _read(self, observation: Any) -> tuple[float, float]:
        try:
            _, (own, enemy) = observation
            return float(own), float(enemy)
        except (TypeError, ValueError) as error:
            raise TypeError(
                f"HealthReward needs the observation (picture, (own health, enemy's health)), got {observation!r:.60}"
            ) from error

    def get_state(self) -> dict[str, Any]:
        return {"health": self._health and list(self._health), "count": self._count}

    def set_state(self, state: dict[str, Any]) -> None:
        self._health, self._count = state["health"] and tuple(state["health"]), state["count"]
