"""Compares algorithms over games and training runs.

framestep report scores.csv more_scores.csv --output=table.tex --output=figure.pdf
framestep report runs/ --window=10000 --curves=curves.pdf

Give files of `framestep evaluate`, folders of `framestep train`, or CSV files with the columns algorithm, run, game
and score. A column `step` makes learning curves.
"""

from __future__ import annotations

import itertools

from absl import flags as absl_flags

from .. import agents
from .._internal import checks
from ..agents.estimates import AGGREGATES, describe

SHARED_FLAGS = ()
FLAGS = absl_flags.FLAGS

_MAX_ALGORITHMS_IN_ALL_PAIRS = 4


def define_flags() -> None:
    absl_flags.DEFINE_multi_string(
        "output", None, "A table to write (.md, .tex, .csv) or a figure to draw (.png, .pdf, .svg). May be repeated."
    )
    absl_flags.DEFINE_string("curves", None, "A figure of the learning curves to draw (.png, .pdf, .svg).")
    absl_flags.DEFINE_integer("step", None, "Compare at the last point at or before this step. By default the last.")
    absl_flags.DEFINE_integer("window", None, "Average each run's scores over windows of this many steps.")
    absl_flags.DEFINE_string(
        "references", None, "A CSV with the columns game, random and human. By default the scores of DQN Zoo."
    )
    absl_flags.DEFINE_string(
        "baseline", None, "The algorithm that the others are compared with. By default up to four are all compared."
    )


def main(arguments: list[str]) -> int:
    if not arguments:
        raise ValueError("report needs at least one file of scores: framestep report scores.csv")
    report = agents.report(arguments, references=FLAGS.references, step=FLAGS.step, window=FLAGS.window)
    pairs = _pairs(report, FLAGS.baseline)
    if FLAGS.curves:
        report.save_curves(FLAGS.curves)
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
    print("", *report.notes, sep="\n")
    for path in filter(None, [FLAGS.curves, *(FLAGS.output or ())]):
        print(f"Wrote {path}")
    return 0


def _pairs(report: agents.Report, baseline: str | None) -> list[tuple[str, str]]:
    if baseline is not None:
        chosen = report[baseline if baseline in report else checks.choice("baseline", baseline, report)]
        return [(name, baseline) for name in report if report[name] is not chosen]
    if len(report) > _MAX_ALGORITHMS_IN_ALL_PAIRS:
        return []
    return [(later, earlier) for earlier, later in itertools.combinations(report, 2)]
