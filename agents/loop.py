"""What an agent is, and the loop that lets one play."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol, runtime_checkable

import dm_env

from ..environments.base import ending_of
from .score_wraps import warn_if_wrapped


@runtime_checkable
class Agent(Protocol):
    def step(self, timestep: dm_env.TimeStep) -> Any:
        """The next action. The agent sees LAST timesteps too, and that action is not played."""

    def reset(self) -> None:
        """Forgets the episode. Called before each one."""


class GameResult(NamedTuple):
    """One whole game: its raw score, whatever the agent saw of it, and its length in emulator frames."""

    score: float
    frames: int


def run_loop(agent: Agent, environment: dm_env.Environment) -> Iterator[GameResult | None]:
    """Plays without end. After each timestep, yields the result of a game that has just ended, or None.

    An environment without a `tally` has its rewards summed and its steps counted instead.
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
                warn_if_wrapped(score, tally.score)
            rewards, steps = rewards + timestep.reward, steps + 1
        agent.step(timestep)
        unfinished = None if ending_of(environment, timestep).ends_game else tally
        if unfinished:
            yield None
        else:
            yield GameResult(tally.score, tally.frames) if tally else GameResult(float(rewards), steps)


def play(agent: Agent, environment: dm_env.Environment) -> Iterator[GameResult]:
    """The results of one whole game after another. Take some with `itertools.islice`."""
    return filter(None, run_loop(agent, environment))
