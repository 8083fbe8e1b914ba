"""Scores an agent on whole games. The same command goes on with an evaluation that was stopped.

framestep evaluate --agent=random --games=pong,breakout --output=random.csv
"""

from __future__ import annotations

import pathlib
import statistics
import sys
from typing import Any

from absl import flags as absl_flags

from .. import agents, flags
from ..agents.evaluation.score_summary import Estimate, references
from . import refuse_arguments

SHARED_FLAGS = ("environment_name", "seed", *flags.RECIPE_FLAGS)
FLAGS = absl_flags.FLAGS


def define_flags() -> None:
    string, names = absl_flags.DEFINE_string, absl_flags.DEFINE_list
    integer, boolean = absl_flags.DEFINE_integer, absl_flags.DEFINE_boolean
    declarations: list[tuple[Any, str, Any, str]] = [
        (string, "agent", "random", "random, a checkpoint or its run's folder, or module:function."),
        (names, "games", None, "Such as pong,breakout or atari57. A checkpoint brings its own game."),
        (names, "seeds", None, "Such as 1,2,3, in place of --seed."),
        (integer, "num_episodes", 10, "Whole games to play for each game and seed."),
        (string, "output", "evaluation.csv", "The CSV to write or resume. The plot goes beside it."),
        (boolean, "allow_other_recipe", False, "Lets a checkpoint play under another recipe than its own."),
        (integer, "num_workers", None, "Local processes. By default one for each core."),
        (string, "ray_address", None, "Plays on the Ray cluster at HOST:PORT, or auto."),
        (boolean, "progress", True, "Show a progress bar."),
    ]
    for define, *declaration in declarations:
        define(*declaration, allow_override=True)  # The agent's module may define flags of the same names.


def main(arguments: list[str]) -> int:
    refuse_arguments(arguments)
    for several, one in ("games", "environment_name"), ("seeds", "seed"):
        if FLAGS[several].present and FLAGS[one].present:
            raise ValueError(f"give --{several} or --{one}, not both")
    if not all(seed.isdecimal() for seed in FLAGS.seeds or ()):
        raise ValueError(f"--seeds must be whole numbers such as 1,2,3, got {','.join(FLAGS.seeds)!r}")
    output = pathlib.Path(FLAGS.output)  # Read before the agent's module can replace the flag.
    try:
        evaluation = agents.evaluate(
            FLAGS.agent,
            output,
            games=FLAGS.environment_name if FLAGS["environment_name"].present else FLAGS.games,
            seeds=[FLAGS.seed] if FLAGS.seeds is None else map(int, FLAGS.seeds),
            num_episodes=FLAGS.num_episodes,
            recipe=FLAGS.recipe if FLAGS["recipe"].present else None,
            allow_other_recipe=FLAGS.allow_other_recipe,
            num_workers=FLAGS.num_workers,
            ray_address=FLAGS.ray_address,
            progress=FLAGS.progress,
            **flags.given_overrides(),
        )
    except KeyboardInterrupt:
        print(f"Stopped. Finished games are kept in {output}, and the same command goes on.", file=sys.stderr)
        return 130

    print(f"Agent: {evaluation.agent}\nRecipe: {evaluation.recipe}\n")
    _print_games(evaluation)
    if evaluation.median and evaluation.interquartile_mean:
        print(f"\nHuman-normalised, over {len(evaluation.normalized)} of {len(evaluation.scores)} games:")
        print(f"  median              {_describe(evaluation.median)}")
        print(f"  interquartile mean  {_describe(evaluation.interquartile_mean)}")
        print("Random and human scores: DeepMind's DQN Zoo (1-30 no-ops, 108,000-frame cap).")
    print(f"\nScores: {output}\nPlot: {output.with_suffix('.png')}")
    return 0


def _print_games(evaluation: agents.Evaluation) -> None:
    row = "{:20}{:>9}{:>12}{:>12}{:>11}{:>11}{:>12}".format
    print(row("game", "episodes", "mean", "std. error", "random", "human", "normalised"))
    for game, scores in evaluation.scores.items():
        error = f"{statistics.stdev(scores) / len(scores) ** 0.5:.1f}" if len(scores) > 1 else "-"
        known = game in evaluation.normalized
        comparison = [*references()[game], f"{evaluation.normalized[game]:.1%}"] if known else ["-"] * 3
        print(row(game, len(scores), f"{statistics.fmean(scores):.1f}", error, *comparison))


def _describe(estimate: Estimate) -> str:
    if estimate.interval is None:
        return f"{estimate.value:.1%} (an interval needs at least 2 episodes of each game)"
    low, high = estimate.interval
    return f"{estimate.value:.1%} (95% bootstrap interval {low:.1%} to {high:.1%})"
