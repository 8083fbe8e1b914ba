"""Plays episodes in a vector environment, for a policy that takes a batch and stays in this process."""

from __future__ import annotations

import collections
import contextlib
import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import create_empty_array

from ... import environments, recipes
from ...environments import sources
from ...environments.vector.environment import VectorEnvironment
from ...processors import structures
from ...recipes.making import make
from ..loop import Batched
from . import generators
from .episodes import Batches, Entry, Episode, Job, Outcome, Task, failure, seeds_of


def run(tasks: Sequence[Task], policy: Batched, num_workers: int | None, seed: int, num_repeats: int) -> Batches:
    """Plays one game after another, so that a batch has one action set. The first `num_repeats` tasks go first."""
    groups: dict[tuple[Entry, bool], dict[int, Job]] = collections.defaultdict(dict)
    for index, (entry, job) in enumerate(tasks):
        groups[entry, index < num_repeats][index] = job
    for (entry, _), jobs in groups.items():
        yield from _play(entry, jobs, policy, num_workers, seed)


def _play(entry: Entry, jobs: dict[int, Job], policy: Batched, num_workers: int | None, seed: int) -> Batches:
    rows, playing, waiting = _seating(jobs, policy.size)
    if len(rows) == 1:
        num_workers = 0
    build = functools.partial(_Seat, recipe=entry.recipe)
    workers = num_workers and min(num_workers, len(rows))
    with (
        contextlib.closing(
            VectorEnvironment(build, [entry.source] * len(rows), workers, AutoresetMode.DISABLED)
        ) as envs,
        generators.seeded(seeds_of(entry.game, seed, 0).global_generators),
    ):
        observations: Any = create_empty_array(envs.single_observation_space, policy.size)
        first = np.zeros(policy.size, bool)
        starting = list(playing)
        while playing:
            if starting:
                for seat in starting:
                    envs.call_some(seat, "take", jobs[playing[seat]])
                _put(observations, rows[starting], envs.reset(starting)[0])
                first[rows[starting]] = True
            seats = list(playing)
            try:
                actions = policy.act(structures.map_structure(np.copy, observations), first.copy())
                actions = _rows_of(actions, envs.single_action_space, policy.size, rows[seats])
                seen, _, is_over, _, infos = envs.step(actions, None if len(seats) == len(rows) else seats)
            except (Exception, SystemExit) as error:
                raise failure(entry.builder, entry.game, error) from error
            _put(observations, rows[seats], seen)
            first[:] = False
            first[rows[seats]] = infos.get("first", False)
            starting = []
            if finished := list(itertools.compress(seats, is_over)):
                yield dict(zip(map(playing.get, finished), envs.call_some(finished, "outcome"), strict=True))  # type: ignore[arg-type]
            for seat in finished:
                if waiting:
                    playing[seat] = waiting.popleft()
                    starting.append(seat)
                else:
                    del playing[seat]


def _seating(jobs: dict[int, Job], size: int) -> tuple[np.ndarray, dict[int, int], collections.deque[int]]:
    """The row of each seat, the task with which it starts, and the tasks that are left.

    A game's first episodes always start at once, in the row of their place. So a policy that samples from the global
    generators can repeat them.
    """
    by_row = {job.place: index for index, job in jobs.items() if job.place < size}
    waiting = collections.deque(index for index, job in jobs.items() if job.place >= size)
    for row in range(size):
        if waiting and row not in by_row:
            by_row[row] = waiting.popleft()
    rows = sorted(by_row)
    return np.array(rows), dict(enumerate(by_row[row] for row in rows)), waiting


def _put(batch: Any, rows: np.ndarray, values: Any) -> None:
    for (_, array), (_, value) in zip(structures.leaves(batch), structures.leaves(values), strict=True):
        array[rows] = value


def _rows_of(actions: Any, space: Any, size: int, rows: np.ndarray) -> Any:
    if isinstance(space, Mapping):
        return {key: _rows_of(actions[key], part, size, rows) for key, part in space.items()}
    if isinstance(space, Sequence):
        return tuple(_rows_of(*pair, size, rows) for pair in zip(actions, space, strict=True))
    wanted = (size, *space.shape)
    if isinstance(actions, tuple) and len(actions) != size:  # Such as a model's (actions, state).
        raise ValueError(f"the policy must return only actions, of shape {wanted}, got a tuple of {len(actions)}")
    array = np.asarray(actions.tolist() if hasattr(actions, "tolist") else actions)  # A tensor may be on a GPU.
    if array.shape != wanted:
        raise ValueError(f"the policy must return an action for each row, in shape {wanted}, got shape {array.shape}")
    return array[rows]


class _Seat(gymnasium.Env):
    """Plays the job that it has taken, through all lives. `info["first"]` marks the start of a further life."""

    def __init__(self, source: sources.Game, recipe: recipes.Recipe) -> None:
        self._source, self._recipe = source, recipe
        # A user's code may draw from the global generators, which the seats of one process would share.
        self._has_own_draws = recipe.has_code() or sources.is_function(source)
        with generators.seeded(0):
            self._open: Any = environments.ToGymnasium(make(source, recipe=recipe, seed=0))
        self.observation_space, self.action_space = self._open.observation_space, self._open.action_space

    def take(self, job: Job) -> None:
        self._job = job

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self.close()
        global_seed = seeds_of(*self._job[:3]).global_generators
        with generators.seeded(global_seed):
            self._open = Episode(self._source, self._recipe, self._job)
        with generators.seeded(global_seed):
            self._open.begin(with_frames=False)
            first = self._open.reset()
            self._resume_draws: Callable[[], None] = generators.saved()
        return first.observation, {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self._has_own_draws:
            return self._step(action)
        restore = generators.saved()
        self._resume_draws()
        try:
            return self._step(action)
        finally:
            self._resume_draws = generators.saved()
            restore()

    def _step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        episode, info = self._open, {}
        timestep = episode.step(action)
        if timestep.last() and not episode.is_over:
            timestep, info = episode.reset(), {"first": True}
        return timestep.observation, 0.0, episode.is_over, False, info

    def outcome(self) -> Outcome:
        return self._open.outcome()

    def close(self) -> None:
        if self._open is not None:
            self._open.close()
        self._open = None  # So that the next episode takes over its emulator.
