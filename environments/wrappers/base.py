"""The bases of wrappers: one for users, and one for those that start or end episodes."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import dm_env
import numpy as np

from ..._internal import states
from ..base import Ending, Tally, ending_of


def _state_of(environment: Any) -> dict[str, Any]:
    if not hasattr(environment, "get_state"):
        raise TypeError(f"{type(environment).__name__} cannot be saved: give it get_state() and set_state()")
    return environment.get_state()


class _Forwarded:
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
    state of its own extends `get_state` and `set_state`.

    Args:
        environment: Any dm_env environment.
    """

    def __init__(self, environment: dm_env.Environment) -> None:
        if not all(hasattr(environment, name) for name in ("reset", "step", "observation_spec")):
            raise TypeError(
                f"expected a dm_env environment, got {environment!r:.100}. "
                "Adapt a Gymnasium one with environments.FromGymnasium"
            )
        self.environment = environment

    ending: Any = _Forwarded()
    tally: Any = _Forwarded()
    lives: Any = _Forwarded(0)
    info: Any = _Forwarded()
    ale: Any = _Forwarded()
    np_random: Any = _Forwarded()
    action_meanings: Any = _Forwarded(())
    noop_action: Any = _Forwarded(0)
    given_seed: Any = _Forwarded()

    def reset(self) -> dm_env.TimeStep:
        return self.environment.reset()

    def step(self, action: Any) -> dm_env.TimeStep:
        return self.environment.step(action)

    def reseed(self, seed: int) -> None:
        """Makes the next `reset` start a new game, as in a new environment with this seed.

        Args:
            seed: The new seed.
        """
        if hasattr(self.environment, "reseed"):
            self.environment.reseed(seed)

    def render(self) -> np.ndarray:
        """Shows the game.

        Returns:
            What the inner environment renders.
        """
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
        """Saves the environment. Use this, and not `pickle`, for anything that a later release should read.

        Returns:
            Everything needed to go on bit for bit, as plain data that JSON can hold.
        """
        return _state_of(self.environment)

    def set_state(self, state: dict[str, Any]) -> dm_env.TimeStep | None:
        """Goes on from a saved state.

        Args:
            state: The result of `get_state`, from an environment with the same game and settings.

        Returns:
            The last timestep given before the state was saved, or None if there was none.
        """
        return self.environment.set_state(state)


class _Counted(Wrapper):
    """Keeps the tally, and reads the lives, of a foreign environment."""

    def __init__(self, environment: dm_env.Environment) -> None:
        super().__init__(environment)
        self.tally, self.lives = Tally(), 0

    def reset(self) -> dm_env.TimeStep:
        return self._count(self.environment.reset())

    def step(self, action: Any) -> dm_env.TimeStep:
        return self._count(self.environment.step(action))

    def _count(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        match timestep.observation:
            case (_, lives) if np.ndim(lives) == 0 and np.asarray(lives).dtype.kind in "iu":
                self.lives = int(lives)
        if timestep.first():
            self.tally = Tally()
        else:
            self.tally.frames += 1
            self.tally.score += float(np.sum(timestep.reward))
        return timestep

    def get_state(self) -> dict[str, Any]:
        return {"inner": super().get_state(), "tally": dataclasses.asdict(self.tally), "lives": self.lives}

    def set_state(self, state: dict[str, Any]) -> dm_env.TimeStep | None:
        tally, lives = Tally(state["tally"]["score"], state["tally"]["frames"]), state["lives"]
        timestep = super().set_state(state["inner"])
        self.tally, self.lives = tally, lives
        return timestep


def counted(environment: Any) -> Any:
    """`environment`, or a wrapper around it if it has no tally."""
    return environment if isinstance(getattr(environment, "tally", None), Tally) else _Counted(environment)


class EpisodeWrapper(Wrapper):
    """The base of the built-in wrappers that decide how episodes start or end.

    It keeps whether an episode is `running`, its `ending`, and the `latest` timestep for a saved state. A `latest` of
    None in a running episode stands for the inner environment's.
    """

    ending: Ending | None = None
    tally: Any = _Forwarded(source="inner")
    lives: Any = _Forwarded(0, source="inner")

    def __init__(self, environment: dm_env.Environment) -> None:
        super().__init__(environment)
        self.inner = counted(environment)
        self.running = False
        self.latest: dm_env.TimeStep | None = None

    def step(self, action: Any) -> dm_env.TimeStep:
        return self._hand_on(self.inner.step(action)) if self.running else self.reset()

    def _begin(self, first: dm_env.TimeStep) -> dm_env.TimeStep:
        self.running, self.ending, self.latest = True, None, first
        return first

    def _hand_on(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        self.latest = timestep
        if timestep.last():
            self.running, self.ending = False, ending_of(self.environment, timestep)
        return timestep

    def _end(self, timestep: dm_env.TimeStep, reason: Ending) -> dm_env.TimeStep:
        """Makes `timestep` end the episode. `reason` is added to any ending that it has already."""
        discount = 0.0 if reason.terminated else timestep.discount
        self.latest = dm_env.truncation(timestep.reward, timestep.observation, discount)
        self.running, self.ending = False, reason | self.ending if self.ending else reason
        return self.latest

    def _describe(self) -> str:
        """The class and the settings that a state must have been saved with."""
        raise NotImplementedError

    def _own_state(self) -> dict[str, Any]:
        return {}

    def _set_own_state(self, state: dict[str, Any]) -> None:
        pass

    @contextlib.contextmanager
    def _restoring_own_state(self, state: dict[str, Any]) -> Iterator[None]:
        """Takes on `state`, and goes back if the block fails."""
        with states.undone_on_error(self._own_state, self._set_own_state):
            self._set_own_state(state)
            yield

    def reseed(self, seed: int) -> None:
        super().reseed(seed)
        self.running, self.ending, self.latest = False, None, None

    def get_state(self) -> dict[str, Any]:
        own = {
            "running": self.running,
            "ending": self.ending and self.ending.value,
            "latest": self.latest and tuple(self.latest),
            **self._own_state(),
        }
        return states.stamp(self._describe(), version=2, inner=_state_of(self.inner), own=states.encode(own))

    def set_state(self, state: dict[str, Any]) -> dm_env.TimeStep | None:
        # Outermost first, the emulator last: each layer undoes its own part if one below refuses.
        with contextlib.ExitStack() as stack:
            with states.reading(self._describe(), state):
                own, inner = states.decode(state["own"]), state["inner"]
                running, ending = own["running"], own["ending"] and Ending(own["ending"])
                latest = None if own["latest"] is None else self._read_timestep(own["latest"])
                stack.enter_context(self._restoring_own_state(own))
            inner_latest = self.inner.set_state(inner)
        self.running, self.ending, self.latest = running, ending, latest
        return latest or (inner_latest if running else None)

    def _read_timestep(self, saved: Any) -> dm_env.TimeStep:
        timestep = dm_env.TimeStep(*states.timestep_fields(saved, 4))
        states.require(_has_all_parts(timestep.observation, self.observation_spec()), "its observation lacks a part")
        return timestep


def _has_all_parts(observation: Any, spec: Any) -> bool:
    if isinstance(spec, tuple | list) and isinstance(observation, tuple | list):
        return len(observation) >= len(spec) and all(map(_has_all_parts, observation, spec))
    return not isinstance(observation, dict) or (isinstance(spec, Mapping) and observation.keys() >= spec.keys())
