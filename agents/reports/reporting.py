"""Compares algorithms over games and training runs."""

from __future__ import annotations

import os
import pathlib
from collections.abc import Iterable, Iterator, Mapping

from ..._internal import checks, files, imports
from .. import estimates, figures
from ..labels import name_key
from ..references import References, published
from ..references import read as read_references
from . import summaries, tables
from .scores import Scores, files_in, gather
from .summaries import Summary, normalized_runs

_MAX_STEP = 10**15


def report(
    paths: files.Path | Iterable[files.Path],
    *,
    references: files.Path | None = None,
    step: int | None = None,
    window: int | None = None,
) -> Report:
    """Reads scores, and computes the aggregates of Agarwal et al. (2021) over the games that all algorithms have.

    A column `step` makes learning curves. The aggregates are then those of one point of each curve.

    Args:
        paths: Files that `evaluate` wrote, folders of `train`, or CSV files with the columns algorithm, run, game
            and score.
        references: A CSV file with the columns game, random and human, in place of DQN Zoo's scores.
        step: The aggregates are of the last point at or before this step. By default they are of the last point.
        window: The points are its multiples, and each is the mean of a run's rows since the one before. Without it,
            an algorithm's runs must share their steps.
    """
    imports.require("scipy.stats", extra="evaluate")
    step = None if step is None else checks.integer("step", step, 0, _MAX_STEP)
    window = None if window is None else checks.integer("window", window, 1, _MAX_STEP)
    sources = files_in([paths] if isinstance(paths, str | os.PathLike) else paths)
    if not sources:
        raise ValueError("a report needs at least one file of scores, got none")
    scale = published() if references is None else read_references(references)
    algorithms = gather(sources, window)
    if step is not None or window is not None:
        _require_steps(algorithms, f"step={step}" if window is None else f"window={window}")
    if references is not None:
        sources.append(files.user_path(references))
    return Report(algorithms, sources, scale, step, window)


_KEY_TO_TABLES = "Games have raw scores. Aggregates are human-normalised, with 95% intervals over runs."


class Report(Mapping[str, Summary]):
    """What `report` returns: each algorithm's summary by its name, in any letter case.

    Attributes:
        notes: What a reader must know, such as the games that are left out. Every table and figure shows them.
        references: The random and human scores that the summaries were normalised by.
    """

    def __init__(
        self,
        algorithms: Mapping[str, Scores],
        sources: Iterable[pathlib.Path],
        references: References,
        step: int | None,
        window: int | None,
    ) -> None:
        self.references = references
        self._algorithms = algorithms
        self._sources = {os.path.realpath(source) for source in sources}
        num_scores = sum(runs.shape[1] for scores in algorithms.values() for runs in scores.games.values())
        self._resamples = estimates.affordable_resamples(num_scores)
        self._summaries = summaries.summarize(algorithms, references, step, self._resamples)
        self._by_key = {name_key(name): summary for name, summary in self._summaries.items()}
        games = next(iter(self._summaries.values())).games
        self._general_notes = tuple(summaries.notes(algorithms, games, references, window, self._resamples))
        self.notes = (*summaries.about_steps(self._summaries), *self._general_notes)

    def __getitem__(self, name: str) -> Summary:
        if (summary := self._by_key.get(name_key(str(name)))) is None:
            raise KeyError(f"there is no algorithm {name!r}. Choose from: {', '.join(self)}")
        return summary

    def __iter__(self) -> Iterator[str]:
        return iter(self._summaries)

    def __len__(self) -> int:
        return len(self._summaries)

    def __repr__(self) -> str:
        return f"Report({self._summaries!r})"

    def probability_of_improvement(self, algorithm: str, baseline: str) -> estimates.Estimate:
        """The chance that a run of one algorithm beats a run of another, in a game that is picked at random.

        Args:
            algorithm: The one that may improve.
            baseline: The one to beat. A tie counts half.

        Returns:
            A `value`, which is 0.5 if neither is better, and its 95% `interval`.
        """
        pairs = zip(normalized_runs(self[algorithm]), normalized_runs(self[baseline]), strict=True)
        return estimates.probability_of_improvement(list(pairs), self._resamples)

    def save(self, path: files.Path) -> None:
        """Writes the per-game table, or draws the intervals and the performance profiles.

        Args:
            path: Ends in .md, .tex or .csv for the table, and in .png, .pdf or .svg for the figure.
        """
        path = self._output(path, [*tables.FORMATS, *figures.SUFFIXES])
        if table := tables.FORMATS.get(path.suffix.lower()):
            with files.atomic_write(path, "w") as file:
                file.write(table(self, self.references, (_KEY_TO_TABLES, *self.notes)))
        else:
            aggregates = {name: [getattr(self[name], field) for field in estimates.AGGREGATES] for name in self}
            runs = [normalized_runs(summary) for summary in self.values()]
            figures.draw_aggregates(path, aggregates, runs, self._resamples, self.notes)

    def save_curves(self, path: files.Path) -> None:
        """Draws the interquartile mean against training steps, and a small panel of raw scores for each game.

        An algorithm whose rows have no steps is a level line.

        Args:
            path: Ends in .png, .pdf or .svg.
        """
        _require_steps(self._algorithms, "a learning curve")
        learners = {
            name: figures.Learner(scores.steps, scores.games, self[name].curve or self[name].interquartile_mean)
            for name, scores in self._algorithms.items()
        }
        figures.draw_curves(self._output(path, figures.SUFFIXES), learners, self._general_notes)

    def _output(self, name: files.Path, suffixes: Iterable[str]) -> pathlib.Path:
        path = files.user_path(name)
        if os.path.realpath(path) in self._sources:
            raise ValueError(f"{path} holds scores that this report was made from: choose another output")
        if path.suffix.lower() not in suffixes:
            raise ValueError(f"the output's name must end in one of {', '.join(suffixes)}, got {str(path)!r}")
        if path.suffix.lower() == ".csv" and path.is_file() and not tables.is_report_table(path):
            raise ValueError(f"{path} is no report's table, and may hold scores: remove it, or choose another output")
        return path


def _require_steps(algorithms: Mapping[str, Scores], what: str) -> None:
    if all(scores.steps is None for scores in algorithms.values()):
        raise ValueError(f"{what} needs steps, and no row has one: add a column `step`, as `evaluate --step` does")
