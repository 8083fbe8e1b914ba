"""The base of the built-in wrappers that start or end episodes."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import dm_env

from ..._internal import states
from ..base import Ending, ending_of
from .counting import counted
from .forwarding import Forwarded, Wrapper, state_of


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
