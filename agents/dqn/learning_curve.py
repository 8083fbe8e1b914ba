"""Draws the scores of a training run."""

from __future__ import annotations

import os
import statistics
from collections.abc import Sequence

from ..._internal import files, imports

_GAMES_IN_MEAN = 30


def draw(
    path: str | os.PathLike[str], steps: Sequence[int], scores: Sequence[float], last_step: int, title: str
) -> None:
    # A Figure made without pyplot needs no display and leaves the caller's backend alone.
    figure = imports.require("matplotlib.figure", extra="train").Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    means = [statistics.fmean(scores[max(0, end - _GAMES_IN_MEAN) : end]) for end in range(1, len(scores) + 1)]
    axes.plot(steps, scores, ".", color="C0", alpha=0.35, markersize=4, label="One game, with exploration")
    axes.plot(steps, means, color="C1", linewidth=2, label=f"Mean of the last {_GAMES_IN_MEAN} games")
    axes.set_title(title, parse_math=False)
    axes.set(xlabel="Agent steps", ylabel="Raw score of a whole game")
    axes.set_xlim(0, max(last_step, 10) * 1.05)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.locator_params(axis="x", nbins=6)
    axes.grid(alpha=0.25)
    axes.legend(loc="upper left")
    with files.atomic_write(path) as file:
        figure.savefig(file, format="png", dpi=110)
