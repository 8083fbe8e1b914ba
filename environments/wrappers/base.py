"""The base of users' wrappers, which forwards every call."""

from __future__ import annotations

import contextlib
import functools
import inspect
import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import dm_env
import numpy as np

from ..._internal import states
from ..adapters.from_gymnasium import FromGymnasium
from ..base import Ending, Tally, ending_of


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


class EpisodeWrapper(Wrapper):
    """The base of the built-in wrappers that decide how episodes start or end.

    It keeps whether an episode is `running`, its `ending`, and the `latest` timestep for a saved state. A `latest` of
    None in a running episode stands for the inner environment's.
    """

    ending: Ending | None = None
    tally: Any = Forwarded(source="inner")
    lives: Any = Forwarded(0, source="inner")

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

    def _seed(self, seed: int) -> None:
        """Seeds this wrapper's own generators, and changes nothing else."""

    @contextlib.contextmanager
    def _restoring_own_state(self, state: dict[str, Any]) -> Iterator[None]:
        """Takes on `state`, and goes back if the block fails."""
        with states.undone_on_error(self._own_state, self._set_own_state):
            self._set_own_state(state)
            yield

    def reseed(self, seed: int) -> None:
        super().reseed(seed)
        self._seed(seed)
        self.running, self.ending, self.latest = False, None, None

    def get_state(self) -> dict[str, Any]:
        own = {
            "running": self.running,
            "ending": self.ending and self.ending.value,
            "latest": self.latest and tuple(self.latest),
            **self._own_state(),
        }
        return states.stamp(self._describe(), inner=state_of(self.inner), own=states.encode(own))

    def set_state(self, state: dict[str, Any], *, seed: int | None = None) -> dm_env.TimeStep | None:
        # Outermost first, the emulator last: each layer undoes its own part if one below refuses.
        with states.seeding(seed) as seed, contextlib.ExitStack() as stack:
            with states.reading(self._describe(), state):
                own, inner = states.decode(state["own"]), state["inner"]
                running = states.flag(own["running"])
                ending = None if own["ending"] is None else Ending(states.count(own["ending"], 1, 7))
                latest = None if own["latest"] is None else self._read_timestep(own["latest"])
                states.require(running or ending or not (latest and latest.last()), "its episode lacks an ending")
                stack.enter_context(self._restoring_own_state(own))
            inner_latest = self.inner.set_state(inner)
        self.running, self.ending, self.latest = running, ending, latest
        if seed is not None:
            self._seed(seed)
        return latest or (inner_latest if running else None)

    def _read_timestep(self, saved: Any) -> dm_env.TimeStep:
        timestep = dm_env.TimeStep(*states.timestep_fields(saved, 4))
        states.require(_has_all_parts(timestep.observation, self.observation_spec()), "its observation lacks a part")
        return timestep


def _has_all_parts(observation: Any, spec: Any) -> bool:
    if isinstance(spec, tuple | list) and isinstance(observation, tuple | list):
        return len(observation) >= len(spec) and all(map(_has_all_parts, observation, spec))
    return not isinstance(observation, dict) or (isinstance(spec, Mapping) and observation.keys() >= spec.keys())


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
        own = {"tally": vars(self.tally), "lives": self.lives}
        return states.stamp("a tally", inner=super().get_state(), own=states.encode(own))

    def set_state(self, state: dict[str, Any], *, seed: int | None = None) -> dm_env.TimeStep | None:
        if isinstance(state, dict) and "tally" in state:  # Before version 3 this part had no stamp.
            state = {"version": 1, "kind": "a tally", "inner": state.get("inner"), "own": state | {"inner": None}}
        with states.reading("a tally", state):
            own, inner = states.decode(state["own"]), state["inner"]
            tally = Tally(states.number(own["tally"]["score"]), states.count(own["tally"]["frames"]))
            lives = states.count(own["lives"], -math.inf)
        timestep = super().set_state(inner, seed=seed)
        self.tally, self.lives = tally, lives
        return timestep


def counted(environment: Any) -> Any:
    """`environment`, or a wrapper around it if it has no tally."""
    return environment if isinstance(getattr(environment, "tally", None), Tally) else _Counted(environment)
