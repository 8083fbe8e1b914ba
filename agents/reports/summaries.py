"""What a report says of each algorithm, and what a reader must know to compare them."""

from __future__ import annotations

import collections
import dataclasses
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tqdm

from .. import estimates
from ..curves import Curve
from ..estimates import Estimate
from ..references import References, title
from .scores import Scores

# The discount is a setting of learning, which training adds to any recipe. It changes nothing in a game.
_DISCOUNT = re.compile(r" additional_discount=\S+")
_POINTS_AT_ONCE = 50


@dataclasses.dataclass(frozen=True, eq=False)
class Summary:
    """One algorithm over games and training runs. Each aggregate has a `value` and a 95% `interval`.

    Attributes:
        scores: Each game's raw scores, one for each run, in the order of the runs' names.
        recipes: The recipes that its rows name.
        games: The games that have a human score, and that every algorithm has. Only they count in what follows.
        matrix: Human-normalised scores, runs by `games`. The column of a game with fewer runs ends in NaN.
        median: Over the games' means.
        interquartile_mean: Over all runs and games.
        mean: Over the games' means.
        optimality_gap: 1 minus the mean of all scores, each capped at 1.
        step: The point of training that all the above is of. None if the rows have no steps.
        curve: The `steps`, `values` and `intervals` of the interquartile mean. None if the rows have no steps.
    """

    scores: Mapping[str, tuple[float, ...]] = dataclasses.field(repr=False)
    recipes: tuple[str, ...]
    games: tuple[str, ...] = dataclasses.field(repr=False)
    matrix: np.ndarray = dataclasses.field(repr=False)
    median: Estimate
    interquartile_mean: Estimate
    mean: Estimate
    optimality_gap: Estimate
    step: int | None
    curve: Curve | None = dataclasses.field(repr=False)


def normalized_runs(summary: Summary) -> list[np.ndarray]:
    """The columns of the matrix, without their padding."""
    return [column[~np.isnan(column)] for column in summary.matrix.T]


def summarize(
    algorithms: Mapping[str, Scores], references: References, step: int | None, resamples: int
) -> dict[str, Summary]:
    games = _games_to_compare(algorithms, references)
    points = {name: _point(name, scores.steps, step) for name, scores in algorithms.items()}
    total = sum(len(scores.steps) for scores in algorithms.values() if scores.steps is not None)
    summaries = {}
    with tqdm.tqdm(desc="Curves", total=total, leave=False, unit="point", delay=0.5, disable=None) as bar:
        for name, scores in algorithms.items():
            point, normalized = points[name], [references.normalize(game, scores.games[game]) for game in games]
            matrix = np.full((max(runs.shape[1] for runs in normalized), len(games)), np.nan)
            for index, runs in enumerate(normalized):
                matrix[: runs.shape[1], index] = runs[point]
            aggregates = estimates.aggregates([runs[point] for runs in normalized], resamples)
            summaries[name] = Summary(
                scores={game: tuple(runs[point].tolist()) for game, runs in scores.games.items()},
                recipes=tuple(filter(None, scores.recipes)),
                games=games,
                matrix=matrix,
                **dict(zip(estimates.AGGREGATES, aggregates, strict=True)),
                step=None if scores.steps is None else int(scores.steps[point]),
                curve=None if scores.steps is None else _curve(scores.steps, normalized, resamples, bar),
            )
    return summaries


def _games_to_compare(algorithms: Mapping[str, Scores], references: References) -> tuple[str, ...]:
    shared = set(references.games)
    for name, scores in algorithms.items():
        if references.games.keys().isdisjoint(scores.games):
            raise ValueError(
                f"{name!r} has only games without a human score, such as {next(iter(scores.games))}: "
                f"a report needs a game that is in {references.name}. Give other reference scores with --references"
            )
        if shared.isdisjoint(scores.games):
            raise ValueError(
                f"no game has scores of all algorithms: {name!r} lacks {', '.join(sorted(shared)):.200}, which those "
                "before it have. Score them in the same games, or report on them apart"
            )
        shared &= scores.games.keys()
    return tuple(sorted(shared))


def _point(name: str, steps: np.ndarray | None, step: int | None) -> int:
    if steps is None or step is None:
        return -1
    if step < steps[0]:
        raise ValueError(f"step={step} lies before the first point of {name!r}: give at least {steps[0]}")
    return int(np.searchsorted(steps, step, "right")) - 1


def _curve(steps: np.ndarray, games: Sequence[np.ndarray], resamples: int, bar: tqdm.tqdm) -> Curve:
    points: list[Estimate] = []
    for start in range(0, len(steps), _POINTS_AT_ONCE):
        part = estimates.interquartile_means([runs[start : start + _POINTS_AT_ONCE] for runs in games], resamples)
        points += part
        bar.update(len(part))
    values, intervals = zip(*points, strict=True)
    return Curve(tuple(steps.tolist()), values, intervals if intervals[0] else None)


def about_steps(summaries: Mapping[str, Summary]) -> list[str]:
    """Says which point of training the scores are of."""
    steps = _grouped((summary.step, name) for name, summary in summaries.items())
    if len(steps) == 1:
        return [f"Scores at step {step:,}." for step in steps if step is not None]
    parts = (f"{'an unknown step' if step is None else f'step {step:,}'} for {names}" for step, names in steps.items())
    return [f"Scores at different points of training: {'; '.join(parts)}."]


def notes(
    algorithms: Mapping[str, Scores], games: Sequence[str], references: References, window: int | None, resamples: int
) -> Iterator[str]:
    """What holds for tables and curves alike. `games` are those that the aggregates cover."""
    if window is not None:
        yield f"A run's score at a step is its mean over the {window:,} steps up to there."
    others = sorted({game for scores in algorithms.values() for game in scores.games} - set(games))
    reasons = _grouped((_why_left_out(game, algorithms, references), title(game)) for game in others)
    left_out = "; ".join(f"{titles} ({reason})" for reason, titles in reasons.items())
    if others:
        yield f"Aggregates over {len(games)} of {len(games) + len(others)} games. Left out: {left_out}."
    else:
        yield f"Aggregates over {len(games)} game{'s' * (len(games) > 1)}."

    runs = _grouped((_runs(scores, games), name) for name, scores in algorithms.items())
    for text, names in runs.items():
        yield f"Runs of each game{f' for {names}' if len(runs) > 1 else ''}: {text}."
    spans = {name: sorted(scores.episodes) for name, scores in algorithms.items() if scores.episodes}
    episodes = _grouped((f"{n[0]} to {n[-1]}" if len(n) > 1 else n[0], name) for name, n in spans.items())
    for text, names in episodes.items():
        is_general = len(episodes) == 1 and len(spans) == len(algorithms)
        yield f"Episodes in each evaluation{'' if is_general else f' of {names}'}: {text}."
    if resamples < estimates.RESAMPLES:
        yield f"With so many runs, intervals come from {resamples:,} resamples."

    recipes = _grouped((_DISCOUNT.sub("", each), name) for name in algorithms for each in algorithms[name].recipes)
    if len(recipes) > 1:
        listing = "; ".join(f"{recipe or 'none named'} for {names}" for recipe, names in recipes.items())
        yield f"Recipes differ, so the tasks may too: {listing}."
    elif "" not in recipes:
        yield f"Recipe: {next(iter(recipes))}."
    yield f"Random and human scores: {references.name}."


def _why_left_out(game: str, algorithms: Mapping[str, Scores], references: References) -> str:
    if game not in references.games:
        return "no human score"
    return f"missing for {', '.join(name for name, scores in algorithms.items() if game not in scores.games)}"


def _runs(scores: Scores, games: Sequence[str]) -> str:
    counts = {game: scores.games[game].shape[1] for game in games}
    [(usual, _)] = collections.Counter(counts.values()).most_common(1)
    unusual = _grouped((count, title(game)) for game, count in counts.items() if count != usual)
    exceptions = "; ".join(f"{count} of {titles}" for count, titles in unusual.items())
    text = f"{usual}, but {exceptions}" if unusual else str(usual)
    if 1 in counts.values():
        return f"{text}. A single run gives no intervals"
    return f"{text}. Games with fewer runs weigh less" if unusual else text


def _grouped(pairs: Iterable[tuple[Any, str]]) -> dict[Any, str]:
    """For each key, its names between commas."""
    groups: dict[Any, dict[str, None]] = collections.defaultdict(dict)
    for key, name in pairs:
        groups[key][name] = None
    return {key: ", ".join(names) for key, names in groups.items()}
