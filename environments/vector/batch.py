"""Some of a vector environment's games, stepped one after the other in one process."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import gymnasium
from gymnasium.vector import AutoresetMode

from .board import Board

# What does not fit on the board: (environment, info).
Extras = list[tuple[int, dict[str, Any]]]


class Failure(NamedTuple):
    """An exception in one environment, as text, since the exception itself may not survive pickling."""

    environment: int
    kind: str
    message: str
    details: str


class Batch:
    def __init__(self, board: Board, autoreset_mode: AutoresetMode) -> None:
        self._board = board
        self._same_step = autoreset_mode is AutoresetMode.SAME_STEP
        self._envs: dict[int, Any] = {}
        self._current = 0

    def run(self, command: str, *arguments: Any) -> Any:
        """The result of the method `command`, or a Failure."""
        try:
            return getattr(self, command)(*arguments)
        except Exception as error:
            return self.failure(error)

    def failure(self, error: Exception) -> Failure:
        return Failure(self._current, type(error).__name__, str(error), "".join(traceback.format_exception(error)))

    def build(self, games: Mapping[int, str], build: Callable[[str], gymnasium.Env]) -> None:
        for index, game in games.items():
            self._current = index
            self._envs[index] = build(game)

    def reset(self, seeds: Mapping[int, int | None]) -> Extras:
        board, extras = self._board, []
        for index, env in self._each(seeds):
            observation, info = env.reset(seed=seeds[index])
            board.put(index, observation, (0.0, False, False, info.pop("lives"), info.pop("discount")))
            if info:
                extras.append((index, info))
        return extras

    def step(self) -> Extras:
        board, same_step = self._board, self._same_step
        # All the emulation comes first. Python runs several times faster when no game has evicted its code.
        actions = board.actions.tolist()
        for index, env in self._envs.items():
            self._current = index
            if env.running:
                env.environment.engine.play_ahead(actions[index])

        extras: Extras = []
        for index, env in self._envs.items():
            self._current = index
            if env.running:
                observation, reward, terminated, truncated, info = env.step(actions[index])
                if same_step and (terminated or truncated):
                    extras.append((index, {"final_obs": observation, "final_info": info}))
                    observation, info = env.reset()
            else:
                observation, info = env.reset()
                reward, terminated, truncated = 0.0, False, False
            board.put(index, observation, (reward, terminated, truncated, info.pop("lives"), info.pop("discount")))
            if info:
                extras.append((index, info))
        return extras

    def call(self, arguments: Mapping[int, tuple[Any, ...]], name: str, keywords: dict[str, Any]) -> dict[int, Any]:
        """Calls a method, or reads an attribute, of each environment that has an entry in `arguments`."""
        results = {}
        for index, env in self._each(arguments):
            value = getattr(env, name)
            results[index] = value(*arguments[index], **keywords) if callable(value) else value
        return results

    def _each(self, chosen: Mapping[int, Any]) -> Iterable[tuple[int, Any]]:
        for index in chosen:
            self._current = index
            yield index, self._envs[index]

    def close(self) -> None:
        for env in self._envs.values():
            env.close()
