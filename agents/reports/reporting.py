"""Compares algorithms over games and training runs."""

from __future__ import annotations

import os
import pathlib
import warnings
from collections.abc import Iterable, Iterator, Mapping

from ..._internal import files, imports
from ..estimates import Estimate
from ..labels import name_key
from ..references import References, published
from ..references import read as read_references
from . import aggregates, plots, tables
from .cautions import cautions
from .gathering import gather
from .summaries import Summary, normalized_runs, summarize


def report(paths: files.Path | Iterable[files.Path], *, references: files.Path | None = None) -> Report:
    """Reads scores, and computes the aggregates of Agarwal et al. (2021) for each algorithm.

    It warns when recipes differ, when an algorithm lacks a game, and when a game has a single run.

    Args:
        paths: One or more files that `evaluate` wrote, or CSV files with the columns algorithm, run, game and score.
        references: A CSV file with the columns game, random and human, in place of DQN Zoo's scores.
    """
    imports.require("scipy.stats", extra="evaluate")
    sources = [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if not sources:
        raise ValueError("a report needs at least one file of scores, got none")
    scale = published() if references is None else read_references(references)
    algorithms = gather(sources)
    num_scores = sum(len(runs) for gathered in algorithms.values() for runs in gathered.scores.values())
    resamples = aggregates.affordable_resamples(num_scores)
    summaries = {name: summarize(name, gathered, scale, resamples) for name, gathered in algorithms.items()}
    for caution in cautions(algorithms, scale, resamples):
        warnings.warn(caution, stacklevel=2)
    return Report(summaries, sources if references is None else [*sources, os.fspath(references)], resamples, scale)


class Report(Mapping[str, Summary]):
    """What `report` returns: each algorithm's summary by its name, in any letter case.

    Args:
        summaries: The summary of each algorithm.
        sources: The files that the scores were read from, which the report refuses to write over.
        resamples: How many bootstrap resamples an interval rests on.
        references: The random and human scores that the summaries were normalised by.
    """

    def __init__(
        self,
        summaries: Mapping[str, Summary],
        sources: Iterable[str],
        resamples: int,
        references: References | None = None,
    ) -> None:
        self.references = references or published()
        self._summaries = dict(summaries)
        self._by_key = {name_key(name): summary for name, summary in summaries.items()}
        self._sources = {os.path.realpath(source) for source in sources}
        self._resamples = resamples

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

    def probability_of_improvement(self, algorithm: str, baseline: str) -> Estimate:
        """The chance that a run of one algorithm beats a run of another, in a game that is picked at random.

        Args:
            algorithm: The one that may improve.
            baseline: The one to beat. Only the games that both have count, and a tie counts half.

        Returns:
            A `value`, which is 0.5 if neither is better, and its 95% `interval`.
        """
        first, second = normalized_runs(self[algorithm]), normalized_runs(self[baseline])
        if not (pairs := [(runs, second[game]) for game, runs in first.items() if game in second]):
            raise ValueError(f"{algorithm!r} and {baseline!r} have no game in common: score both in the same games")
        return aggregates.probability_of_improvement(pairs, self._resamples)

    def save(self, path: files.Path) -> None:
        """Writes the per-game table, or draws the intervals and the performance profiles.

        Args:
            path: Ends in .md, .tex or .csv for the table, and in .png, .pdf or .svg for the figure.
        """
        path = pathlib.Path(path)
        suffix = path.suffix.lower()
        if os.path.realpath(path) in self._sources:
            raise ValueError(f"{path} holds scores that this report was made from: choose another output")
        if suffix == ".csv" and path.is_file() and not tables.is_report_table(path):
            raise ValueError(f"{path} is no report's table, and may hold scores: remove it, or choose another output")
        if suffix in plots.SUFFIXES:
            plots.draw(path, self, self.references, self._resamples)
        elif suffix in tables.FORMATS:
            with files.atomic_write(path, "w") as file:
                file.write(tables.FORMATS[suffix](self, self.references))
        else:
            endings = ", ".join([*tables.FORMATS, *plots.SUFFIXES])
            raise ValueError(f"the output's name must end in one of {endings}, got {str(path)!r}")
