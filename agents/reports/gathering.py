"""Gathers rows into one raw score for each algorithm, game and run."""

from __future__ import annotations

import collections
import dataclasses
import functools
import math
from collections.abc import Sequence

from ..._internal import files
from ..csv_reader import Place
from ..labels import name_key, printable
from .score_rows import read_rows

MAX_ALGORITHMS = 1_000

# The score, the agent, and the file and row where the run was first seen. With episodes, the score of each.
_Run = tuple[float | dict[tuple[str, str], float], str, files.Path, int]
_Runs = dict[tuple[str, str], _Run]  # By game and run.


@dataclasses.dataclass(frozen=True)
class Gathered:
    """`scores` has each game's runs in the order of their names. `recipes` holds "" if some rows name none."""

    scores: dict[str, list[float]]
    recipes: tuple[str, ...]


def gather(paths: Sequence[files.Path]) -> dict[str, Gathered]:
    """The algorithms in the order in which they first appear, and under the spelling that they have there."""
    key, spellings, recipe_spellings = functools.cache(name_key), dict[str, str](), dict[str, str]()
    found: dict[str, dict[str, _Runs]] = {}  # By algorithm and recipe.

    @functools.cache
    def runs_of(algorithm: str, recipe: str) -> _Runs:
        algorithm = spellings.setdefault(key(algorithm), printable(algorithm))
        if len(spellings) > MAX_ALGORITHMS:
            raise ValueError(f"{algorithm!r} is past the limit of {MAX_ALGORITHMS:,} algorithms: report on fewer")
        recipe = recipe_spellings.setdefault(key(recipe), printable(recipe))
        return found.setdefault(algorithm, {}).setdefault(recipe, {})

    for path, number, (algorithm, run, game, score, recipe, agent, episode) in read_rows(paths):
        new: _Run = {episode: score} if episode else score, key(agent), path, number
        old = runs_of(algorithm, recipe).setdefault((game, key(run)), new)
        if old is not new and (way_out := _add_episode(old, new[1], episode, score)):
            here, there = Place(path, number), Place(*old[2:])
            raise ValueError(f"{here}: run {run!r} of {algorithm!r} in {game} is already in {there}{way_out}")
    if not found:
        raise ValueError(f"there are no scores in {', '.join(map(str, paths))}: add rows below the header")
    gathered, taken = {}, set(spellings)
    for algorithm, by_recipe in found.items():
        # The same run under two recipes is two measurements, which must not be pooled.
        is_split = len(by_recipe) > 1 and len(set().union(*by_recipe.values())) < sum(map(len, by_recipe.values()))
        for part in ({recipe: runs} for recipe, runs in by_recipe.items()) if is_split else [by_recipe]:
            name = f"{algorithm} [{next(iter(part)) or 'no recipe'}]" if is_split else algorithm
            if is_split and key(name) in taken:
                raise ValueError(
                    f"{algorithm!r} has a run under several recipes, so one part of it is called {name!r}, "
                    "but another algorithm has that name too: rename one of them"
                )
            taken.add(key(name))
            gathered[name] = Gathered(_scores(list(part.values())), tuple(sorted(part)))
    return gathered


def _add_episode(run: _Run, agent: str, episode: tuple[str, str] | None, score: float) -> str:
    """Adds a further row to `run`. Where that would be a guess, returns the end of a message instead."""
    episodes = run[0]
    if agent != run[1]:
        return ", by another agent: give each its own name, as with `evaluate --algorithm` or `--run`"
    if episode is None or not isinstance(episodes, dict):
        return ": keep one row, or add an `episode` column if the rows are episodes to average"
    if episodes.setdefault(episode, score) != score:
        return f", with another score for episode {episode[1]!r}: number the episodes, or the runs, apart"
    return ""


def _scores(parts: list[_Runs]) -> dict[str, list[float]]:
    by_game = collections.defaultdict(list)
    for runs in parts:
        for (game, run), (score, _, _, _) in runs.items():
            mean = math.fsum(score.values()) / len(score) if isinstance(score, dict) else score
            by_game[game].append((len(run), run, mean))  # By length first, so that run 10 follows run 9.
    return {game: [mean for _, _, mean in sorted(by_game[game])] for game in sorted(by_game)}
