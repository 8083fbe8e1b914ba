"""What an agent is, and the loop that lets one play."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol, runtime_checkable

import dm_env
import numpy as np
from dm_env import specs

from .. import processors
from .._internal import checks
from ..environments.base import ending_of, resting_action
from .score_overflow import warn_if_overflowed


@runtime_checkable
class Agent(Protocol):
    """What `play` and `run_loop` need of an agent. Any object with these two methods will do."""

    def step(self, timestep: dm_env.TimeStep) -> Any:
        """Chooses the next action. LAST timesteps are shown too, but that action is not played."""

    def reset(self) -> None:
        """Forgets the previous episode. It is called before each episode."""


class GameResult(NamedTuple):
    """The result of one whole game.

    Attributes:
        score: The game's raw score, before any clipping of rewards.
        frames: The game's length in emulator frames.
    """

    score: float
    frames: int


def run_loop(agent: Agent, environment: dm_env.Environment) -> Iterator[GameResult | None]:
    """Lets an agent play without end, and hands control back after every timestep.

    It yields the result of a game that has just ended, or else None. In an environment without a `tally`, the score is
    the sum of the rewards, and the frames are the steps.
    """
    unfinished = None
    while True:
        agent.reset()
        timestep = environment.reset()
        tally = getattr(environment, "tally", None)
        # With lives as episodes, a game can end in the frames that a reset plays.
        result = GameResult(unfinished.score, unfinished.frames) if unfinished and unfinished is not tally else None
        rewards, steps = 0.0, 0
        while not timestep.last():
            action = agent.step(timestep)
            yield result
            result = None
            score = tally.score if tally else 0.0
            timestep = environment.step(action)
            if tally:
                warn_if_overflowed(score, tally.score)
            rewards, steps = rewards + timestep.reward, steps + 1
        agent.step(timestep)
        unfinished = None if ending_of(environment, timestep).ends_game else tally
        if unfinished:
            yield None
        else:
            yield GameResult(tally.score, tally.frames) if tally else GameResult(float(rewards), steps)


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
