"""The base of users' wrappers, which forwards every call."""

from __future__ import annotations

import functools
import inspect
import warnings
from collections.abc import Callable
from typing import Any

import dm_env
import numpy as np

from ..._internal import states
from ..adapters.from_gymnasium import FromGymnasium


def state_of(environment: Any) -> dict[str, Any]:
    if hasattr(environment, "get_state"):
        return environment.get_state()
    name, advice = type(environment).__name__, "give it get_state() and set_state()"
    if isinstance(environment, FromGymnasium):
        advice = (
            f"Gymnasium has no call that saves {type(environment.env.unwrapped).__name__}. Make an Atari game by its "
            "name, or put the game in a subclass of FromGymnasium that has get_state() and set_state()"
        )
    raise TypeError(f"{name} cannot be saved: {advice}")


def _taking_seed(set_state: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(set_state)
    def with_seed(*arguments: Any, seed: int | None = None, **settings: Any) -> Any:
        with states.seeding(seed):
            return set_state(*arguments, **settings)

    return with_seed


class Forwarded:
    """An attribute of the inner environment. Unlike a property, a subclass can set one of its own in its place."""

    def __init__(self, default: Any = None, source: str = "environment") -> None:
        self._default, self._source = default, source

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, wrapper: Any, owner: type | None = None) -> Any:
        return self if wrapper is None else getattr(getattr(wrapper, self._source), self._name, self._default)


class Wrapper(dm_env.Environment):
    """The base of wrappers: it forwards every call to `environment`. Subclass it, and override `step` or `reset`.

    A step after LAST starts the inner environment's next episode without calling this one's `reset`. A subclass with
    state of its own extends `get_state()` and `set_state(state)`, and need not pass on the latter's `seed`.

    Args:
        environment: Any dm_env environment.
    """

    def __init_subclass__(cls, **settings: Any) -> None:
        super().__init_subclass__(**settings)
        own = vars(cls).get("set_state")
        if inspect.isfunction(own) and "seed" not in inspect.signature(own).parameters:
            cls.set_state = _taking_seed(own)  # type: ignore[method-assign]

    def __init__(self, environment: dm_env.Environment) -> None:
        if not all(hasattr(environment, name) for name in ("reset", "step", "observation_spec")):
            raise TypeError(
                f"expected a dm_env environment, got {environment!r:.100}. "
                "Adapt a Gymnasium one with environments.FromGymnasium"
            )
        self.environment = environment

    ending: Any = Forwarded()
    tally: Any = Forwarded()
    lives: Any = Forwarded(0)
    info: Any = Forwarded()
    ale: Any = Forwarded()
    np_random: Any = Forwarded()
    action_meanings: Any = Forwarded(())
    noop_action: Any = Forwarded(0)
    given_seed: Any = Forwarded()
    processor: Any = Forwarded()

    def reset(self) -> dm_env.TimeStep:
        return self.environment.reset()

    def step(self, action: Any) -> dm_env.TimeStep:
        return self.environment.step(action)

    def reseed(self, seed: int) -> None:
        """Makes the next `reset` start a new game, as in a new environment with this seed."""
        if hasattr(self.environment, "reseed"):
            self.environment.reseed(seed)
        else:
            warnings.warn(
                f"seed={seed} does not reach {type(self.environment).__name__}, which has no reseed(seed): "
                "add that method, or seed it where you build it",
                stacklevel=2,
            )

    def render(self) -> np.ndarray:
        """What the inner environment renders."""
        return self.environment.render()

    def observation_spec(self) -> Any:
        return self.environment.observation_spec()

    def action_spec(self) -> Any:
        return self.environment.action_spec()

    def reward_spec(self) -> Any:
        return self.environment.reward_spec()

    def discount_spec(self) -> Any:
        return self.environment.discount_spec()

    def close(self) -> None:
        self.environment.close()

    def get_state(self) -> dict[str, Any]:
        """Everything needed to go on bit for bit, as plain data that JSON can hold and later releases read."""
        return state_of(self.environment)

    def set_state(self, state: dict[str, Any], *, seed: int | None = None) -> dm_env.TimeStep | None:
        """Goes on from a saved state.

        Args:
            state: The result of `get_state`, from an environment with the same game and settings.
            seed: Gives other random draws from the saved point on, such as other sticky actions.

        Returns:
            The last timestep given before the state was saved, or None if there was none.
        """
        with states.seeding(seed):
            return self.environment.set_state(state)
