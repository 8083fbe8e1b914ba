"""What framestep's environments share: why an episode ended, the game's score, and holding an action."""

from __future__ import annotations

import dataclasses
import enum
import functools
from collections.abc import Callable
from typing import Any

import dm_env

from ..processors.screens import Wanted, pixels_of
from ..processors.stage import FIRST, Fields

Run = tuple[Fields, int]


class Ending(enum.Flag):
    """Why an episode ended. A cap may fall on the same frame as another reason; then both are set."""

    GAME_OVER = enum.auto()
    LIFE_LOST = enum.auto()
    CAP = enum.auto()

    @classmethod
    def of(cls, *, game_over: bool, cap: bool) -> Ending:
        return (cls.GAME_OVER if game_over else cls(0)) | (cls.CAP if cap else cls(0))

    @property
    def terminated(self) -> bool:
        return self is not Ending.CAP

    @property
    def truncated(self) -> bool:
        return Ending.CAP in self

    @property
    def ends_game(self) -> bool:
        return self is not Ending.LIFE_LOST


@dataclasses.dataclass
class Tally:
    """One game's raw score and length so far, opening no-ops and presses included."""

    score: float = 0.0
    frames: int = 0


def ending_of(environment: dm_env.Environment, last: Fields) -> Ending:
    """Why `last` ended its episode. Only for an environment that does not say is the discount consulted."""
    ending = getattr(environment, "ending", None)
    if isinstance(ending, Ending):
        return ending
    return Ending.CAP if last[2] > 0 else Ending.GAME_OVER


class Holding(dm_env.Environment):
    """An environment that can hold an action for several frames in one call, which saves time."""

    def _hold(self, action: Any, count: int, wanted: Wanted) -> Run:
        """Up to `count` steps as one: the last, with the summed reward, and how many were played.

        It stops after a FIRST, which counts as none, a LAST or a change in lives. The picture may be a
        `Screen`, and is one if several were played.
        """
        raise NotImplementedError

    def step(self, action: Any) -> dm_env.TimeStep:
        return as_timestep(self._hold(action, 1, (0, 1))[0])


def as_timestep(fields: Fields) -> dm_env.TimeStep:
    step_type, reward, discount, observation = fields
    return tuple.__new__(dm_env.TimeStep, (step_type, reward, discount, pixels_of(observation)))


def holder(environment: dm_env.Environment) -> Callable[[Any, int, Wanted], Run]:
    """`environment._hold`, unless that would go around someone's own `step`."""
    if getattr(environment.step, "__func__", None) is Holding.step and isinstance(environment, Holding):
        return environment._hold
    return functools.partial(_step_once, environment)


def _step_once(environment: dm_env.Environment, action: Any, count: int, wanted: Wanted) -> Run:
    timestep = environment.step(action)
    return timestep, int(timestep[0] != FIRST)
