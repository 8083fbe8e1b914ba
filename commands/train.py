"""Trains DQN on an Atari game. The same command goes on with a run that was stopped.

framestep train --environment_name=breakout --output_dir=runs/breakout
"""

from __future__ import annotations

import dataclasses
import pathlib
import statistics
import sys
from typing import Any

from absl import flags as absl_flags

from .. import flags
from ..agents.dqn import checkpoints, training
from ..agents.dqn import settings as dqn_settings
from . import refuse_arguments

SHARED_FLAGS = ("environment_name", "seed", *flags.RECIPE_FLAGS)
FLAGS = absl_flags.FLAGS

_SETTINGS = dataclasses.fields(dqn_settings.DQNSettings)
_DEFINERS: dict[type, Any] = {
    bool: absl_flags.DEFINE_boolean,
    int: absl_flags.DEFINE_integer,
    float: absl_flags.DEFINE_float,
    str: absl_flags.DEFINE_string,
}
_GAMES_IN_SUMMARY = 30


def define_flags() -> None:
    FLAGS["environment_name"].help = "The Atari game, such as pong, MsPacman or ALE/Pong-v5."
    absl_flags.DEFINE_string("output_dir", None, "The run's folder, for scores, curve and checkpoints.")
    absl_flags.DEFINE_string("preset", "small", "The settings to start from: small, for a CPU, or nature.")
    absl_flags.DEFINE_string("device", None, "cpu, cuda or cuda:N. By default a GPU, when there is one.")
    absl_flags.DEFINE_string(
        "record", None, "A folder for a recording of each game, which `framestep replay` verifies."
    )
    absl_flags.DEFINE_boolean("progress", True, "Show a progress bar.")
    for field in _SETTINGS:
        values = ", ".join(f"{name}: {getattr(s, field.name)}" for name, s in dqn_settings.PRESETS.items())
        _DEFINERS[type(field.default)](field.name, None, f"{field.metadata['help']} ({values})")


def main(arguments: list[str]) -> int:
    refuse_arguments(arguments)
    if not FLAGS.output_dir:
        raise ValueError("train needs a folder for its results: add --output_dir=DIR")
    changes = {field.name: FLAGS[field.name].value for field in _SETTINGS if FLAGS[field.name].present}
    settings = dqn_settings.DQNSettings.preset(FLAGS.preset, **changes)
    try:
        games = training.train(
            FLAGS.environment_name,
            FLAGS.output_dir,
            recipe=FLAGS.recipe,
            settings=settings,
            seed=FLAGS.seed,
            device=FLAGS.device,
            progress=FLAGS.progress,
            record=FLAGS.record,
            **flags.given_overrides(),
        )
    except KeyboardInterrupt:
        print("Stopped. The same command goes on from the last checkpoint.", file=sys.stderr)
        return 130

    print(f"Trained for {settings.steps:,} steps. Whole games: {len(games):,}.")
    if settings.steps < settings.warmup_steps:
        print(f"The network has not learnt yet: updates begin at --warmup_steps={settings.warmup_steps}.")
    if recent := [game.score for game in games[-_GAMES_IN_SUMMARY:]]:
        print(f"Mean score of the last {len(recent)}, with exploration: {statistics.fmean(recent):.1f}")
    print(f"Checkpoint: {pathlib.Path(FLAGS.output_dir, checkpoints.FILE_NAME)}")
    return 0
