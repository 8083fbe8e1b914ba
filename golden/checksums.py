"""Runs the two inputs through a pipeline, and keeps a checksum of every layer at every timestep."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterable, Sequence

import dm_env

from ..processors._engine.kernels import definitions_only
from . import hashing, synthetic
from .configuration import Configuration
from .tracer import Traced, Tracer

# A layer is the raw frames, one stage or the output. This names the raw layer of each input.
SOURCES = {"synthetic": "input", "game": "emulator"}
MAX_GOLDEN_FRAMES = 200_000


@dataclasses.dataclass(frozen=True)
class Row:
    """One timestep of the pipeline, and the `frames` that went into it."""

    frames: int
    scalars: tuple[str, ...]
    # The source, each stage run alone, and last the output of the whole.
    checksums: tuple[int, ...]


Trace = list[Row]


def trace(configuration: Configuration, name: str, like: Trace | None = None) -> Trace:
    """What the definitions alone make of the input `name`.

    With a recorded trace as `like`, each row is fed as many frames as the recorded row was. A changed pipeline that
    gives its timesteps at other moments then still sees the same frames, so the change is not blamed on the input.
    """
    lengths = [row.frames for row in like] if like else None
    with definitions_only():
        tracer = Tracer(configuration.processor(), hashing.checksum)
        taken = (_take_synthetic if name == "synthetic" else _take_game)(configuration, tracer, lengths)
        ends = outputs(configuration, name, [count for count, _ in taken])
    return [Row(count, end.scalars, (*kept, *end.checksums)) for (count, kept), end in zip(taken, ends, strict=True)]


def outputs(configuration: Configuration, name: str, lengths: Sequence[int]) -> Trace:
    """The output layer alone, from the pipeline or the environment as a user would build and run it."""
    if name == "game":
        return [_row(count, [output]) for output, count in zip(configuration.timesteps(), lengths, strict=True)]
    pipeline = configuration.processor()
    pipeline.reset()
    results = map(pipeline, synthetic.timesteps(configuration.frame_spec))
    return [_row(count, itertools.islice(results, count)) for count in lengths]


def _take_synthetic(configuration: Configuration, tracer: Tracer, lengths: Sequence[int] | None) -> list[Traced]:
    frames = synthetic.timesteps(configuration.frame_spec)
    taken: list[Traced] = []
    while sum(count for count, _ in taken) < synthetic.NUM_FRAMES:
        taken.append(tracer.take(frames, lengths[len(taken)] if lengths else None))
    return taken


def _take_game(configuration: Configuration, tracer: Tracer, lengths: Sequence[int] | None) -> list[Traced]:
    taken, played = [], 0
    with configuration.frames() as environment:
        for traced in tracer.play(environment, configuration.seed, configuration.steps, lengths):
            taken.append(traced)
            played += traced.num_frames
            if played > MAX_GOLDEN_FRAMES:
                raise ValueError(
                    f"steps={configuration.steps} is past the limit of {MAX_GOLDEN_FRAMES:,} frames: use fewer"
                )
    return taken


def _row(frames: int, results: Iterable[dm_env.TimeStep | None]) -> Row:
    total, scalars = 0, ("-", "-", "-")
    for result in results:
        total = hashing.checksum(result, total)
        scalars = scalars if result is None else hashing.scalars(result)
    return Row(frames, scalars, (total,))
