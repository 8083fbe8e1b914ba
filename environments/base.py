"""What framestep's environments share: why an episode ended, and the game's score."""

from __future__ import annotations

import contextlib
import enum
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import dm_env
import numpy as np
from dm_env import specs

from .._internal import plain_data
from .tally import Tally

plain_data.register(Tally)


@plain_data.register
class Ending(enum.Flag):
    """Why an episode ended. A cap may fall on the same frame as another reason; then both are set."""

    GAME_OVER = enum.auto()
    LIFE_LOST = enum.auto()
    CAP = enum.auto()

    @classmethod
    def of(cls, *, game_over: bool, cap: bool) -> Ending:
        """`GAME_OVER`, `CAP`, or both."""
        return (cls.GAME_OVER if game_over else cls(0)) | (cls.CAP if cap else cls(0))

    @property
    def terminated(self) -> bool:
        """Gymnasium's `terminated`: the game is over or a life was lost."""
        return self is not Ending.CAP

    @property
    def truncated(self) -> bool:
        """Gymnasium's `truncated`: the game has reached its cap."""
        return Ending.CAP in self

    @property
    def ends_game(self) -> bool:
        """Whether the next reset starts a new game. After a lost life alone, it goes on in the same one."""
        return self is not Ending.LIFE_LOST


def layers(environment: Any, inner: Sequence[str] = ("environment", "env")) -> Iterator[Any]:
    """`environment` and all that is inside it, from the outside in, through both kinds of wrapper and the adapters.

    `inner` names the attributes in which a wrapper may keep what it wraps. Of a vector's list, the first counts.
    """
    while hasattr(environment, "step"):
        yield environment
        attributes = getattr(environment, "__dict__", {})  # Some wrappers forward whatever they lack.
        environment = next((attributes[name] for name in inner if attributes.get(name) is not None), None)
        if isinstance(environment, list | tuple) and environment:
            environment = environment[0]


def ending_of(environment: dm_env.Environment, last: dm_env.TimeStep) -> Ending:
    """Why `last` ended its episode. If the environment has no `ending`, the discount decides."""
    ending = getattr(environment, "ending", None)
    if isinstance(ending, Ending):
        return ending
    return Ending.CAP if last.discount > 0 else Ending.GAME_OVER


def has_lives(spec: Any) -> bool:
    """Whether an observation with this spec is (frame, lives) already."""
    match spec:
        case (_, specs.Array() as lives):
            return lives.shape == () and lives.dtype.kind in "iu"
    return False


@contextlib.contextmanager
def closed_on_error(environment: Any) -> Iterator[Any]:
    """For building on `environment`. stable-retro, for one, opens no other game until the last is closed."""
    try:
        yield environment
    except BaseException:
        environment.close()
        raise


def action_index(action: Any, num_actions: int) -> int:
    try:
        index = operator.index(action)
    except TypeError:
        index = -1
    if not 0 <= index < num_actions:
        raise ValueError(f"the action must be a whole number from 0 to {num_actions - 1}, got {action!r:.100}")
    return index


def checked_action(action: Any, spec: Any) -> Any:
    """`action` with the type of its spec. A continuous one may lie outside the bounds, since games clip it."""
    if isinstance(spec, specs.DiscreteArray):
        return action_index(action, spec.num_values)
    if np.shape(action) != spec.shape:
        raise ValueError(f"the action must be an array of shape {spec.shape}, got {action!r:.100}")
    return np.asarray(action, spec.dtype)


def resting_action(spec: Any) -> Any:
    """The action nearest to 0: no button is down, and no stick is tilted."""
    if isinstance(spec, specs.DiscreteArray):
        return 0
    zeros = np.zeros(spec.shape, spec.dtype)
    return np.clip(zeros, spec.minimum, spec.maximum) if isinstance(spec, specs.BoundedArray) else zeros
