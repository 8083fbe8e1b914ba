"""The figures of a paper: aggregates with performance profiles, and learning curves. Users' names stay plain text."""

from __future__ import annotations

import contextlib
import math
import pathlib
import textwrap
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._internal import files, imports
from . import estimates
from .curves import Curve
from .estimates import Estimate
from .references import title

SUFFIXES = (".png", ".pdf", ".svg")
_COLORS, _LINES = 10, ("-", "--", ":", "-.")
MAX_ALGORITHMS = _COLORS * len(_LINES)
_MAX_GAMES = 200
_THRESHOLDS = 200
_MAX_COLUMNS = 7
_MAX_MARKED_POINTS = 12
# In inches.
_WIDTH, _PROFILE_HEIGHT, _CURVE_HEIGHT, _NOTE_LINE, _MARGIN = 10, 3.6, 3.6, 0.16, 0.3
_NOTE_LETTERS_AN_INCH = 14
# Many publishers refuse the Type 3 fonts that a PDF would have by default.
_SETTINGS = {"text.parse_math": False, "text.usetex": False, "pdf.fonttype": 42, "grid.alpha": 0.25}


class Learner(NamedTuple):
    """What `draw_curves` shows of one algorithm.

    Attributes:
        steps: Its points. None draws level lines.
        games: The raw scores of each game, with a row for each point and a column for each run.
        aggregate: The interquartile mean, or None for a figure without that panel.
    """

    steps: np.ndarray | None
    games: Mapping[str, np.ndarray]
    aggregate: Curve | Estimate | None = None


def draw_aggregates(
    path: pathlib.Path,
    aggregates: Mapping[str, Sequence[Estimate]],
    runs: Sequence[Sequence[np.ndarray]],
    resamples: int,
    notes: Sequence[str],
) -> None:
    """`runs` has each algorithm's human-normalised scores, as an array for each game."""
    labels = _labels(aggregates)
    rows = _legend_height(labels)
    heights = 1 + rows, max(_PROFILE_HEIGHT, rows)
    with _figure(path, _WIDTH, sum(heights), notes) as figure:
        top, bottom = figure.subfigures(2, height_ratios=heights)
        _draw_intervals(top, list(aggregates.values()), labels)
        axes = bottom.subplots()
        _draw_profiles(axes, runs, resamples)
        _draw_legend(axes, labels)


def _draw_intervals(figure: Any, aggregates: list[Sequence[Estimate]], labels: list[str]) -> None:
    panels = figure.subplots(1, len(estimates.AGGREGATES), sharey=True)
    for axes, name, column in zip(panels, estimates.AGGREGATES.values(), zip(*aggregates, strict=True), strict=True):
        for row, (value, interval) in enumerate(column):
            if interval:
                axes.barh(row, interval[1] - interval[0], 0.6, interval[0], color=_style(row)["color"], alpha=0.7)
            axes.vlines(value, row - 0.3, row + 0.3, color="black")
        axes.set_title(name, fontsize=11)
        axes.use_sticky_edges = False
        axes.margins(x=0.1)
        axes.locator_params(axis="x", nbins=3)
        axes.ticklabel_format(axis="x", useOffset=False)
        axes.grid(axis="x")
    panels[0].set_yticks(range(len(labels)), labels)
    panels[0].set_ylim(len(labels) - 0.4, -0.6)
    intervals = ", with 95% intervals over runs" if any(row[0].interval for row in aggregates) else ""
    figure.supxlabel(f"Human-normalised score{intervals}. A smaller gap is better.", fontsize=10)


def _draw_profiles(axes: Any, runs: Sequence[Sequence[np.ndarray]], resamples: int) -> None:
    # A few games reach many times the human score, and would flatten the rest.
    ends = np.array([np.quantile(np.concatenate(games), [0.02, 0.95], method="nearest") for games in runs])
    typical = max(np.median(np.concatenate(games)) for games in runs)
    low, high = min(ends.min(), 0), min(ends.max(), max(8, 2 * typical))  # Agarwal et al. end theirs at 8.
    margin = 0.03 * (high - low) or 0.1
    thresholds = np.linspace(low - margin, high + margin, _THRESHOLDS)
    for index, games in enumerate(runs):
        shares, intervals = zip(*estimates.performance_profile(games, thresholds, resamples), strict=True)
        _draw_line(axes, index, thresholds, shares, intervals if intervals[0] else None)
    axes.set(xlim=thresholds[[0, -1]], ylim=(-0.02, 1.02), ylabel="Fraction of runs above that score")
    axes.set_xlabel("Human-normalised score: 0 is random, 1 is human")
    axes.set_title(f"Performance profiles{', with 95% bands' if axes.collections else ''}", fontsize=11)
    axes.grid()


def draw_curves(path: pathlib.Path, learners: Mapping[str, Learner], notes: Sequence[str]) -> None:
    labels, shown = _labels(learners), list(learners.values())
    games = sorted({game for learner in shown for game in learner.games})
    if len(games) > _MAX_GAMES:
        raise ValueError(f"a figure shows at most {_MAX_GAMES} games, got {len(games)}: report on fewer")
    end = max(int(learner.steps.max(initial=1)) for learner in shown if learner.steps is not None)
    height = max(_CURVE_HEIGHT, _legend_height(labels))
    if any(runs.shape[1] > 1 for learner in shown for runs in learner.games.values()):
        notes = ["A game's panel shows the mean of its runs, and their range.", *notes]
    if level := [name for name, learner in learners.items() if learner.steps is None]:
        notes = [f"Level lines are scores without steps: {', '.join(level)}.", *notes]

    if len(games) == 1:
        has_aggregate = shown[0].aggregate is not None
        with _figure(path, _WIDTH if has_aggregate else 7, height, notes) as figure:
            panels = figure.subplots(1, 1 + has_aggregate, squeeze=False)[0]
            _draw_game(panels[-1], games[0], shown, end)
            panels[-1].set(xlabel="Training steps", ylabel="Raw score")
            if has_aggregate:
                _draw_interquartile_means(panels[0], shown, end)
                _draw_legend(panels[-1], labels)
        return

    rows = math.ceil(len(games) / min(_MAX_COLUMNS, max(5, round(math.sqrt(len(games))))))
    columns = math.ceil(len(games) / rows)
    cell_width = (_WIDTH - _MARGIN) / columns
    cell_height = min(2.4, 0.82 * cell_width)
    grid_height = _MARGIN + rows * cell_height
    with _figure(path, _WIDTH, height + grid_height, notes) as figure:
        top, bottom = figure.subfigures(2, height_ratios=(height, grid_height))
        axes = top.subplots()
        _draw_interquartile_means(axes, shown, end)
        _draw_legend(axes, labels)
        # Placed by hand: for so many panels, matplotlib's own layout takes longer than all else in a report.
        for index, game in enumerate(games):
            row, column = divmod(index, columns)
            corner = _MARGIN + column * cell_width + 0.38, grid_height - (row + 1) * cell_height + 0.16
            box = *corner, cell_width - 0.5, cell_height - 0.4
            _draw_game(bottom.add_axes(np.divide(box, (_WIDTH, grid_height) * 2)), game, shown, end, is_small=True)
        bottom.supxlabel("Training steps", fontsize=10)
        bottom.supylabel("Raw score", fontsize=10)


def _draw_interquartile_means(axes: Any, learners: list[Learner], end: int) -> None:
    for index, (_, _, aggregate) in enumerate(learners):
        if isinstance(aggregate, Curve):
            _draw_line(axes, index, *aggregate, marked=True, linewidth=2)
        elif aggregate:
            _draw_line(axes, index, (0, end), [aggregate.value] * 2, aggregate.interval and [aggregate.interval] * 2)
    axes.set_title(f"Interquartile mean{', with 95% bands' if axes.collections else ''}", fontsize=11)
    axes.set(xlabel="Training steps", ylabel="Human-normalised score")
    _finish(axes, end, 6)


def _draw_game(axes: Any, game: str, learners: list[Learner], end: int, is_small: bool = False) -> None:
    for index, (steps, games, _) in enumerate(learners):
        if game in games:
            runs = games[game] if steps is not None else games[game].repeat(2, axis=0)
            band = np.stack([runs.min(axis=1), runs.max(axis=1)], axis=1) if runs.shape[1] > 1 else None
            marked = steps is not None and (len(steps) == 1 or not is_small)
            alpha = min(0.2, 0.6 / len(learners))
            xs = (0, end) if steps is None else steps
            _draw_line(axes, index, xs, runs.mean(axis=1), band, marked, alpha, linewidth=1.1 if is_small else 2)
    axes.set_title(
        textwrap.fill(title(game), 24, max_lines=2), fontsize=9 if is_small else 11, pad=3 if is_small else 6
    )
    _finish(axes, end, 3 if is_small else 6)
    if max(map(abs, axes.get_ylim())) >= 2_000:
        axes.yaxis.set_major_formatter(_short)
    if is_small:
        axes.tick_params(labelsize=8, length=2, pad=2)


def _finish(axes: Any, end: int, num_ticks: int) -> None:
    axes.set_xlim(-0.02 * end, 1.02 * end)
    axes.locator_params(nbins=num_ticks, steps=[1, 2, 2.5, 5, 10])
    axes.locator_params(axis="x", integer=True)
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.xaxis.set_major_formatter(_short)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid()


def _short(value: float, _position: int) -> str:
    """Such as 250k and 10M."""
    size, letter = next((pair for pair in [(1e9, "B"), (1e6, "M"), (1e3, "k")] if abs(value) >= pair[0]), (1, ""))
    return f"{value / size:g}{letter}".replace("-", "\u2212")


def _draw_line(
    axes: Any, index: int, xs: Any, ys: Any, band: Any, marked: bool = False, alpha: float = 0.2, **options: Any
) -> None:
    """`band` has a low and a high value for each of `xs`, or is None."""
    style, marker = _style(index), "o" if marked and len(xs) <= _MAX_MARKED_POINTS else None
    axes.plot(xs, ys, marker=marker, markersize=4, **style, **options)
    if band is not None and len(xs) == 1:
        axes.vlines(xs, *band[0], color=style["color"], alpha=0.4, linewidth=3)
    elif band is not None:
        axes.fill_between(xs, *np.transpose(band), color=style["color"], alpha=alpha, linewidth=0)


def _style(index: int) -> dict[str, str]:
    return {"color": f"C{index % _COLORS}", "linestyle": _LINES[index // _COLORS]}


def _labels(names: Collection[str]) -> list[str]:
    """A long name keeps its end, which is where names made from settings differ."""
    if len(names) > MAX_ALGORITHMS:
        raise ValueError(f"a figure shows at most {MAX_ALGORITHMS} algorithms, got {len(names)}: write a table")
    return [textwrap.fill(name if len(name) <= 160 else f"{name[:60]} … {name[-90:]}", 34) for name in names]


def _legend_height(labels: list[str]) -> float:
    return len(labels) * (0.15 + 0.17 * max(label.count("\n") + 1 for label in labels))


def _draw_legend(axes: Any, labels: list[str]) -> None:
    lines = [axes.plot([], [], linewidth=2, **_style(index))[0] for index in range(len(labels))]
    # Names are set afterwards, since a legend would drop one that starts with an underscore.
    legend = axes.legend(lines, ["name"] * len(lines), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)


@contextlib.contextmanager
def _figure(path: pathlib.Path, width: float, height: float, notes: Sequence[str]) -> Iterator[Any]:
    """A figure to draw in, which is then saved with `notes` below. Without pyplot, it needs no display."""
    lines = textwrap.wrap("  ".join(notes), int(_NOTE_LETTERS_AN_INCH * width), break_on_hyphens=False)
    with imports.require("matplotlib", extra="evaluate").rc_context(_SETTINGS):
        size = width, height + _NOTE_LINE * len(lines)
        figure = imports.require("matplotlib.figure", extra="evaluate").Figure(size, layout="constrained")
        yield figure
        figure.supxlabel("\n".join(lines), x=0.01, horizontalalignment="left", fontsize=9, color="0.3")
        with files.atomic_write(path) as file:
            figure.savefig(file, format=path.suffix[1:].lower(), dpi=150)
