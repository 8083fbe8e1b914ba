"""Many games as one Gymnasium vector environment."""

from __future__ import annotations

import builtins
import itertools
import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from ..._internal import checks, machine, states
from ..actions import action_indices
from ..adapters.to_gymnasium import ToGymnasium
from .batch import Failure
from .workers import InProcess, WorkerDied, Workers

MAX_ENVS = 65_536
# Rounded up from what benchmarks/scaling.py measures. Spaces and stacks hold arrays of an observation's size.
_BYTES_PER_WORKER, _BYTES_PER_GAME, _OBSERVATION_COPIES = 60e6, 3e6, 12


class VectorEnvironment(gymnasium.vector.VectorEnv):
    """What `framestep.make_vector` returns. Environment i plays `games[i]`, built by `build(games[i])`."""

    def __init__(
        self,
        build: Callable[[str], ToGymnasium],
        games: Sequence[str],
        num_workers: int | None,
        autoreset_mode: AutoresetMode | str,
    ) -> None:
        self.games, self.num_envs = tuple(games), len(games)
        self.autoreset_mode = _autoreset_mode(autoreset_mode)
        num_workers = machine.usable_cores() if num_workers is None else checks.integer("num_workers", num_workers, 0)
        self.num_workers = min(num_workers, self.num_envs)
        space = self._read_spaces(build)
        _check_memory(self.num_envs, self.num_workers, space)
        self.observation_space = batch_space(space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

        parts = self.num_workers or 1
        edges = [self.num_envs * part // parts for part in range(parts + 1)]
        self._shares = [slice(start, stop) for start, stop in itertools.pairwise(edges)]
        self._started = [False] * self.num_envs
        self._everyone = np.ones(self.num_envs, bool)
        self._stepping = False
        self._workers: Any = (
            Workers(self.num_workers, self.num_envs, space, self.autoreset_mode)
            if self.num_workers
            else InProcess(self.num_envs, space, self.autoreset_mode)
        )
        try:
            self._exchange("build", dict(enumerate(self.games)), build)
        except BaseException:
            self.close()
            raise
        for index, other in enumerate(self.call("observation_space")):
            if other != space:
                self.close()
                raise ValueError(
                    f"{self.games[index]} gives {other.shape} observations, but {self.games[0]} gives "
                    f"{space.shape}: set resize_shape"
                )

    def _read_spaces(self, build: Callable[[str], ToGymnasium]) -> gymnasium.spaces.Box:
        """Builds one game here, so that bad settings raise their own errors before any worker starts."""
        with build(self.games[0]) as sample:
            self.metadata = {**sample.metadata, "autoreset_mode": self.autoreset_mode}
            self.render_mode = sample.render_mode
            self.single_observation_space, self.single_action_space = sample.observation_space, sample.action_space
            self._num_actions = len(sample.get_action_meanings())
        if not isinstance(self.single_observation_space, gymnasium.spaces.Box):
            raise TypeError(f"the pipeline must give one array, got {self.single_observation_space}")
        return self.single_observation_space

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Seeds environment i with `seed + i`, or `seed[i]`. `options={"reset_mask": mask}` resets only some."""
        mask = np.asarray((options or {}).get("reset_mask", self._everyone))
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise ValueError(f"reset_mask must be {self.num_envs} booleans, got {mask!r:.100}")
        seeds = self._seeds(seed)
        self._check_idle()
        if isinstance(seed, numbers.Integral):
            super().reset(seed=int(seed))
        replies = self._exchange("reset", {index: seeds[index] for index in np.flatnonzero(mask).tolist()})
        self._started = (mask | self._started).tolist()
        infos = self._infos(mask, replies)
        infos["lives"][~mask] = infos["discount"][~mask] = 0
        return self._workers.board.observations.copy(), infos

    def _seeds(self, seed: Any) -> list[int | None]:
        if np.ndim(seed) == 0:
            first = checks.seed(seed)
            return [None if first is None else first + index for index in range(self.num_envs)]
        if len(seed) != self.num_envs:
            raise ValueError(f"give one seed, or {self.num_envs}; got {len(seed)}")
        return [checks.seed(each) for each in seed]

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        self.step_async(actions)
        return self.step_wait()

    def step_async(self, actions: Any) -> None:
        """Starts a step and returns at once. `step_wait` collects it."""
        self._check_idle()
        board = self._workers.board
        if False in self._started:
            raise gymnasium.error.ResetNeeded("call reset() on every environment before step()")
        if self.autoreset_mode is AutoresetMode.DISABLED and (finished := board.terminated | board.truncated).any():
            raise gymnasium.error.ResetNeeded(
                f"environments {np.flatnonzero(finished).tolist()} have finished, and autoreset is disabled: "
                'call reset(options={"reset_mask": terminated | truncated})'
            )
        board.actions[:] = action_indices(actions, self.num_envs, self._num_actions)
        self._stepping = True
        try:
            self._workers.send_step()
        except BaseException as error:
            raise self._abort(error) from None

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        if not self._stepping or self._workers.disowned:
            self._check_idle()
            raise RuntimeError("step_wait() has no step to collect: call step_async(actions) first")
        board, replies = self._workers.board, []
        observations = np.empty_like(board.observations)
        try:
            for worker, reply in self._workers.receive():
                if isinstance(reply, Failure):
                    raise self._error(reply, RuntimeError)
                share = self._shares[worker]  # Copied while the other workers are still busy.
                observations[share] = board.observations[share]
                replies.append(reply)
        except BaseException as error:
            raise self._abort(error) from None
        self._stepping = False
        infos = self._infos(self._everyone, replies)
        return observations, board.rewards.copy(), board.terminated.copy(), board.truncated.copy(), infos

    def _infos(self, mask: np.ndarray, replies: list[Any]) -> dict[str, Any]:
        board = self._workers.board
        infos = {
            "lives": board.lives.copy(),
            "_lives": mask.copy(),
            "discount": board.discounts.copy(),
            "_discount": mask.copy(),
        }
        for reply in replies:
            for index, info in reply:
                self._add_info(infos, info, index)
        return infos

    def render(self) -> tuple[Any, ...]:
        return self.call("render")

    def call(self, name: str, *arguments: Any, **keywords: Any) -> tuple[Any, ...]:
        """Calls a method, or reads an attribute, of every environment."""
        return self._call(name, dict.fromkeys(range(self.num_envs), arguments), keywords)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Sets an attribute of every environment. A list or tuple has one value for each."""
        values = values if isinstance(values, list | tuple) else [values] * self.num_envs
        if len(values) != self.num_envs:
            raise ValueError(f"give one value, or {self.num_envs}; got {len(values)}")
        self._call("set_wrapper_attr", {index: (name, value) for index, value in enumerate(values)}, {})

    def _call(self, name: str, arguments: Mapping[int, tuple[Any, ...]], keywords: dict[str, Any]) -> tuple[Any, ...]:
        replies = self._exchange("call", arguments, name, keywords, survivable=True)
        results = {index: result for reply in replies for index, result in reply.items()}
        return tuple(results[index] for index in arguments)

    def get_state(self) -> dict[str, Any]:
        """Everything needed to go on bit for bit, with any number of workers, as plain data that JSON can hold."""
        envs, board = list(self.call("get_state")), self._workers.board
        own = [self._started, board.terminated, board.truncated, self.np_random.bit_generator.state]
        return states.stamp(self._kind(), envs=envs, own=states.encode(own))

    def set_state(self, state: dict[str, Any]) -> np.ndarray:
        """Goes on from `state`, and returns the observations last given before it was saved."""
        with states.reading(self._kind(), state):
            states.decode(state["own"])
        with states.undone_on_error(self.get_state, self._restore):
            self._restore(state)
        return self._workers.board.observations.copy()

    def _restore(self, state: dict[str, Any]) -> None:
        board = self._workers.board
        with states.reading(self._kind(), state):
            envs = {index: (state["envs"][index],) for index in range(self.num_envs)}
            own = states.decode(state["own"])
            self._started[:], board.terminated[:], board.truncated[:], self.np_random.bit_generator.state = own
        for index, observation in enumerate(self._call("set_state", envs, {})):
            board.observations[index] = 0 if observation is None else observation

    def _kind(self) -> str:
        return f"{self.num_envs} environments with autoreset mode {self.autoreset_mode.name}"

    def close_extras(self, **_: Any) -> None:
        if getattr(self, "_workers", None):
            self._workers.close()
        self._workers, self._stepping = None, False

    def _check_idle(self) -> None:
        if self.closed:
            raise gymnasium.error.ClosedEnvironmentError("this vector environment is closed: make a new one")
        if self._workers.disowned:
            raise RuntimeError("this vector environment belongs to the process that made it: make one after the fork")
        if self._stepping:
            raise RuntimeError("a step is still running: collect it with step_wait() first")

    def _exchange(self, command: str, each: Mapping[int, Any], *common: Any, survivable: bool = False) -> list[Any]:
        """Runs a method of `Batch` in every worker, with that worker's part of `each`."""
        self._check_idle()
        parts = [{i: each[i] for i in range(share.start, share.stop) if i in each} for share in self._shares]
        messages, replies = [self._workers.pack((command, part, *common)) for part in parts], []
        try:
            self._workers.send(messages)
            for _, reply in self._workers.receive():
                if isinstance(reply, Failure) and not survivable:
                    raise self._error(reply, ValueError if reply.kind == "ValueError" else RuntimeError)
                replies.append(reply)
        except BaseException as error:
            raise self._abort(error) from None
        for reply in replies:
            if isinstance(reply, Failure):
                usual = reply.kind in ("AttributeError", "TypeError", "ValueError")
                raise self._error(reply, getattr(builtins, reply.kind) if usual else RuntimeError)
        return replies

    def _error(self, failure: Failure, kind: type[Exception]) -> Exception:
        index = failure.environment
        error = kind(f"environment {index} ({self.games[index]}) raised {failure.kind}: {failure.message}")
        if hasattr(error, "add_note"):
            error.add_note(f"\nIn the environment:\n{failure.details}")
        return error

    def _abort(self, error: BaseException) -> BaseException:
        """Closes, since some games have moved and others not. Returns the error to raise."""
        self.close()
        if not isinstance(error, WorkerDied):
            return error
        share = self._shares[error.worker]
        which = f"s {share.start} to {share.stop - 1}" if share.stop - share.start > 1 else f" {share.start}"
        games = ", ".join(dict.fromkeys(self.games[share]))
        return RuntimeError(f"the worker of environment{which} ({games}) {error.cause}. All workers are now closed")


def _autoreset_mode(mode: AutoresetMode | str) -> AutoresetMode:
    values = [each.value for each in AutoresetMode]
    return mode if isinstance(mode, AutoresetMode) else AutoresetMode(checks.choice("autoreset_mode", mode, values))


def _check_memory(num_envs: int, num_workers: int, space: gymnasium.spaces.Box) -> None:
    observation = math.prod(space.shape) * np.dtype(space.dtype).itemsize
    needed = num_workers * _BYTES_PER_WORKER + num_envs * (_BYTES_PER_GAME + _OBSERVATION_COPIES * observation)
    if needed > (available := machine.available_memory()):
        raise MemoryError(
            f"{num_envs} environments in {num_workers} workers need about {needed / 1e9:.1f} GB of memory, and "
            f"{available / 1e9:.1f} GB is available: use fewer environments or workers"
        )
