"""Statistics over games, with intervals from a bootstrap within each game."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .._internal import imports

RESAMPLES = 2_000
_VALUES_IN_A_BATCH = 2_000_000


class Estimate(NamedTuple):
    """A value and its 95% bootstrap interval, which is None when every game has only one score."""

    value: float
    interval: tuple[float, float] | None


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
    varied = [sample for sample in samples if len(sample) > 1]
    if not varied:
        return [Estimate(value, None) for value in values]

    def of_resamples(*drawn: np.ndarray, axis: int) -> np.ndarray:
        # SciPy refuses a sample of one value, all of whose resamples are that value.
        rows, leading = iter(drawn), drawn[0].shape[:axis]
        whole = [next(rows) if len(sample) > 1 else np.broadcast_to(sample, (*leading, 1)) for sample in samples]
        return statistics([np.atleast_2d(sample) for sample in whole]).reshape(len(values), *leading)

    batch = max(1, _VALUES_IN_A_BATCH // sum(map(len, samples)))
    stats = imports.require("scipy.stats", extra="evaluate")
    result = stats.bootstrap(varied, of_resamples, n_resamples=resamples, batch=batch, method="percentile", rng=0)
    lows, highs = result.confidence_interval
    return list(map(Estimate, values, zip(lows.tolist(), highs.tolist(), strict=True)))
