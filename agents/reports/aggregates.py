"""The statistics of Agarwal et al. (2021), "Deep reinforcement learning at the edge of the statistical precipice".

Each takes an array for each game, of human-normalised scores, with a column for each run and a row for each resample.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..estimates import RESAMPLES, Estimate, estimate

_FEWEST_RESAMPLES = 100
_DRAWS = 50_000_000  # A few seconds' worth.


def affordable_resamples(num_scores: int) -> int:
    return min(max(_DRAWS // num_scores, _FEWEST_RESAMPLES), RESAMPLES)


def aggregates(games: Sequence[np.ndarray], resamples: int) -> list[Estimate]:
    """The median, the interquartile mean, the mean and the optimality gap."""

    def statistics(drawn: list[np.ndarray]) -> np.ndarray:
        means, pooled = np.array([runs.mean(axis=1) for runs in drawn]), np.concatenate(drawn, axis=1)
        gap = 1 - np.minimum(pooled, 1).mean(axis=1)
        quarter = pooled.shape[1] // 4
        interquartile_mean = np.sort(pooled, axis=1)[:, quarter : pooled.shape[1] - quarter].mean(axis=1)
        return np.array([np.median(means, axis=0), interquartile_mean, means.mean(axis=0), gap])

    return estimate(games, statistics, resamples)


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
