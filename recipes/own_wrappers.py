"""A user's own wrapper in a recipe: any callable from a dm_env environment to another."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import dm_env
import gymnasium

from .. import environments
from .._internal import states
from ..environments.wrappers.base import state_of
from ..processors.stage import is_built_in, stage_name
from .wrapper_declarations import WRAPPERS

_GYMNASIUMS_PLACE = (
    "A recipe's wrappers go from a dm_env environment to another. Put a Gymnasium wrapper around what make_gymnasium "
    "gives, or in wrappers= of make_vector"
)


def checked(wrapper: Callable[..., Any]) -> Callable[..., Any]:
    """Refuses what is known to be of another kind before any game is loaded."""
    kind, name = getattr(wrapper, "func", wrapper), stage_name(wrapper)
    if isinstance(kind, type) and issubclass(kind, gymnasium.Env | gymnasium.vector.VectorEnv):
        raise TypeError(f"{kind.__name__} is a Gymnasium wrapper. {_GYMNASIUMS_PLACE}")
    if wrapper in WRAPPERS.values():
        raise TypeError(f"{name} is a declaration, so call it: recipes.{name}(...)")
    if is_built_in(wrapper):
        raise TypeError(f"{name} is a stage, and not a wrapper: add it with insert_before or insert_after")
    return wrapper


def wrap(wrapper: Callable[..., Any], environment: dm_env.Environment) -> dm_env.Environment:
    try:
        wrapped = wrapper(environment)
    except (AssertionError, AttributeError, TypeError) as error:  # Gymnasium's wrappers fail in each of these ways.
        raise TypeError(
            f"the wrapper {stage_name(wrapper)} failed ({error}). It gets the environment alone, so bind any other "
            f"argument with functools.partial. {_GYMNASIUMS_PLACE}"
        ) from error
    if not all(hasattr(wrapped, name) for name in ("reset", "step", "observation_spec")):
        raise TypeError(f"the wrapper {stage_name(wrapper)} gave {wrapped!r:.100}. {_GYMNASIUMS_PLACE}")
    is_whole = wrapped is environment or isinstance(wrapped, environments.Wrapper)
    return wrapped if is_whole else _Completed(wrapped, environment)


class _Completed(environments.Wrapper):
    """Plays through a wrapper that knows dm_env's interface alone, and asks the game inside it for the rest.

    Otherwise seeds would not reach the game, and its score, its lives and why an episode ended would be unknown.
    """

    def __init__(self, wrapper: Any, environment: dm_env.Environment) -> None:
        super().__init__(environment)
        self.wrapper = wrapper
        for name in "reseed", "render", "close", "observation_spec", "action_spec", "reward_spec", "discount_spec":
            if getattr(type(wrapper), name, None) is not getattr(dm_env.Environment, name, None):
                setattr(self, name, getattr(wrapper, name, getattr(self, name)))

    def reset(self) -> dm_env.TimeStep:
        return self.wrapper.reset()

    def step(self, action: Any) -> dm_env.TimeStep:
        return self.wrapper.step(action)

    def get_state(self) -> dict[str, Any]:
        return state_of(self.wrapper)

    def set_state(self, state: dict[str, Any], *, seed: int | None = None) -> dm_env.TimeStep | None:
        with states.seeding(seed):
            return self.wrapper.set_state(state)
