"""Some of a vector environment's games, stepped one after the other in one process."""

from __future__ import annotations

import copy
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import gymnasium

from ..adapters.to_gymnasium import ToGymnasium
from . import structure
from .board import HOME, Board

# The info that does not fit on the board, by environment.
Extras = dict[int, dict[str, Any]]


class Failure(NamedTuple):
    """An exception in one environment, as text, since the exception itself may not survive pickling."""

    environment: int
    kind: str
    message: str
    details: str


class Batch:
    def __init__(self, board: Board) -> None:
        self._board = board
        self._envs: dict[int, Any] = {}
        self._latest: dict[int, Any] = {}
        self._planned_resets: dict[int, dict[str, Any]] = {}
        self._current = 0

    def run(self, command: str, *arguments: Any) -> Any:
        """The result of the method `command`, or a Failure."""
        try:
            return getattr(self, command)(*arguments)
        except Exception as error:
            return self.failure(error)

    def failure(self, error: Exception) -> Failure:
        return Failure(self._current, type(error).__name__, str(error), "".join(traceback.format_exception(error)))

    def build(self, games: Mapping[int, str], build: Callable[[str], gymnasium.Env], same_step: bool) -> dict[int, Any]:
        """Returns the observation and action spaces of each game's first environment."""
        self._same_step = same_step
        first: dict[str, Any] = {}
        for index, game in games.items():
            self._current = index
            env = self._envs[index] = build(game)
            self._observation_space, self._action_space = env.observation_space, env.action_space
            first.setdefault(game, (index, (env.observation_space, env.action_space)))
            self._numbered = structure.is_numbered(env.action_space)
        return dict(first.values())

    def plan_resets(self, seeds: Mapping[int, int | None], options: dict[str, Any] | None) -> dict[int, Any]:
        """Makes the next `step` of these environments a reset."""
        for index, seed in seeds.items():
            self._planned_resets[index] = {"seed": seed, "options": options}
            self._board.outcomes["needs_reset"][index] = True
        return {}

    def reset(self, seeds: Mapping[int, int | None], options: dict[str, Any] | None) -> Extras:
        self.plan_resets(seeds, options)
        self._show_latest(self._envs.keys() - seeds.keys())
        return self.step(list(seeds), HOME)

    def step(self, indices: Sequence[int], page: int) -> Extras:
        board, extras = self._board, {}
        for index in indices:
            self._current, env = index, self._envs[index]
            if board.needs_reset(index):
                observation, info = env.reset(**self._planned_resets.pop(index, {}))
                reward, terminated, truncated, over = 0.0, False, False, False
            else:
                action = board.number(index) if self._numbered else self._action(index)
                observation, reward, terminated, truncated, info = env.step(action)
                if (over := terminated or truncated) and isinstance(env.unwrapped, ToGymnasium):
                    info = env.unwrapped.report_cut() | info
                if over and self._same_step:
                    final = copy.deepcopy({"final_obs": observation, "final_info": info})  # A wrapper may reuse them.
                    observation, info = env.reset()
                    over, info = False, final | info
            self._latest[index] = observation
            board.put_observation(page, index, structure.leaves(self._observation_space, observation))
            if rest := board.put_outcome(index, (over, terminated, truncated), reward, info):
                extras[index] = rest
        return extras

    def _action(self, index: int) -> Any:
        return structure.assembled(self._action_space, [rows[index].copy() for rows in self._board.actions])

    def _show_latest(self, indices: Iterable[int]) -> None:
        """Copies observations to the page HOME, since the page that held them may now be lent to the caller."""
        for index in indices:
            if (observation := self._latest.get(index)) is not None:
                self._board.put_observation(HOME, index, structure.leaves(self._observation_space, observation))
            else:
                for rows in self._board.pages[HOME]:
                    rows[index] = 0

    def get_state(self, chosen: Mapping[int, None]) -> dict[int, Any]:
        return {index: _saveable(env).get_state() for index, env in self._each(chosen)}

    def get_member_state(self, chosen: Mapping[int, None]) -> dict[int, Any]:
        """As `get_state`, for states that will be restored without the vector's record of who needs a reset."""
        for index, env in self._each(chosen):
            if self._board.needs_reset(index) and _saveable(env).unwrapped.running:
                raise ValueError(
                    "a wrapper has just ended its episode, which one environment's state cannot hold: "
                    "save it after its reset, or save the whole vector"
                )
        return self.get_state(chosen)

    def set_state(self, states: Mapping[int, Any]) -> dict[int, tuple[bool, bool]]:
        """Returns for each environment whether it has started, and whether its episode is over."""
        results = {}
        for index, env in self._each(states):
            observation = self._latest[index] = _saveable(env).set_state(states[index])
            self._show_latest([index])
            results[index] = observation is not None, not env.unwrapped.running
        return results

    def call(self, arguments: Mapping[int, tuple[Any, ...]], name: str, keywords: dict[str, Any]) -> dict[int, Any]:
        """Calls a method, or reads an attribute, of each environment that has an entry in `arguments`."""
        results = {}
        for index, env in self._each(arguments):
            value = env.get_wrapper_attr(name)
            results[index] = value(*arguments[index], **keywords) if callable(value) else value
        return results

    def is_wrapped(self, chosen: Mapping[int, None], kind: type) -> dict[int, bool]:
        return {index: any(isinstance(layer, kind) for layer in _wrappers(env)) for index, env in self._each(chosen)}

    def _each(self, chosen: Iterable[int]) -> Iterable[tuple[int, Any]]:
        for index in chosen:
            self._current = index
            yield index, self._envs[index]

    def close(self) -> None:
        for env in self._envs.values():
            env.close()


def _wrappers(env: gymnasium.Env) -> Iterable[gymnasium.Wrapper]:
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env


def _saveable(env: Any) -> Any:
    """Returns `env`. Raises if saving it would leave out a wrapper's own state, such as a count of steps."""
    for layer in _wrappers(env):
        if not (hasattr(layer, "get_state") and hasattr(layer, "set_state")):
            raise TypeError(
                f"the wrapper {type(layer).__name__} cannot be saved: use a subclass with get_state() and "
                "set_state(state), which cover self.env too"
            )
    return env
