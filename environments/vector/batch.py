"""Some of a vector environment's games, stepped one after the other in one process."""

from __future__ import annotations

import contextlib
import copy
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import gymnasium

from ..._internal import states
from .._engine.sharing import Share
from ..adapters.to_gymnasium import EPISODE_KEY, GAME_KEY, ToGymnasium
from ..base import Ending
from . import spaces
from .shared_arrays import COPIED_PAGE, Extras, SharedArrays
from .wrappers import gymnasium_layers as layers


class Failure(NamedTuple):
    """An exception in one environment, as text, since the exception itself may not survive pickling."""

    environment: int
    kind: str
    message: str
    details: str


class Batch:
    def __init__(self, shared: SharedArrays) -> None:
        self._shared = shared
        self._envs: dict[int, Any] = {}
        self._games: dict[int, Any] = {}  # The same, without their wrappers.
        self._latest: dict[int, Any] = {}  # The arrays of each one's observation.
        self._planned_resets: dict[int, dict[str, Any]] = {}
        self._current = 0
        self._share = Share(shared, self._envs, self._latest)

    def run(self, command: str, *arguments: Any) -> Any:
        """The result of the method `command`, or a Failure."""
        try:
            return getattr(self, command)(*arguments)
        except Exception as error:
            return self.failure(error)

    def failure(self, error: Exception) -> Failure:
        return Failure(self._current, type(error).__name__, str(error), "".join(traceback.format_exception(error)))

    def build(self, games: Mapping[int, Any], build: Callable[..., gymnasium.Env], same_step: bool) -> dict[int, Any]:
        """Returns the observation and action spaces of each game's first environment."""
        self._same_step = same_step
        first: dict[int, Any] = {}
        for index, game in games.items():
            self._current = index
            env = self._envs[index] = build(game)
            self._games[index] = env.unwrapped
            self._observation_space = env.observation_space
            self._assemble_action = spaces.assembler(env.action_space)
            first.setdefault(id(game), (index, (env.observation_space, env.action_space)))
            self._numbered = spaces.is_numbered(env.action_space)
        return dict(first.values())

    def plan_resets(self, seeds: Mapping[int, int | None], options: dict[str, Any] | None) -> dict[int, Any]:
        """Makes the next `step` of these environments a reset."""
        for index, seed in seeds.items():
            self._planned_resets[index] = {"seed": seed, "options": options}
            self._shared.outcomes["needs_reset"][index] = True
        return {}

    def reset(self, seeds: Mapping[int, int | None], options: dict[str, Any] | None) -> Extras:
        self.plan_resets(seeds, options)
        self._show_latest(self._envs.keys() - seeds.keys())
        return self.step(list(seeds), COPIED_PAGE)

    def step(self, indices: Sequence[int], page: int) -> Extras:
        """Writes each environment's outcome, and its observation into `page`."""
        try:
            indices = self._share.step(indices, page)
        except Exception:
            self._current = self._share.current
            raise
        return {index: extras for index in indices if (extras := self._step_member(index, page))} if indices else {}

    def _step_member(self, index: int, page: int) -> dict[str, Any]:
        self._current, env, shared = index, self._envs[index], self._shared
        game, reward = self._games[index], 0.0
        terminated = truncated = game_over = needs_reset = False
        if shared.needs_reset(index):
            observation, info = env.reset(**self._planned_resets.pop(index, {}))
        else:
            action = shared.numbers[index] if self._numbered else self._action(index)
            observation, reward, terminated, truncated, info = env.step(action)
            if (ended := terminated or truncated) and isinstance(game, ToGymnasium):
                game_over = not game.running and Ending.GAME_OVER in (game.environment.ending or Ending.CAP)
                info = game.report_cut() | info
            if ended and self._same_step:
                observation, info = _reset_in_same_step(env, observation, info)
            needs_reset = ended and not self._same_step
        self._share.plan(index)
        self._latest[index] = spaces.leaves(self._observation_space, observation)
        shared.put_observation(page, index, self._latest[index])
        values = needs_reset, terminated, truncated, game_over, reward, getattr(game, "game_steps", 0)
        return shared.put_outcome(index, values, info)

    def _action(self, index: int) -> Any:
        return self._assemble_action([rows[index].copy() for rows in self._shared.actions])

    def _show_latest(self, indices: Iterable[int]) -> None:
        """Writes observations to the copied page, since the page that held them may now be lent to the caller."""
        for index in indices:
            if (arrays := self._latest.get(index)) is not None:
                self._shared.put_observation(COPIED_PAGE, index, arrays)
            else:
                for rows in self._shared.pages[COPIED_PAGE]:
                    rows[index] = rows.dtype.type()

    def get_state(self, chosen: Mapping[int, None]) -> dict[int, Any]:
        return {index: _saveable(env).get_state() for index, env in self._each(chosen)}

    def get_member_state(self, chosen: Mapping[int, None]) -> dict[int, Any]:
        """As `get_state`, for states that will be restored without the vector's record of who needs a reset."""
        for index, env in self._each(chosen):
            if self._shared.needs_reset(index) and _saveable(env).unwrapped.running:
                raise ValueError(
                    "a wrapper has just ended its episode, which one environment's state cannot hold: "
                    "save it after its reset, or save the whole vector"
                )
        return self.get_state(chosen)

    def set_state(self, saved: Mapping[int, Any], seed: int | None = None) -> dict[int, tuple[bool, bool]]:
        """Returns for each environment whether it has started, and whether its episode is over."""
        results = {}
        for index, env in self._each(saved):
            with states.seeding(None if seed is None else seed + index):
                observation = _saveable(env).set_state(saved[index])
            self._latest[index] = None if observation is None else spaces.leaves(self._observation_space, observation)
            self._show_latest([index])
            self._shared.outcomes["game_steps"][index] = getattr(env.unwrapped, "game_steps", 0)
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
        return {index: any(isinstance(layer, kind) for layer in layers(env)) for index, env in self._each(chosen)}

    def explain(self, chosen: Mapping[int, None]) -> dict[int, Any]:
        return {index: self._share.explain(index) for index, _ in self._each(chosen)}

    def _each(self, chosen: Iterable[int]) -> Iterable[tuple[int, Any]]:
        for index in chosen:
            self._current = index
            yield index, self._envs[index]

    def close(self) -> None:
        with contextlib.ExitStack() as stack:  # One that fails, as on a full disk, must not keep the others open.
            for env in self._envs.values():
                stack.callback(env.close)


def _reset_in_same_step(env: gymnasium.Env, last: Any, last_info: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    final = copy.deepcopy({"final_obs": last, "final_info": last_info})  # A wrapper may reuse their arrays.
    observation, info = env.reset()
    if GAME_KEY in info:  # The game has ended in the frames that follow a lost life.
        final["final_info"] |= {key: info.pop(key) for key in (GAME_KEY, EPISODE_KEY) if key in info}
    return observation, final | info


def _saveable(env: Any) -> Any:
    """Returns `env`. Raises if saving it would leave out a wrapper's own state, such as a count of steps."""
    for layer in layers(env):
        if not (hasattr(layer, "get_state") and hasattr(layer, "set_state")):
            raise TypeError(
                f"the wrapper {type(layer).__name__} cannot be saved: use a subclass with get_state() and "
                "set_state(state), which cover self.env too"
            )
    return env
