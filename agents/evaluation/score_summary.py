"""What an evaluation found: raw scores, human-normalised scores and their aggregates."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from ..._internal import imports
from ..estimates import Estimate, estimate
from ..references import published


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """What `evaluate` returns. Games without a human score are left out of `normalized` and the aggregates.

    Attributes:
        agent: The agent's name.
        recipe: The recipe's name.
        scores: Each game's raw scores, by seed and then episode.
        normalized: Each game's mean score, on a scale with 0 for random play and 1 for the human's.
        median: The median over the games' normalized scores, with its interval. None if no game has one.
        interquartile_mean: The interquartile mean of the normalized scores, likewise.
    """

    agent: str
    recipe: str
    scores: Mapping[str, tuple[float, ...]]
    normalized: Mapping[str, float]
    median: Estimate | None
    interquartile_mean: Estimate | None


def summarize(agent: str, recipe: str, scores: Mapping[str, Sequence[float]]) -> Evaluation:
    raw = {game: tuple(episodes) for game, episodes in scores.items()}
    samples = {game: published().normalize(game, raw[game]) for game in sorted(raw) if game in published().games}
    if not samples:
        return Evaluation(agent, recipe, raw, {}, None, None)
    median, interquartile_mean = estimate(list(samples.values()), _aggregates)
    normalized = {game: float(sample.mean()) for game, sample in samples.items()}
    return Evaluation(agent, recipe, raw, normalized, median, interquartile_mean)


def _aggregates(games: list[np.ndarray]) -> np.ndarray:
    means = np.array([episodes.mean(axis=1) for episodes in games])
    trim_mean = imports.require("scipy.stats", extra="evaluate").trim_mean
    return np.array([np.median(means, axis=0), trim_mean(means, 0.25, axis=0)])
