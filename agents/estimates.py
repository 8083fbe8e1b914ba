"""Statistics over games, with intervals from a bootstrap within each game.

They are those of Agarwal et al. (2021), "Deep reinforcement learning at the edge of the statistical precipice".
Each takes an array for each game, with the human-normalised score of each run.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .._internal import imports

RESAMPLES = 2_000
AGGREGATES = {
    "median": "Median",
    "interquartile_mean": "Interquartile mean",
    "mean": "Mean",
    "optimality_gap": "Optimality gap",
}
_FEWEST_RESAMPLES = 100
_DRAWS = 50_000_000  # A few seconds' worth.
_VALUES_IN_A_BATCH = 2_000_000


class Estimate(NamedTuple):
    """A value and its 95% bootstrap interval, which is None when a game has only one score."""

    value: float
    interval: tuple[float, float] | None


def describe(estimate: Estimate) -> str:
    low_high = " ({:.3f} to {:.3f})".format(*estimate.interval) if estimate.interval else ""
    return f"{estimate.value:.3f}{low_high}".replace("-0.000", "0.000")


def affordable_resamples(num_scores: int) -> int:
    return min(max(_DRAWS // num_scores, _FEWEST_RESAMPLES), RESAMPLES)


def estimate(
    samples: Sequence[np.ndarray], statistics: Callable[[list[np.ndarray]], np.ndarray], resamples: int = RESAMPLES
) -> list[Estimate]:
    """Resamples each of `samples` on its own. The seed is fixed, so the same samples give the same intervals.

    Args:
        samples: One-dimensional arrays.
        statistics: Takes the samples, each with a row for each resample. Returns a row for each statistic,
            with a column for each resample.
        resamples: How many to draw.

    Returns:
        An estimate of each statistic.
    """
    values = statistics([sample[None] for sample in samples])[:, 0].tolist()
    if min(map(len, samples)) == 1:  # Nothing is known of that game's spread, and it would count as none.
        return [Estimate(value, None) for value in values]

    def of_resamples(*drawn: np.ndarray, axis: int) -> np.ndarray:
        return statistics([np.atleast_2d(sample) for sample in drawn]).reshape(len(values), *drawn[0].shape[:axis])

    batch = max(1, _VALUES_IN_A_BATCH // sum(map(len, samples)))
    stats = imports.require("scipy.stats", extra="evaluate")
    result = stats.bootstrap(samples, of_resamples, n_resamples=resamples, batch=batch, method="percentile", rng=0)
    lows, highs = result.confidence_interval
    return list(map(Estimate, values, zip(lows.tolist(), highs.tolist(), strict=True)))


def aggregates(games: Sequence[np.ndarray], resamples: int) -> list[Estimate]:
    """An estimate of each of AGGREGATES."""

    def statistics(drawn: list[np.ndarray]) -> np.ndarray:
        means, pooled = np.array([runs.mean(axis=1) for runs in drawn]), np.concatenate(drawn, axis=1)
        gap = 1 - np.minimum(pooled, 1).mean(axis=1)
        return np.array([np.median(means, axis=0), _interquartile_mean(pooled), means.mean(axis=0), gap])

    return estimate(games, statistics, resamples)


def interquartile_means(games: Sequence[np.ndarray], resamples: int) -> list[Estimate]:
    """One for each point of a curve. Here a game's array has a row for each point, and whole runs are resampled."""
    points = np.concatenate(games, axis=1)
    columns = np.split(np.arange(points.shape[1]), np.cumsum([runs.shape[1] for runs in games[:-1]], dtype=int))

    def statistics(drawn: list[np.ndarray]) -> np.ndarray:
        pooled = np.concatenate(drawn, axis=1)
        return np.array([_interquartile_mean(point[pooled]) for point in points])

    return estimate(columns, statistics, resamples)


def _interquartile_mean(rows: np.ndarray) -> np.ndarray:
    quarter = rows.shape[1] // 4
    return np.sort(rows, axis=1)[:, quarter : rows.shape[1] - quarter].mean(axis=1)


def probability_of_improvement(pairs: Sequence[tuple[np.ndarray, np.ndarray]], resamples: int) -> Estimate:
    """The chance that a run of the first beats a run of the second in a game picked at random. A tie counts half."""
    ranks = []
    for first, second in pairs:
        together = np.unique(np.concatenate([first, second]), return_inverse=True)[1]
        ranks += np.split(together, [len(first)])

    def statistics(drawn: list[np.ndarray]) -> np.ndarray:
        return np.mean(list(map(_share_of_wins, drawn[::2], drawn[1::2])), axis=0, keepdims=True)

    return estimate(ranks, statistics, resamples)[0]


def _share_of_wins(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """From ranks. Counting each rank takes linear time, where comparing all pairs of runs would not."""
    num_rows, num_ranks = len(first), first.shape[1] + second.shape[1]
    offsets = num_ranks * np.arange(num_rows)[:, None]
    ties = np.bincount((second + offsets).ravel(), minlength=num_rows * num_ranks).reshape(num_rows, num_ranks)
    beaten = ties.cumsum(axis=1) - ties / 2
    return np.take_along_axis(beaten, first, axis=1).mean(axis=1) / second.shape[1]


def performance_profile(games: Sequence[np.ndarray], thresholds: np.ndarray, resamples: int) -> list[Estimate]:
    """For each of the rising `thresholds`, the share of runs that score above it."""

    def statistics(drawn: list[np.ndarray]) -> np.ndarray:
        pooled = np.concatenate(drawn, axis=1)
        counts = np.array([np.bincount(row, minlength=len(thresholds) + 1) for row in pooled])
        return 1 - counts.cumsum(axis=1)[:, :-1].T / pooled.shape[1]

    # All that matters of a score is how many thresholds lie below it.
    return estimate([np.searchsorted(thresholds, runs) for runs in games], statistics, resamples)
