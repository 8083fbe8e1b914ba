"""Reads the rows that `evaluate`, `train` and people write, into a raw score for each algorithm, game, run and step."""

from __future__ import annotations

import collections
import dataclasses
import functools
import glob
import os
import pathlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import tqdm

from ..._internal import files
from ..._internal.migrations import checkpoints as old_logs
from ..._internal.migrations import scores as old_scores
from .. import curves
from ..csv_reader import CsvFile, Place, game_in, read_bytes, step_in
from ..dqn import checkpoints
from ..dqn.settings import name_in_training
from ..evaluation import score_file
from ..labels import from_text, name_key, printable, run_key

MAX_ALGORITHMS = 1_000
_MAX_NAME_LENGTH = 1_000
_REQUIRED = ("algorithm", "run", "game", "score")
_OPTIONAL = ("step", "recipe", "agent", "seed", "episode", "format_version")
_VERSIONS = {f"{version}{end}": version for version in range(1, score_file.VERSION + 1) for end in ("", ".0", ".00")}


@dataclasses.dataclass(frozen=True)
class Scores:
    """One algorithm's raw scores.

    Attributes:
        steps: The points of its curve, or None if its rows have no steps.
        games: For each game, a row for each point, or a single row, and a column for each run, by the runs' names.
        recipes: The recipes that its rows name, with "" if some name none.
        episodes: How many episodes its runs have at a step, as each number that occurs. Empty if rows are no episodes.
    """

    steps: np.ndarray | None
    games: Mapping[str, np.ndarray]
    recipes: tuple[str, ...]
    episodes: frozenset[int]


class _Row(NamedTuple):
    place: Place
    algorithm: str
    run: str
    recipe: str
    agent: str
    game: str
    step: int | None
    score: float
    episode: tuple[str, str] | None  # With its seed.
    is_ours: bool  # Whether framestep wrote it.


class _Run:
    """The rows of one algorithm, recipe, game and run."""

    def __init__(self, first: _Row) -> None:
        self.first = first
        self._first_at: dict[int | None, _Row] = {}
        self._scores: dict[tuple[int, tuple[str, str] | int], float] = {}  # By step and episode.

    def __str__(self) -> str:
        return f"run {self.first.run!r} of {self.first.algorithm!r} in {self.first.game}"

    def add(self, row: _Row, is_log: bool) -> None:
        """Refuses a row that only a guess could place. In a log, several games of one file may end at one step."""
        first = self._first_at.setdefault(row.step, row)
        score = self._scores.setdefault((row.step or 0, row.episode or row.place.row), row.score)
        if first is row:
            return
        if row.agent != first.agent and name_key(row.agent) != name_key(first.agent):
            way_out = ", by another agent: give each its own name, as with `evaluate --algorithm`, `--run` or `--step`"
        elif row.episode and first.episode:
            if score == row.score:
                return
            way_out = f", with another score for episode {row.episode[1]!r}: number the episodes, or the runs, apart"
        elif is_log and row.step is not None and row.place.path == first.place.path:
            return
        else:
            way_out = (
                ": keep one row. If the rows are points of training, give each its own value in a `step` column, "
                "and if they are episodes of one agent to average, add an `episode` column"
            )
        at = "" if row.step is None else f" at step {row.step}"
        raise ValueError(f"{row.place}: {self}{at} is already in {first.place}{way_out}")

    def rows(self) -> curves.Rows:
        return [(step, score) for (step, _), score in self._scores.items()]

    def episode_counts(self) -> set[int]:
        """One for each step. `evaluate` numbers episodes from 1, so a gap shows that the long ones are missing."""
        numbers: dict[tuple[int, str], set[str]] = collections.defaultdict(set)
        for step, episode in self._scores:
            if isinstance(episode, tuple):
                numbers[step, episode[0]].add(episode[1])
        counts: collections.Counter[int] = collections.Counter()
        for (step, _), episodes in numbers.items():
            counts[step] += len(episodes)
            row = self._first_at.get(step, self.first)
            if row.is_ours and set(map(run_key, episodes)) != {str(number + 1) for number in range(len(episodes))}:
                raise ValueError(
                    f"{row.place}: {self}{'' if row.step is None else f' at step {step}'} has only the episodes "
                    f"{', '.join(sorted(episodes)):.100}. Its evaluation was cut short, and short games end first: "
                    "run it again to finish it, or delete those rows"
                )
        return set(counts.values())

    def row_for_each_kind(self) -> dict[bool, _Row]:
        """By whether it has a step."""
        return {step is not None: row for step, row in self._first_at.items()}


def files_in(paths: Iterable[files.Path]) -> list[pathlib.Path]:
    """A folder stands for the scores.csv of each training run in it or below it."""
    found = []
    for path in map(files.user_path, paths):
        if not path.is_dir():
            found.append(path)
        elif logs := sorted(glob.glob("**/scores.csv", root_dir=path, recursive=True)):
            found += {os.path.realpath(path / log): path / log for log in logs}.values()
        else:
            raise FileNotFoundError(
                f"there is no scores.csv in or below {path}: name files of scores, or a folder of `framestep train`"
            )
    return found


def gather(paths: Sequence[pathlib.Path], window: int | None = None) -> dict[str, Scores]:
    """The algorithms in the order in which they first appear, and under the spelling that they have there."""
    key, key_of_run = functools.cache(name_key), functools.cache(run_key)
    spellings, recipe_spellings = dict[str, str](), dict[str, str]()
    found: dict[str, dict[str, dict[tuple[str, str], _Run]]] = {}  # By algorithm, recipe, and game with run.

    @functools.cache
    def runs_of(algorithm: str, recipe: str) -> dict[tuple[str, str], _Run]:
        algorithm = spellings.setdefault(key(algorithm), printable(algorithm))
        if len(spellings) > MAX_ALGORITHMS:
            raise ValueError(f"{algorithm!r} is past the limit of {MAX_ALGORITHMS:,} algorithms: report on fewer")
        recipe = recipe_spellings.setdefault(key(recipe), printable(recipe))
        return found.setdefault(algorithm, {}).setdefault(recipe, {})

    for row in _read(paths):
        runs, name = runs_of(row.algorithm, row.recipe), (row.game, key_of_run(row.run))
        if name not in runs:
            runs[name] = _Run(row)
        runs[name].add(row, is_log=window is not None)
    if not found:
        raise ValueError(f"there are no scores in {', '.join(map(str, paths))}: add rows below the header")

    gathered, taken = {}, set(spellings)
    for algorithm, by_recipe in found.items():
        # Scores of one game under two recipes measure two tasks, and must not be pooled.
        games = [game for runs in by_recipe.values() for game in {game for game, _ in runs}]
        if len(games) == len(set(games)):
            runs = {name: run for runs in by_recipe.values() for name, run in runs.items()}
            gathered[algorithm] = _scores(runs, by_recipe, window)
            continue
        for recipe, runs in by_recipe.items():
            part = f"{algorithm} [{recipe or 'no recipe'}]"
            if key(part) in taken:
                raise ValueError(
                    f"{algorithm!r} has runs under several recipes, so one part of it is called {part!r}, "
                    "but another algorithm has that name too: rename one of them"
                )
            taken.add(key(part))
            gathered[part] = _scores(runs, [recipe], window)
    return gathered


def _scores(by_name: Mapping[tuple[str, str], _Run], recipes: Iterable[str], window: int | None) -> Scores:
    # By the length of a run's name first, so that run 10 follows run 9.
    runs = [by_name[name] for name in sorted(by_name, key=lambda name: (name[0], len(name[1]), name[1]))]
    kinds = dict(collections.ChainMap(*(run.row_for_each_kind() for run in runs)))
    if len(kinds) > 1:
        raise ValueError(
            f"{kinds[False].place}: it has no step, but {kinds[False].algorithm!r} has steps elsewhere, as in "
            f"{kinds[True].place}. Give every row its step, or give the rows without one another algorithm's name"
        )
    has_steps, episodes = True in kinds, frozenset(count for run in runs for count in run.episode_counts())
    steps, scores = curves.at_points({str(run): run.rows() for run in runs}, window if has_steps else None)
    counts = collections.Counter(run.first.game for run in runs)
    games = np.split(scores, np.cumsum(list(counts.values()))[:-1], axis=1)
    return Scores(steps if has_steps else None, dict(zip(counts, games, strict=True)), tuple(sorted(recipes)), episodes)


def _read(paths: Sequence[pathlib.Path]) -> Iterator[_Row]:
    contents = read_bytes(paths)
    rows = (row for path, content in zip(paths, contents, strict=True) for row in _rows(path, content))
    total = sum(content.count(b"\n") for content in contents)
    with tqdm.tqdm(rows, "Reading", total, leave=False, unit="row", unit_scale=True, delay=0.5, disable=None) as bar:
        yield from bar


def _rows(path: pathlib.Path, content: bytes) -> Iterator[_Row]:
    content = old_logs.score_log(content, lambda: name_in_training(checkpoints.describe(path.parent).settings))
    file = CsvFile(path, content, [_REQUIRED, old_scores.COLUMNS[1]], ["score"])
    pick, has_episodes = file.picker([*_REQUIRED, *_OPTIONAL]), "episode" in file.header
    for number, cells in file.rows():
        algorithm, run, game, score, step, recipe, agent, seed, episode, version = pick(cells)
        place = Place(path, number)
        try:
            yield _Row(
                place,
                *_names(algorithm, run, recipe, agent, version.strip()),
                game_in(game),
                step_in(step),
                file.score(number, score),
                (seed.strip(), episode.strip()) if has_episodes else None,
                bool(version.strip()),
            )
        except ValueError as error:
            raise ValueError(f"{place}: {error}") from None


@functools.lru_cache(maxsize=4096)
def _names(algorithm: str, run: str, recipe: str, agent: str, version: str) -> tuple[str, str, str, str]:
    if version and version not in _VERSIONS:
        raise ValueError(f"it has format_version {version!r:.20}: upgrade framestep, or drop that column")
    if version and not (_VERSIONS[version] == 1 and algorithm):
        agent, recipe, algorithm = score_file.current_names(_VERSIONS[version], agent, recipe, algorithm)
        run = run or (old_scores.MISSING_CELLS["run"] if _VERSIONS[version] == 1 else "")
    return _name("algorithm", algorithm), _name("run", run), _name("recipe", recipe), _name("agent", agent)


def _name(column: str, cell: str) -> str:
    name = " ".join(from_text(cell.strip()).split())
    if not name and column in _REQUIRED:
        raise ValueError(f"its {column} is missing: fill in every row")
    if len(name) > _MAX_NAME_LENGTH:
        raise ValueError(f"its {column} {name!r:.60} is past the limit of {_MAX_NAME_LENGTH:,} characters")
    return name
