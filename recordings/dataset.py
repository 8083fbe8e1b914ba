"""Windows of timesteps from recorded games."""

from __future__ import annotations

import bisect
import functools
import itertools
import operator
from collections.abc import Iterable
from typing import Any, NamedTuple

import dm_env
import numpy as np
from numpy.typing import ArrayLike

from .._internal import checks, imports
from .._internal.picture_store import PictureStore
from ..processors.structures import leaves, map_structure
from .game import Game, Pipeline, checked_games, each_game, recipe_for

_MAX_PLAIN_BYTES = 256  # Unpacking is not worth it for a number or the RAM.
_BLOCK_BYTES = 60_000  # A window unpacks whole blocks, so large pictures get short ones.
_MAX_STACK = 32
_COLORS = 3


class Dataset:
    """Every run of `length` timesteps in some games, by index, as PyTorch's `DataLoader` wants it.

    Each game is played once, and its observations are kept compressed. It needs the extra `compress`. A window may span
    a lost life, but never two games. It is a dict of arrays with `length` rows each:

    - `observation`, `action`, `reward`, `discount` and `step_type`. A FIRST has reward 0 and discount 1, and a LAST
      has action 0.
    - `game`, an index into `games`, and `position`, which counts from the episode's FIRST.
    - `return_to_go`, the plain sum of the pipeline's rewards after this timestep, up to the episode's LAST.
    - `mask`, which is False in the rows that `pad` has added.

    Args:
        games: What `load` gave, or some of it.
        pipeline: As in `Game.steps`.
        length: The timesteps in a window.
        pad: Starts a window at every timestep, and fills what lies past its game's end with zeros. Without it, a game
            that is shorter than a window is refused.
        whole_games: As in `Game.steps`.
        num_workers: How many processes play the games. By default there is one for each core, and 0 plays in this one.
    """

    def __init__(
        self,
        games: Iterable[Game],
        pipeline: Pipeline = None,
        length: int = 1,
        *,
        pad: bool = False,
        whole_games: bool = False,
        num_workers: int | None = None,
    ) -> None:
        games, self.length = checked_games(games), checks.integer("length", length, 1)
        shortest = 1 if checks.boolean("pad", pad) else self.length
        _require_one_action_set(games)
        imports.require("zstandard", extra="compress")
        if pipeline is not None:
            recipe = recipe_for(games[0], pipeline)
            pipeline = pipeline if callable(pipeline) else recipe  # A worker does not know registered names.
        play = functools.partial(_play, pipeline=pipeline, whole_games=checks.boolean("whole_games", whole_games))
        self._games: list[_Played] = []
        for game, played in zip(games, each_game(play, games, num_workers), strict=True):
            self._games.append(played)
            if played.form() != self._games[0].form():
                raise ValueError(
                    f"{games[0].path} gives observations of {self._games[0].form()}, and {game.path} of "
                    f"{played.form()}: pass a pipeline that gives one size for all"
                )
            if played.size < shortest:
                raise ValueError(
                    f"{game.path} has {played.size:,} timesteps, too few for a window of length={self.length}: "
                    "pass pad=True, or leave that game out"
                )
        self._starts = [0, *itertools.accumulate(played.size - shortest + 1 for played in self._games)]

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: int) -> dict[str, Any]:
        if not -len(self) <= (index := operator.index(index)) < len(self):
            raise IndexError(f"there is no window {index} among {len(self):,}")
        index %= len(self)
        number = bisect.bisect_right(self._starts, index) - 1
        played, start = self._games[number], index - self._starts[number]
        window = played.read(start, start + self.length)
        real_rows = len(window["position"])
        window["game"], window["mask"] = np.array([number] * real_rows, np.int64), np.ones(real_rows, bool)
        return window if real_rows == self.length else map_structure(self._padded, window)

    def _padded(self, rows: np.ndarray) -> np.ndarray:
        padded = np.zeros((self.length, *rows.shape[1:]), rows.dtype)
        padded[: len(rows)] = rows
        return padded


def _require_one_action_set(games: list[Game]) -> None:
    """Runs that share a folder may number the same game's actions differently."""
    firsts: dict[str, Game] = {}
    for game in games:
        if (first := firsts.setdefault(game.game, game)).action_meanings != game.action_meanings:
            raise ValueError(
                f"{first.path} has {len(first.action_meanings)} actions and {game.path} {len(game.action_meanings)}, "
                "so one number would stand for two buttons: choose the games that have the same action_meanings"
            )


class _Played(NamedTuple):
    """All the timesteps of one game."""

    observations: Any  # An observation's structure, with a Column for each array.
    numbers: dict[str, np.ndarray]
    size: int

    def read(self, start: int, stop: int) -> dict[str, Any]:
        window = {"observation": map_structure(lambda column: column.read(start, stop), self.observations)}
        return window | {name: values[start:stop].copy() for name, values in self.numbers.items()}

    def form(self) -> Any:
        return map_structure(lambda column: f"{column.dtype} {column.shape}", self.observations)


def _play(game: Game, pipeline: Pipeline, whole_games: bool) -> _Played:
    observations: Any = None
    rows: list[tuple[float, ...]] = []
    for timestep, action in game.steps(pipeline, whole_games=whole_games):
        if not rows:
            observations = map_structure(Column, timestep.observation)
        for (_, column), (_, value) in zip(leaves(observations), leaves(timestep.observation), strict=True):
            column.append(value)
        reward, discount = (0, 1) if timestep.first() else (timestep.reward, timestep.discount)
        rows.append((action or 0, float(reward), float(discount), timestep.step_type))
    if not rows:
        raise ValueError(f"{game.path} was cut short before this pipeline's first step: leave that game out")
    for _, column in leaves(observations):
        column.pack()
    return _Played(observations, _numbers(*np.array(rows, np.float64).T), len(rows))


def _numbers(actions: np.ndarray, rewards: np.ndarray, discounts: np.ndarray, step_types: np.ndarray) -> dict[str, Any]:
    episodes = np.split(rewards, np.flatnonzero(step_types == dm_env.StepType.FIRST)[1:])
    returns = [np.append(np.cumsum(episode[:0:-1])[::-1], 0) for episode in episodes]
    return {
        "action": actions.astype(np.int64),
        "reward": rewards.astype(np.float32),
        "discount": discounts.astype(np.float32),
        "step_type": step_types.astype(np.int64),
        "position": np.concatenate([np.arange(len(episode), dtype=np.int64) for episode in episodes]),
        "return_to_go": np.concatenate(returns).astype(np.float32),
    }


class Column:
    """Takes arrays like `example`, and after `pack` gives back runs of them.

    Neighbouring stacks share most of their pictures, so each of those is stored once. Whether an array is a stack is
    guessed from its shape. A wrong guess costs only time.
    """

    def __init__(self, example: ArrayLike) -> None:
        example = np.asarray(example)
        self.shape, self.dtype = example.shape, example.dtype
        ends = (0, -1) if example.ndim >= 3 else ()
        self._axis = next((e for e in ends if 1 < self.shape[e] <= _MAX_STACK and self.shape[e] != _COLORS), None)
        self._pictures: PictureStore | None = None
        if example.nbytes > _MAX_PLAIN_BYTES:
            picture = self._split(example)[0]
            self._pictures = PictureStore(picture.shape, self.dtype, max(_BLOCK_BYTES // picture.nbytes, 1))
        self._rows: list[ArrayLike] = []  # Each is an array itself, or the indices of its pictures.
        self._latest: dict[bytes, int] = {}

    def _split(self, array: np.ndarray) -> np.ndarray:
        return array[None] if self._axis is None else np.moveaxis(array, self._axis, 0)

    def append(self, value: ArrayLike) -> None:
        array = np.asarray(value)
        if (array.shape, array.dtype) != (self.shape, self.dtype):
            raise ValueError(f"the pipeline gave {self.dtype} of {self.shape}, and then {array.dtype} of {array.shape}")
        if self._pictures is None:
            return self._rows.append(array.copy())
        pictures = np.ascontiguousarray(self._split(array))
        contents = [picture.tobytes() for picture in pictures]
        for picture, content in zip(pictures, contents, strict=True):
            if content not in self._latest:
                self._latest[content] = len(self._pictures)
                self._pictures.append(picture)
        self._rows.append([self._latest[content] for content in contents])
        self._latest = {content: self._latest[content] for content in contents}

    def pack(self) -> None:
        self._table = np.array(self._rows, self.dtype if self._pictures is None else np.int32)
        self._rows, self._latest = [], {}
        if self._pictures is not None:
            self._pictures.pack()

    def read(self, start: int, stop: int) -> np.ndarray:
        rows = self._table[start:stop]
        if self._pictures is None:
            return rows.copy()
        if self._axis is None:
            return self._pictures[rows[:, 0]]
        if self._axis == 0:
            return self._pictures[rows]
        indices = list(set(rows.ravel().tolist()))
        pictures = dict(zip(indices, self._pictures[indices], strict=True))
        stacks = np.empty((len(rows), *self.shape), self.dtype)
        for stack, row in zip(stacks, rows.tolist(), strict=True):
            for place, index in enumerate(row):
                stack[..., place] = pictures[index]
        return stacks
