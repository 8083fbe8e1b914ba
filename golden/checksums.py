"""Runs the two inputs through a pipeline, and keeps a checksum of every layer at every timestep."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterator, Sequence

import dm_env

from .. import environments
from .._tracing import hashing, synthetic
from .._tracing.configuration import Configuration
from .._tracing.tracer import Game, Stages
from ..processors.repeat import MAX_REPEATS

# A layer is the raw frames, one stage or the output. This names the raw layer of each input.
SOURCES = {"synthetic": "input", "game": "emulator"}
MAX_GOLDEN_FRAMES = 200_000


@dataclasses.dataclass(frozen=True)
class Row:
    """One timestep of the pipeline, and the `frames` that went into it."""

    frames: int
    scalars: tuple[str, ...]
    # The source, each stage run alone, and last the output of the pipeline as it is really used.
    checksums: tuple[int, ...]


Trace = list[Row]


def trace_inputs(configuration: Configuration, like: dict[str, Trace] | None = None) -> Iterator[tuple[str, Trace]]:
    """Yields the name and the trace of each input: the synthetic frames, then the game.

    `like` holds recorded traces. With it, each row is fed as many frames as the recorded row was. A changed pipeline
    that gives its timesteps at other moments then still sees the same frames, so the change is not blamed on the input.
    """
    lengths = {name: [row.frames for row in trace] for name, trace in (like or {}).items()}
    with configuration.recipe.environment(configuration.game, configuration.seed) as environment:
        height, width, _ = environment.observation_spec()[0].shape
        yield "synthetic", _trace_synthetic(configuration, height, width, lengths.get("synthetic"))
        yield "game", _trace_game(configuration, environment, lengths.get("game"))


def _trace_synthetic(configuration: Configuration, height: int, width: int, lengths: Sequence[int] | None) -> Trace:
    stages, frames = Stages(configuration.processor()), synthetic.timesteps(height, width)
    taken: list[tuple[int, list[int]]] = []
    while sum(count for count, _ in taken) < synthetic.NUM_FRAMES:
        taken.append(_take(stages, frames, lengths[len(taken)] if lengths else None))

    pipeline = configuration.processor()
    pipeline.reset()
    outputs = map(pipeline, synthetic.timesteps(height, width))
    return [_row(count, checksums, itertools.islice(outputs, count)) for count, checksums in taken]


def _trace_game(configuration: Configuration, environment: dm_env.Environment, lengths: Sequence[int] | None) -> Trace:
    stages, seed = Stages(configuration.processor()), configuration.seed
    game, taken, played = Game(environment, seed, stages), [], 0
    for timestep in range(configuration.steps + 1):
        taken.append(_take(stages, game.frames(timestep), lengths[timestep] if lengths else None))
        if lengths is None and stages.output is None:
            raise ValueError(
                f"the pipeline gave None for a FIRST, a LAST or {MAX_REPEATS:,} frames in a row: "
                "it must return a timestep for those"
            )
        played += taken[-1][0]
        if played > MAX_GOLDEN_FRAMES:
            raise ValueError(
                f"steps={configuration.steps} is past the limit of {MAX_GOLDEN_FRAMES:,} frames: use fewer"
            )

    # Play the game again as `make` does. The engine's faster path runs only when no stage's output is inspected.
    joined = environments.ProcessedEnvironment(environment, configuration.processor())
    joined.reseed(seed)
    num_actions = joined.action_spec().num_values
    outputs = (joined.step(synthetic.action(seed, timestep, num_actions)) for timestep in itertools.count())
    return [_row(count, checksums, itertools.islice(outputs, 1)) for count, checksums in taken]


def _take(stages: Stages, frames: Iterator[dm_env.TimeStep], length: int | None) -> tuple[int, list[int]]:
    """Feeds `length` frames, or else as many as the pipeline needs. Returns their number and each layer's checksum."""
    count, checksums = 0, [0] * (len(stages.descriptions) + 1)
    for frame in itertools.islice(frames, length or MAX_REPEATS):
        count += 1
        checksums = [hashing.checksum(*pair) for pair in zip(stages.layers(frame), checksums, strict=True)]
        if length is None and (stages.output is not None or not frame.mid()):
            break
    return count, checksums


def _row(frames: int, checksums: list[int], outputs: Iterator[dm_env.TimeStep | None]) -> Row:
    total, scalars = 0, ("-", "-", "-")
    for output in outputs:
        total = hashing.checksum(output, total)
        scalars = scalars if output is None else hashing.scalars(output)
    return Row(frames, scalars, (*checksums, total))
