"""Scores against training steps: brings runs that were scored at any steps to the same points."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

MAX_POINTS = 10_000

Rows = Sequence[tuple[int, float]]  # One run's steps, each with a score.


class Curve(NamedTuple):
    """The interquartile mean of an algorithm's human-normalised scores, through training.

    Attributes:
        steps: The points, rising.
        values: The value at each point.
        intervals: The 95% interval at each point. None in place of all of them if a game has a single run.
    """

    steps: tuple[int, ...]
    values: tuple[float, ...]
    intervals: tuple[tuple[float, float], ...] | None


def at_points(runs: Mapping[str, Rows], window: int | None) -> tuple[np.ndarray, np.ndarray]:
    """The points' steps, and the mean scores there, with a row for each point and a column for each run.

    Without `window` the points are the runs' own steps. With it they are its multiples, from the first by which every
    run has a score to the last that every run has reached. A run with no row in (point - window, point] keeps its
    score of before. The keys of `runs` name them in errors.
    """
    means = {name: _means(rows, window or 1) for name, rows in runs.items()}
    if window is None:
        points = _shared_steps({name: steps for name, (steps, _) in means.items()})
    else:
        points = _multiples(runs, window)
    columns = [scores[np.searchsorted(steps, points, "right") - 1] for steps, scores in means.values()]
    return points, np.stack(columns, axis=1)


def round_window(steps: float) -> int:
    """A window of about so many steps, such as 5,000."""
    return int(float(f"{max(steps, 1):.0e}"))


def _means(rows: Rows, window: int) -> tuple[np.ndarray, np.ndarray]:
    """The end of each window that holds a row, and its mean score."""
    steps, scores = zip(*sorted(rows), strict=True)  # Sorted, so that the rows' order cannot change the rounding.
    ends, firsts, counts = np.unique(_end_of(np.array(steps), window), return_index=True, return_counts=True)
    return ends, np.add.reduceat(scores, firsts) / counts


def _end_of(steps: np.ndarray, window: int) -> np.ndarray:
    return -(-steps // window) * window


def _shared_steps(runs: Mapping[str, np.ndarray]) -> np.ndarray:
    first, shared = next(iter(runs.items()))
    for name, steps in runs.items():
        if not np.array_equal(steps, shared):
            step = np.setxor1d(steps, shared)[0]
            has, lacks = (name, first) if step in steps else (first, name)
            window = round_window(min(shared[-1], steps[-1]) / min(len(shared), len(steps), 20))
            raise ValueError(
                f"{has} has a score at step {step}, and {lacks} has none. Score all runs at the same steps, or "
                f"average over windows of steps, such as --window={window}"
            )
    return shared


def _multiples(runs: Mapping[str, Rows], window: int) -> np.ndarray:
    start, latest = max((min(rows)[0], name) for name, rows in runs.items())
    end, shortest = min((max(rows)[0], name) for name, rows in runs.items())
    points = range(_end_of(np.array(start), window), end + 1, window)
    if not points:
        raise ValueError(
            f"no multiple of window={window} lies between step {start}, where {latest} starts, and step {end}, where "
            f"{shortest} ends: choose a smaller window, or leave out a run that is too short"
        )
    if len(points) > MAX_POINTS:
        raise ValueError(
            f"window={window} gives {len(points):,} points, past the limit of {MAX_POINTS:,}: choose a larger one"
        )
    return np.array(points)
