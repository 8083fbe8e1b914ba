"""Scores an agent on whole games. The same command goes on with an evaluation that was stopped.

framestep evaluate --agent=random --games=pong,breakout --output=random.csv
"""

from __future__ import annotations

import ast
import shlex
import statistics
import sys
from typing import Any

from absl import flags as absl_flags

from .. import agents, flags
from ..agents.estimates import Estimate
from ..agents.references import published
from . import refuse_arguments

SHARED_FLAGS = ("environment_name", "seed", *flags.RECIPE_FLAGS)
FLAGS = absl_flags.FLAGS

# As flags spell them. The text "false" would count as true.
_WORDS = {"true": "True", "false": "False", "none": "None"}


def define_flags() -> None:
    string, strings, names = absl_flags.DEFINE_string, absl_flags.DEFINE_multi_string, absl_flags.DEFINE_list
    integer, boolean = absl_flags.DEFINE_integer, absl_flags.DEFINE_boolean
    declarations: list[tuple[Any, str, Any, str]] = [
        (string, "agent", "random", "random, a checkpoint, a run's folder, a folder of runs, or module:function."),
        (strings, "agent_argument", None, "NAME=VALUE for the agent's function. May be repeated."),
        (string, "algorithm", None, "The algorithm's name in the file. By default the agent and its settings."),
        (string, "run", None, "The training run's name in the file. By default a checkpoint's seed, or 1."),
        (integer, "step", None, "How far the agent has trained, for a report's curves."),
        (names, "games", None, "Such as pong,breakout, atari57, atari100k or module:function."),
        (names, "seeds", None, "Such as 1,2,3, in place of --seed."),
        (integer, "num_episodes", 10, "Whole games to play for each game and seed."),
        (string, "output", "evaluation.csv", "The CSV to write or resume."),
        (boolean, "overwrite", False, "Starts anew. With --step, other steps and games stay."),
        (string, "plot", None, "A .png, .pdf or .svg file for a plot of the scores."),
        (string, "record", None, "A folder for a recording of each game, which `framestep replay` verifies."),
        (boolean, "allow_other_recipe", False, "Lets a checkpoint play under another recipe than its own."),
        (integer, "num_workers", None, "Local processes. By default one for each core; 0 plays in this one."),
        (string, "ray_address", None, "Plays on the Ray cluster at HOST:PORT, or auto."),
        (boolean, "progress", None, "Shows a progress bar. By default, on a terminal."),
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
    # Read before the agent's module can replace the flags.
    output, plot, overwrite = FLAGS.output, FLAGS.plot, FLAGS.overwrite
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
            agent_arguments=_agent_arguments(FLAGS.agent_argument or []),
            algorithm=FLAGS.algorithm,
            run=FLAGS.run,
            step=FLAGS.step,
            record=FLAGS.record,
            plot=plot,
            overwrite=overwrite,
            **flags.given_overrides(),
        )
    except KeyboardInterrupt:
        command = "the command without --overwrite" if overwrite else "the same command"
        print(f"Stopped. Finished games are kept in {output}, and {command} goes on.", file=sys.stderr)
        return 130

    if isinstance(evaluation, dict):
        _print_runs(evaluation)
        print(f"\nScores: {output}\nFor the statistics over runs: framestep report {shlex.quote(output)}")
        return 0
    print(f"Agent: {evaluation.agent}\nRecipe: {evaluation.recipe}\n")
    _print_games(evaluation)
    if evaluation.median and evaluation.interquartile_mean:
        print(f"\nHuman-normalised, over {len(evaluation.normalized)} of {len(evaluation.scores)} games:")
        print(f"  median              {_describe(evaluation.median)}")
        print(f"  interquartile mean  {_describe(evaluation.interquartile_mean)}")
        print(f"Random and human scores: {published().name}.")
    print(f"\nScores: {output}")
    if plot:
        print(f"Plot: {plot}")
    return 0


def _agent_arguments(texts: list[str]) -> dict[str, Any]:
    """A value is a Python literal, such as 0.05, False or [1, 2], and otherwise text."""
    arguments: dict[str, Any] = {}
    for text in texts:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (equals and name.isidentifier()) or name in arguments:
            raise ValueError(f"--agent_argument takes NAME=VALUE, each name once, such as epsilon=0.05, got {text!r}")
        try:
            arguments[name] = ast.literal_eval(_WORDS.get(value.lower(), value))
        except (ValueError, SyntaxError):
            arguments[name] = value
    return arguments


def _print_runs(evaluations: dict[str, agents.Evaluation]) -> None:
    row = f"{{:{max(map(len, ['run', *evaluations])) + 2}}}{{:20}}{{:>9}}{{:>12}}{{:>12}}".format
    print(row("run", "game", "episodes", "mean", "normalised"))
    for place, evaluation in evaluations.items():
        for game, scores in evaluation.scores.items():
            normalized = f"{evaluation.normalized[game]:.1%}" if evaluation.normalized else "-"
            print(row(place, game, len(scores), f"{statistics.fmean(scores):.1f}", normalized))


def _print_games(evaluation: agents.Evaluation) -> None:
    row = f"{{:{max(20, *map(len, evaluation.scores))}}}{{:>9}}{{:>12}}{{:>12}}{{:>11}}{{:>11}}{{:>12}}".format
    print(row("game", "episodes", "mean", "std. error", "random", "human", "normalised"))
    for game, scores in evaluation.scores.items():
        error = f"{statistics.stdev(scores) / len(scores) ** 0.5:.1f}" if len(scores) > 1 else "-"
        known = game in evaluation.normalized
        comparison = [*published().games[game], f"{evaluation.normalized[game]:.1%}"] if known else ["-"] * 3
        print(row(game, len(scores), f"{statistics.fmean(scores):.1f}", error, *comparison))


def _describe(estimate: Estimate) -> str:
    if estimate.interval is None:
        return f"{estimate.value:.1%} (an interval needs at least 2 episodes of each game)"
    low, high = estimate.interval
    return f"{estimate.value:.1%} (95% bootstrap interval {low:.1%} to {high:.1%})"
