"""What an evaluation found: raw scores, human-normalised scores, their aggregates and their plot."""

from __future__ import annotations

import dataclasses
import pathlib
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..._internal import files, imports
from ..estimates import Estimate, estimate
from ..references import published

PLOT_SUFFIXES = (".png", ".pdf", ".svg")
_INCHES_PER_ROW, _INCHES_PER_PANEL = 0.17, 0.9
_LINEAR_UP_TO = 200  # Percent. Some games go to thousands, which would flatten the rest.


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """What `evaluate` returns. Games without a human score are left out of `normalized` and the aggregates.

    Attributes:
        agent: The agent's name.
        recipe: The recipe's label. Where games were played under different ones, each of them, between semicolons.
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


def draw(path: pathlib.Path, evaluation: Evaluation) -> None:
    """A row for each game, with every episode and their mean."""
    ranked = sorted(evaluation.normalized, key=evaluation.normalized.__getitem__)
    percent = {game: 100 * published().normalize(game, evaluation.scores[game]) for game in ranked}
    # Raw scores of different games share no scale, so each game without a human score gets a panel.
    raw = [{game: np.array(scores)} for game, scores in evaluation.scores.items() if game not in percent]
    panels = [percent, *raw] if percent else raw
    height = 1 + sum(_INCHES_PER_PANEL + _INCHES_PER_ROW * len(panel) for panel in panels)
    figure = imports.require("matplotlib.figure", extra="evaluate").Figure(figsize=(7.5, height), layout="constrained")
    all_axes = figure.subplots(len(panels), squeeze=False, height_ratios=[len(panel) + 1 for panel in panels])[:, 0]

    for axes, panel in zip(all_axes, panels, strict=True):
        _draw_rows(axes, panel)
        axes.set_xlabel("Raw score (this game has no human score)")
    if evaluation.median:
        _mark_human_scale(all_axes[0], 100 * evaluation.median.value)
    title = f"Agent: {evaluation.agent}. Recipe: {evaluation.recipe}"
    figure.suptitle(textwrap.fill(title, 80, max_lines=2), fontsize=11, parse_math=False)
    figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    with files.atomic_write(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=100)


def _draw_rows(axes: Any, games: Mapping[str, np.ndarray]) -> None:
    rows, samples = np.arange(len(games)), list(games.values())
    episode_rows = np.repeat(rows, [len(sample) for sample in samples])
    axes.plot(np.concatenate(samples), episode_rows, ".", color="C0", alpha=0.4, label="One episode")
    axes.plot([sample.mean() for sample in samples], rows, "D", color="C1", markersize=4, label="Mean")
    axes.set_yticks(rows, [textwrap.fill(game, 40, max_lines=2) for game in games], fontsize=8, parse_math=False)
    axes.set_ylim(-0.7, len(games) - 0.3)
    axes.grid(alpha=0.25)


def _mark_human_scale(axes: Any, median: float) -> None:
    axes.axvline(median, color="0.3", linestyle="--", linewidth=1, label=f"Median over games: {median:.1f}%")
    label = f"Human-normalised score: 0% is random, 100% is human,\nas in {published().name}"
    if max(map(abs, axes.get_xlim())) > 3 * _LINEAR_UP_TO:
        axes.set_xscale("symlog", linthresh=_LINEAR_UP_TO, linscale=2)
        axes.autoscale(axis="x")
        label += f"\n(logarithmic past ±{_LINEAR_UP_TO}%)"
    axes.set_xlabel(label)
    axes.xaxis.set_major_formatter("{x:,g}%")
