"""What an agent is, and the loop that lets one play."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol, runtime_checkable

import dm_env

from ..environments.base import ending_of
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
