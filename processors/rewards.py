"""Stages that change rewards and discounts. They leave a FIRST timestep as it is, and a NaN stays NaN."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable, Mapping

import dm_env

from .._internal import checks
from . import inputs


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
