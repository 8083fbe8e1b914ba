"""What an agent is, the loop that lets one play whole games, and the agent that plays at random."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol, runtime_checkable

import dm_env
import numpy as np
from dm_env import specs

from .. import processors
from .._internal import checks
from ..environments.base import ending_of, resting_action

_MAX_BATCH = 65_536


@runtime_checkable
class Agent(Protocol):
    """What `play` and `run_loop` need of an agent. Any object with these two methods will do."""

    def step(self, timestep: dm_env.TimeStep) -> Any:
        """Chooses the next action. LAST timesteps are shown too, but that action is not played."""

    def reset(self) -> None:
        """Forgets the previous episode. It is called before each episode."""


@dataclasses.dataclass(frozen=True)
class Batched:
    """A policy that `evaluate` shows many episodes at once. It runs in the caller's process, and they in workers.

    Args:
        act: `act(observations, first)` gives an action for each row. A row stays with one episode until that ends.
            `first` marks the rows whose timestep is a FIRST, for a recurrent policy. Rows with nothing left to play
            are ignored.
        size: The rows in every call.
    """

    act: Callable[[Any, np.ndarray], Any]
    size: int

    def __post_init__(self) -> None:
        if not callable(self.act):
            raise TypeError(f"Batched takes a function act(observations, first) and a size, got {self.act!r:.100}")
        checks.integer("size", self.size, 1, _MAX_BATCH)


class GameResult(NamedTuple):
    """The result of one whole game.

    Attributes:
        score: The game's raw score, before any clipping of rewards.
        frames: The game's length in emulator frames.
    """

    score: float
    frames: int


class Referee:
    """Plays `environment`, and has the `result` of a whole game after the call in which that has ended."""

    def __init__(self, environment: dm_env.Environment) -> None:
        self._environment = environment
        self._unfinished: Any = None  # The tally of a game that goes on after a lost life.
        self.result: GameResult | None = None

    def reset(self) -> dm_env.TimeStep:
        timestep = self._environment.reset()
        self._tally, before = getattr(self._environment, "tally", None), self._unfinished
        # With lives as episodes, a game can end in the frames that a reset plays.
        self.result = GameResult(before.score, before.frames) if before and before is not self._tally else None
        self._rewards, self._steps = 0.0, 0
        return timestep

    def step(self, action: Any) -> dm_env.TimeStep:
        timestep, tally = self._environment.step(action), self._tally
        self.result, self._rewards, self._steps = None, self._rewards + timestep.reward, self._steps + 1
        if timestep.last():
            self._unfinished = None if ending_of(self._environment, timestep).ends_game else tally
            if not self._unfinished:
                score, frames = (tally.score, tally.frames) if tally else (float(self._rewards), self._steps)
                self.result = GameResult(score, frames)
        return timestep


def run_loop(agent: Agent, environment: dm_env.Environment) -> Iterator[GameResult | None]:
    """Lets an agent play without end, and hands control back after every timestep.

    It yields the result of a game that has just ended, or else None. In an environment without a `tally`, the score is
    the sum of the rewards, and the frames are the steps.
    """
    referee = Referee(environment)
    while True:
        agent.reset()
        timestep = referee.reset()
        while True:
            action = agent.step(timestep)
            yield referee.result
            if timestep.last():
                break
            timestep = referee.step(action)


def play(agent: Agent, environment: dm_env.Environment) -> Iterator[GameResult]:
    """The results of `run_loop`: one whole game after another, without end. Take some with `itertools.islice`."""
    return filter(None, run_loop(agent, environment))


class RandomAgent:
    """Draws a random action whenever its processor gives a timestep, and repeats that action otherwise.

    Args:
        num_actions: How many actions the game has, or its `action_spec()`, which may be continuous.
        seed: Seeds the choice of actions.
        processor: The agent's own processor. The default is `processors.atari()`.
    """

    def __init__(
        self, num_actions: int | specs.Array, seed: int | None = None, *, processor: processors.Processor | None = None
    ) -> None:
        if not isinstance(num_actions, specs.Array):
            num_actions = specs.DiscreteArray(checks.integer("num_actions", num_actions, 1), np.int64)
        self._spec = num_actions
        self._random = np.random.default_rng(checks.seed(seed))
        self.processor = processors.atari() if processor is None else processor
        self._action = resting_action(self._spec)

    def step(self, timestep: dm_env.TimeStep) -> Any:
        """Passes a frame through the processor, and returns the action to play."""
        if self.processor(timestep) is not None:
            self._action = self._draw()
        return self._action

    def reset(self) -> None:
        """Resets the processor for a new episode."""
        processors.reset(self.processor)

    def _draw(self) -> Any:
        spec = self._spec
        if isinstance(spec, specs.DiscreteArray):
            return int(self._random.integers(spec.num_values))
        if not isinstance(spec, specs.BoundedArray) or not np.isfinite([*spec.minimum.flat, *spec.maximum.flat]).all():
            raise ValueError(f"a uniform action needs finite bounds, got {spec!r:.200}: bound the game's actions")
        if np.issubdtype(spec.dtype, np.floating):
            return self._random.uniform(spec.minimum, spec.maximum, spec.shape).astype(spec.dtype)
        return self._random.integers(spec.minimum, spec.maximum, spec.shape, spec.dtype, endpoint=True)
