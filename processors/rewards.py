"""Stages that change rewards and discounts. They leave a FIRST timestep as it is, and a NaN stays NaN."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable, Mapping
from typing import Any

import dm_env

from .._internal import checks
from . import inputs
from .repeat import MAX_REPEATS
from .stage import Stateful


@dataclasses.dataclass(frozen=True)
class ClipReward:
    """Clips the reward to the range from `-bound` to `bound`."""

    bound: float = 1.0

    def __post_init__(self) -> None:
        checks.store(self, bound=checks.positive("max_abs_reward (None for raw rewards)", self.bound))

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        inputs.require_timestep(self, timestep)
        if not timestep.first() and abs(timestep.reward) >= self.bound:
            return timestep._replace(reward=self.bound * _sign(timestep.reward))
        return timestep


@dataclasses.dataclass(frozen=True)
class SignReward:
    """Replaces the reward by its sign: -1, 0 or 1."""

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        inputs.require_timestep(self, timestep)
        return timestep if timestep.first() else timestep._replace(reward=_sign(timestep.reward))


@dataclasses.dataclass(frozen=True)
class MapReward:
    """Replaces the reward by the first of these rules that matches, or else by its sign.

    Args:
        values: The new reward for each listed one.
        at_end: The reward of a LAST timestep.
        above: A threshold, and the reward for anything above it.
    """

    values: Mapping[float, float] | Iterable[tuple[float, float]]
    at_end: float | None = None
    above: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        pairs = tuple((float(raw), float(mapped)) for raw, mapped in dict(self.values).items())
        numbers = [*(number for pair in pairs for number in pair), self.at_end or 0, *(self.above or ())]
        if any(map(math.isnan, numbers)) or (self.above is not None and len(self.above) != 2):
            raise ValueError(f"MapReward needs numbers, and `above` as (threshold, reward), got {self!r}")
        checks.store(self, values=pairs)

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        inputs.require_timestep(self, timestep)
        if timestep.first() or math.isnan(timestep.reward):
            return timestep
        reward, values = float(timestep.reward), dict(self.values)
        if reward in values:
            return timestep._replace(reward=values[reward])
        if timestep.last() and self.at_end is not None:
            return timestep._replace(reward=float(self.at_end))
        if self.above is not None and reward > self.above[0]:
            return timestep._replace(reward=float(self.above[1]))
        return timestep._replace(reward=_sign(reward))


@dataclasses.dataclass(frozen=True)
class ScaleDiscount:
    """Multiplies the discount by a factor from 0 to 1."""

    factor: float

    def __post_init__(self) -> None:
        checks.store(self, factor=checks.fraction("additional_discount", self.factor))

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        inputs.require_timestep(self, timestep)
        return timestep if timestep.first() else timestep._replace(discount=self.factor * timestep.discount)


def _sign(reward: float) -> float:
    return 1.0 if reward > 0 else -1.0 if reward < 0 else 0.0 if reward == 0 else math.nan


@dataclasses.dataclass(eq=False)
class ZeroDiscountOnLifeLoss(Stateful):
    """Sets the discount to 0 on a MID timestep with fewer lives than the one before."""

    state_attributes = ("lives",)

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


# Hurting the enemy counts for more than being hurt, so that keeping away does not pay.
_ATTACK_WEIGHT = 3


@dataclasses.dataclass(eq=False)
class HealthReward(Stateful):
    """Replaces the reward of timesteps whose observation is (picture, (own health, enemy's health)).

    With F for `full_health`, the reward is `scale` times the first that applies:

        own < 0       -F ** ((enemy + 1) / (F + 1))
        enemy < 0     3 * F ** ((own + 1) / (F + 1))
        otherwise     3 * (the enemy's loss) - (own loss), since this line last applied

    Args:
        full_health: Each fighter's health at the start.
        scale: The factor on every reward.
        num_frames: Health is read on every `num_frames`-th timestep and on a LAST. The others get reward 0.
        knockout_ends_episode: Whether the first two lines give a LAST with discount 0.
    """

    full_health: int = 176
    scale: float = 0.001
    num_frames: int = 1
    knockout_ends_episode: bool = False

    state_attributes = ("_health", "_count")

    def __post_init__(self) -> None:
        self.full_health = checks.integer("full_health", self.full_health, 1)
        self.scale = checks.positive("scale", self.scale)
        self.num_frames = checks.integer("num_frames", self.num_frames, 1, MAX_REPEATS)
        self.knockout_ends_episode = checks.boolean("knockout_ends_episode", self.knockout_ends_episode)
        self.reset()

    def reset(self) -> None:
        self._health: Any = None
        self._count = 0

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        own, enemy = self._read(inputs.observation_of(self, timestep))
        if timestep.first():
            self._health, self._count = (self.full_health, self.full_health), 0
            return timestep
        inputs.after_first(self, self._health)
        self._count = (self._count + 1) % self.num_frames
        if self._count and timestep.mid():
            return timestep._replace(reward=0.0)

        if own < 0:
            reward = -self._margin(enemy)
        elif enemy < 0:
            reward = _ATTACK_WEIGHT * self._margin(own)
        else:
            reward = _ATTACK_WEIGHT * (self._health[1] - enemy) - (self._health[0] - own)
            self._health = own, enemy
        if self.knockout_ends_episode and min(own, enemy) < 0:
            return dm_env.termination(self.scale * reward, timestep.observation)
        return timestep._replace(reward=self.scale * reward)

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
