"""Compares algorithms over games and training runs.

framestep report scores.csv more_scores.csv --output=table.tex --output=figure.pdf

Each file comes from `framestep evaluate`, or is a CSV with the columns algorithm, run, game and score.
"""

from __future__ import annotations

import itertools

from absl import flags as absl_flags

from .. import agents
from .._internal import checks
from ..agents.reports.summaries import AGGREGATES, describe
from .warning_lines import warnings_as_lines

SHARED_FLAGS = ()
FLAGS = absl_flags.FLAGS

_MAX_ALGORITHMS_IN_ALL_PAIRS = 4


def define_flags() -> None:
    absl_flags.DEFINE_multi_string(
        "output", None, "A table to write (.md, .tex, .csv) or a figure to draw (.png, .pdf, .svg). May be repeated."
    )
    absl_flags.DEFINE_string(
        "references", None, "A CSV with the columns game, random and human. By default the scores of DQN Zoo."
    )
    absl_flags.DEFINE_string(
        "baseline", None, "The algorithm that the others are compared with. By default up to four are all compared."
    )


@warnings_as_lines()
def main(arguments: list[str]) -> int:
    if not arguments:
        raise ValueError("report needs at least one file of scores: framestep report scores.csv")
    report = agents.report(arguments, references=FLAGS.references)
    pairs = _pairs(report, FLAGS.baseline)
    for path in FLAGS.output or ():
        report.save(path)

    print("Human-normalised scores (0 is random, 1 is human), with 95% bootstrap intervals over runs.")
    for name, summary in report.items():
        counts = sorted({len(summary.scores[game]) for game in summary.games})
        runs = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else counts[0]
        print(f"\n{name} (games: {len(summary.games)}, runs of each: {runs})")
        for field, title in AGGREGATES.items():
            print(f"  {title.lower():20}{describe(getattr(summary, field))}")
    if pairs:
        print("\nProbability of improvement:")
        for first, second in pairs:
            print(f"  {first} over {second}: {describe(report.probability_of_improvement(first, second))}")
    elif len(report) > _MAX_ALGORITHMS_IN_ALL_PAIRS and FLAGS.baseline is None:
        print("\nFor probabilities of improvement, name one algorithm as --baseline.")
    print(f"\nRandom and human scores: {report.references.name}.")
    for path in FLAGS.output or ():
        print(f"Wrote {path}")
    return 0


def _pairs(report: agents.Report, baseline: str | None) -> list[tuple[str, str]]:
    if baseline is not None:
        chosen = report[baseline if baseline in report else checks.choice("baseline", baseline, report)]
        pairs = [(name, baseline) for name in report if report[name] is not chosen]
    elif len(report) <= _MAX_ALGORITHMS_IN_ALL_PAIRS:
        pairs = [(later, earlier) for earlier, later in itertools.combinations(report, 2)]
    else:
        pairs = []
    return [(first, second) for first, second in pairs if set(report[first].games) & set(report[second].games)]
