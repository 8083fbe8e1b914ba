"""The figure of a paper: each aggregate with its interval, above the performance profiles."""

from __future__ import annotations

import pathlib
import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._internal import files, imports
from ..references import References
from . import aggregates
from .summaries import AGGREGATES, Summary, normalized_runs

SUFFIXES = (".png", ".pdf", ".svg")
_COLORS, _LINES = 10, ("-", "--", ":", "-.")
MAX_ALGORITHMS = _COLORS * len(_LINES)
_THRESHOLDS = 200
_PROFILE_INCHES = 3.6


def draw(path: pathlib.Path, summaries: Mapping[str, Summary], references: References, resamples: int) -> None:
    if len(summaries) > MAX_ALGORITHMS:
        raise ValueError(f"a figure shows at most {MAX_ALGORITHMS} algorithms, got {len(summaries)}: write a table")
    labels = [_label(name) for name in summaries]
    row_inches = 0.15 + 0.17 * max(label.count("\n") + 1 for label in labels)
    heights = 1 + row_inches * len(labels), max(_PROFILE_INCHES, row_inches * len(labels))
    figure = imports.require("matplotlib.figure", extra="evaluate").Figure((10, sum(heights)), layout="constrained")
    top, bottom = figure.subfigures(2, height_ratios=heights)
    _draw_intervals(top, list(summaries.values()), labels)
    _draw_profiles(bottom.subplots(), list(summaries.values()), labels, resamples)
    note = textwrap.fill(f"Random and human scores: {references.name}.", 130)
    bottom.supxlabel(note, fontsize=9, color="0.3", parse_math=False)
    with files.atomic_write(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=100)


def _label(name: str) -> str:
    """A long name keeps its end, which is where names made from settings differ."""
    return textwrap.fill(name if len(name) <= 160 else f"{name[:60]} … {name[-90:]}", 34)


def _draw_intervals(figure: Any, summaries: list[Summary], labels: list[str]) -> None:
    panels = figure.subplots(1, len(AGGREGATES), sharey=True)
    for axes, (field, title) in zip(panels, AGGREGATES.items(), strict=True):
        for row, summary in enumerate(summaries):
            value, interval = getattr(summary, field)
            if interval:
                axes.barh(row, interval[1] - interval[0], 0.6, interval[0], color=f"C{row % _COLORS}", alpha=0.7)
            axes.vlines(value, row - 0.3, row + 0.3, color="black")
        axes.set_title(title, fontsize=11)
        axes.use_sticky_edges = False
        axes.margins(x=0.1)
        axes.locator_params(axis="x", nbins=3)
        axes.ticklabel_format(axis="x", useOffset=False)
        axes.grid(axis="x", alpha=0.25)
    panels[0].set_yticks(range(len(labels)), labels, parse_math=False)
    panels[0].set_ylim(len(labels) - 0.4, -0.6)
    figure.supxlabel("Human-normalised score, with 95% intervals over runs. A smaller gap is better.", fontsize=10)


def _draw_profiles(axes: Any, summaries: list[Summary], labels: list[str], resamples: int) -> None:
    games = [list(normalized_runs(summary).values()) for summary in summaries]
    # A few games reach many times the human score, and would flatten the rest.
    ends = np.array([np.quantile(np.concatenate(runs), [0.02, 0.95], method="nearest") for runs in games])
    low, high = min(ends.min(), 0), ends.max()
    margin = 0.03 * (high - low) or 0.1
    thresholds = np.linspace(low - margin, high + margin, _THRESHOLDS)
    lines = []
    for index, runs in enumerate(games):
        shares, intervals = zip(*aggregates.performance_profile(runs, thresholds, resamples), strict=True)
        color = f"C{index % _COLORS}"
        lines += axes.plot(thresholds, shares, color=color, linestyle=_LINES[index // _COLORS])
        if intervals[0]:
            axes.fill_between(thresholds, *np.transpose(intervals), color=color, alpha=0.2, linewidth=0)
    axes.set(xlim=thresholds[[0, -1]], ylim=(-0.02, 1.02), ylabel="Share of runs above that score")
    axes.set_xlabel("Human-normalised score: 0 is random, 1 is human")
    axes.set_title("Performance profiles, with 95% bands", fontsize=11)
    axes.grid(alpha=0.25)
    # Names are set afterwards: a legend would drop one that starts with an underscore, and parse one with dollars.
    legend = axes.legend(lines, ["name"] * len(lines), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, parse_math=False)
