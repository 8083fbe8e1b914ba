"""The stages that read an observation of the form (rgb, lives)."""

from __future__ import annotations

import dataclasses
from typing import Any

from .stage import FIRST, MID, Fields, Stage, stage_name

_PAIRS = (tuple, list)


def _not_a_pair(stage: Stage, observation: Any) -> TypeError:
    return TypeError(
        f"{stage_name(stage)} needs the observation (rgb, lives), got {type(observation).__name__} "
        f"{getattr(observation, 'shape', '')}. For a game without lives, pass (rgb, 0). "
        "GymAtari gives such observations, and a ProcessedEnvironment does not"
    )


@dataclasses.dataclass(eq=False)
class ZeroDiscountOnLifeLoss(Stage):
    """Sets the discount to 0 on a MID timestep with fewer lives than the one before."""

    _takes_screens = True

    def __post_init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lives: int | None = None
        self._lives_before: int | None = None

    def _apply(self, fields: Fields) -> Fields:
        step_type, reward, _, observation = fields
        if not isinstance(observation, _PAIRS) or len(observation) != 2:
            raise _not_a_pair(self, observation)
        before, lives = self._lives, int(observation[1])
        self._lives_before = before
        if lives == before:
            return fields
        if before is None and step_type != FIRST:
            raise self._needs_first()
        self._lives = lives
        if step_type == MID and before is not None and lives < before:
            return step_type, reward, 0.0, observation
        return fields

    def _take_back(self) -> None:
        self._lives = self._lives_before

    def get_state(self) -> dict[str, Any]:
        return {"lives": self._lives}

    def set_state(self, state: dict[str, Any]) -> None:
        self._lives = state["lives"]


@dataclasses.dataclass(frozen=True)
class SelectPicture(Stage):
    """Keeps the picture of (rgb, lives). It is handed on as it is, not copied."""

    _takes_screens = True

    def _apply(self, fields: Fields) -> Fields:
        step_type, reward, discount, observation = fields
        if not isinstance(observation, _PAIRS) or len(observation) != 2:
            raise _not_a_pair(self, observation)
        return step_type, reward, discount, observation[0]
