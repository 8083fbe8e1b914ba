"""Windows of timesteps from recorded games."""

from __future__ import annotations

import bisect
import functools
import itertools
import operator
from collections.abc import Iterable
from typing import Any

import dm_env
import numpy as np

from .._internal import checks, imports
from ..processors.structures import leaves, map_structure
from . import parallel
from .columns import Column
from .game import Game, checked_games, recipe_for
from .pipelines import Pipeline


class Dataset:
    """Every run of `length` timesteps in some games, by index, as PyTorch's `DataLoader` wants it.

    Each game is played once, and its observations are kept compressed. A window may span a lost life, but never two
    games. It is a dict of `observation`, `action`, `reward`, `discount` and `step_type`, each with `length` rows.
    A FIRST has reward 0 and discount 1, and a LAST has action 0. It needs the extra `compress`.

    Args:
        games: What `load` gave, or some of it.
        pipeline: As in `Game.steps`.
        length: The timesteps in a window.
        num_workers: How many processes play the games. By default there is one for each core, and 0 plays in this one.
    """

    def __init__(
        self, games: Iterable[Game], pipeline: Pipeline = None, length: int = 1, *, num_workers: int | None = None
    ) -> None:
        games, self.length = checked_games(games), checks.integer("length", length, 1)
        _require_one_action_set(games)
        imports.require("zstandard", extra="compress")
        if pipeline is not None:
            recipe = recipe_for(games[0], pipeline)
            pipeline = pipeline if callable(pipeline) else recipe  # A worker does not know registered names.
        self._games: list[Any] = []
        sizes = []
        played = parallel.each_game(functools.partial(_play, pipeline=pipeline), games, num_workers)
        for game, (columns, size) in zip(games, played, strict=True):
            self._games.append(columns)
            sizes.append(size)
            if _form(columns) != _form(self._games[0]):
                raise ValueError(
                    f"{games[0].path} gives observations of {_form(self._games[0])}, and {game.path} of "
                    f"{_form(columns)}: pass a pipeline that gives one size for all"
                )
        if self.length > max(sizes):
            raise ValueError(f"length={length} leaves no window: the longest game has {max(sizes):,} timesteps")
        self._starts = [0, *itertools.accumulate(max(size - self.length + 1, 0) for size in sizes)]

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: int) -> dict[str, Any]:
        if not -len(self) <= (index := operator.index(index)) < len(self):
            raise IndexError(f"there is no window {index} among {len(self):,}")
        index %= len(self)
        number = bisect.bisect_right(self._starts, index) - 1
        start = index - self._starts[number]
        return map_structure(lambda column: column.read(start, start + self.length), self._games[number])


def _require_one_action_set(games: list[Game]) -> None:
    """Runs that share a folder may number the same game's actions differently."""
    firsts: dict[str, Game] = {}
    for game in games:
        if (first := firsts.setdefault(game.game, game)).action_meanings != game.action_meanings:
            raise ValueError(
                f"{first.path} has {len(first.action_meanings)} actions and {game.path} {len(game.action_meanings)}, "
                "so one number would stand for two buttons: choose the games that have the same action_meanings"
            )


def _play(game: Game, pipeline: Pipeline) -> tuple[Any, int]:
    """The game as a window's structure of columns, and the number of its timesteps."""
    rows = itertools.starmap(_row, game.steps(pipeline))
    first = next(rows)
    columns, size = map_structure(Column, first), 0
    flat = [column for _, column in leaves(columns)]
    for row in itertools.chain([first], rows):
        for column, (_, value) in zip(flat, leaves(row), strict=True):
            column.append(value)
        size += 1
    for column in flat:
        column.pack()
    return columns, size


def _row(timestep: dm_env.TimeStep, action: int | None) -> dict[str, Any]:
    return {
        "observation": timestep.observation,
        "action": np.int64(action or 0),
        "reward": np.float32(0 if timestep.first() else timestep.reward),
        "discount": np.float32(1 if timestep.first() else timestep.discount),
        "step_type": np.int64(timestep.step_type),
    }


def _form(columns: Any) -> Any:
    return map_structure(lambda column: f"{column.dtype} {column.shape}", columns["observation"])
