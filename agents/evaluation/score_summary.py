"""What an evaluation found: raw scores, human-normalised scores and their aggregates."""

from __future__ import annotations

import csv
import dataclasses
import functools
import importlib.resources
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..._internal import extras

_RESAMPLES = 2_000


class Reference(NamedTuple):
    random: float
    human: float


class Estimate(NamedTuple):
    """A value and its 95% bootstrap interval, which is None when each game was played only once."""

    value: float
    interval: tuple[float, float] | None


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """`scores` has each game's raw scores, by seed and then episode.

    `normalized` has each game's mean, with 0 for random play and 1 for the human's. It and the aggregates
    leave out games without a human score, and the aggregates are None when that is all of them.
    """

    agent: str
    recipe: str
    scores: Mapping[str, tuple[float, ...]]
    normalized: Mapping[str, float]
    median: Estimate | None
    interquartile_mean: Estimate | None


@functools.cache
def references() -> dict[str, Reference]:
    """The 57 games' scores, as published with DeepMind's DQN Zoo."""
    text = (importlib.resources.files(__package__) / "data" / "atari57_scores.csv").read_text("utf-8")
    rows = csv.DictReader(text.splitlines())
    return {row["game"]: Reference(float(row["random"]), float(row["human"])) for row in rows}


def normalize(game: str, scores: tuple[float, ...]) -> np.ndarray:
    random, human = references()[game]
    return (np.array(scores) - random) / (human - random)


def summarize(agent: str, recipe: str, scores: Mapping[str, tuple[float, ...]]) -> Evaluation:
    stats = extras.require("scipy.stats", extra="evaluate")
    samples = {game: normalize(game, scores[game]) for game in sorted(scores) if game in references()}
    if not samples:
        return Evaluation(agent, recipe, scores, {}, None, None)

    def aggregate(*games: np.ndarray, axis: int = -1) -> np.ndarray:
        means = np.array([game.mean(axis) for game in games])
        return np.array([np.median(means, axis=0), stats.trim_mean(means, 0.25, axis=0)])

    data = list(samples.values())
    intervals: list[tuple[float, float] | None] = [None, None]
    if min(map(len, data)) > 1:
        # SciPy resamples each game's episodes on their own. The fixed seed makes a report repeatable.
        bootstrap = stats.bootstrap(data, aggregate, n_resamples=_RESAMPLES, batch=100, method="percentile", rng=0)
        intervals = [(float(low), float(high)) for low, high in zip(*bootstrap.confidence_interval, strict=True)]
    median, interquartile_mean = map(Estimate, aggregate(*data).tolist(), intervals)
    normalized = {game: float(sample.mean()) for game, sample in samples.items()}
    return Evaluation(agent, recipe, scores, normalized, median, interquartile_mean)
