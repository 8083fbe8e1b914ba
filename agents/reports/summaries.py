"""What a report says of each algorithm."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping

import numpy as np

from ..estimates import Estimate
from ..references import References
from . import aggregates
from .gathering import Gathered

AGGREGATES = {
    "median": "Median",
    "interquartile_mean": "Interquartile mean",
    "mean": "Mean",
    "optimality_gap": "Optimality gap",
}


@dataclasses.dataclass(frozen=True, eq=False)
class Summary:
    """One algorithm over games and training runs. Each aggregate has a `value` and a 95% `interval`.

    Attributes:
        scores: Each game's raw scores, one for each run, in the order of the runs' names.
        recipes: The recipes that its rows name.
        games: The games that have a human score. Only they count in what follows.
        matrix: Human-normalised scores, runs by `games`. The column of a game with fewer runs ends in NaN.
        median: Over the games' means.
        interquartile_mean: Over all runs and games.
        mean: Over the games' means.
        optimality_gap: 1 minus the mean of all scores, each capped at 1.
    """

    scores: Mapping[str, tuple[float, ...]] = dataclasses.field(repr=False)
    recipes: tuple[str, ...]
    games: tuple[str, ...] = dataclasses.field(repr=False)
    matrix: np.ndarray = dataclasses.field(repr=False)
    median: Estimate
    interquartile_mean: Estimate
    mean: Estimate
    optimality_gap: Estimate


def summarize(name: str, gathered: Gathered, references: References, resamples: int) -> Summary:
    known = [game for game in gathered.scores if game in references.games]
    columns = {game: references.normalize(game, gathered.scores[game]) for game in known}
    if not columns:
        raise ValueError(
            f"{name!r} has only games without a human score, such as {next(iter(gathered.scores))}: "
            f"a report needs a game that is in {references.name}. Give other reference scores with --references"
        )
    matrix = np.full((max(map(len, columns.values())), len(columns)), np.nan)
    for index, column in enumerate(columns.values()):
        matrix[: len(column), index] = column
    scores = {game: tuple(runs) for game, runs in gathered.scores.items()}
    estimates = aggregates.aggregates(list(columns.values()), resamples)
    return Summary(scores, tuple(filter(None, gathered.recipes)), tuple(columns), matrix, *estimates)


def normalized_runs(summary: Summary) -> dict[str, np.ndarray]:
    """The columns of the matrix, without their padding."""
    return {game: column[~np.isnan(column)] for game, column in zip(summary.games, summary.matrix.T, strict=True)}


def describe(estimate: Estimate) -> str:
    low_high = " ({:.3f} to {:.3f})".format(*estimate.interval) if estimate.interval else ""
    return f"{estimate.value:.3f}{low_high}".replace("-0.000", "0.000")
