"""Stages that change rewards and discounts. They leave a FIRST timestep as it is."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable, Mapping

from .._internal import checks
from .stage import FIRST, LAST, Fields, Stage


class _ScalarStage(Stage):
    _takes_screens = True
    _keeps_bounds = True


def _sign(reward: float) -> float:
    return 1.0 if reward > 0 else -1.0 if reward < 0 else 0.0


@dataclasses.dataclass(frozen=True)
class ClipReward(_ScalarStage):
    """Clips the reward to plus and minus `bound`."""

    bound: float = 1.0

    def __post_init__(self) -> None:
        self._set(bound=checks.positive("max_abs_reward (None for raw rewards)", self.bound))

    def _apply(self, fields: Fields) -> Fields:
        step_type, reward, discount, observation = fields
        if step_type == FIRST or -self.bound < reward < self.bound:
            return fields
        return step_type, max(-self.bound, min(self.bound, reward)), discount, observation


@dataclasses.dataclass(frozen=True)
class SignReward(_ScalarStage):
    """The reward's sign: -1, 0 or 1."""

    def _apply(self, fields: Fields) -> Fields:
        step_type, reward, discount, observation = fields
        return fields if step_type == FIRST else (step_type, _sign(reward) if reward else 0.0, discount, observation)


@dataclasses.dataclass(frozen=True)
class MapReward(_ScalarStage):
    """Replaces the reward by the first rule that matches.

    The rules, in order: its entry in `values`; `at_end` on a LAST timestep; `above[1]` if it is more
    than `above[0]`; its sign.
    """

    values: Mapping[float, float] | Iterable[tuple[float, float]]
    at_end: float | None = None
    above: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        pairs = tuple((float(raw), float(mapped)) for raw, mapped in dict(self.values).items())
        numbers = [*(number for pair in pairs for number in pair), self.at_end or 0, *(self.above or ())]
        if any(map(math.isnan, numbers)) or (self.above is not None and len(self.above) != 2):
            raise ValueError(f"MapReward needs numbers, and `above` as (threshold, reward), got {self!r}")
        self._set(values=pairs, _table=dict(pairs))

    def _apply(self, fields: Fields) -> Fields:
        step_type, reward, discount, observation = fields
        if step_type == FIRST:
            return fields
        if (listed := vars(self)["_table"].get(float(reward))) is not None:
            reward = listed
        elif step_type == LAST and self.at_end is not None:
            reward = float(self.at_end)
        elif self.above is not None and reward > self.above[0]:
            reward = float(self.above[1])
        else:
            reward = _sign(reward)
        return step_type, reward, discount, observation


@dataclasses.dataclass(frozen=True)
class ScaleDiscount(_ScalarStage):
    """Multiplies the discount by `factor`."""

    factor: float

    def __post_init__(self) -> None:
        self._set(factor=checks.fraction("additional_discount", self.factor))

    def _apply(self, fields: Fields) -> Fields:
        step_type, reward, discount, observation = fields
        return fields if step_type == FIRST else (step_type, reward, self.factor * discount, observation)
