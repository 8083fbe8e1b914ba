"""Runs the two inputs through a pipeline, and keeps a checksum of every layer at every timestep."""

from __future__ import annotations

import copy
import dataclasses
import hashlib
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import dm_env

from .. import processors, recipes
from ..processors import synthetic
from ..processors._engine.kernels import definitions_only
from .configuration import Configuration, without_episodes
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
        tracer = Tracer(configuration.processor(), synthetic.checksum)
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
        total = synthetic.checksum(result, total)
        scalars = scalars if result is None else synthetic.scalars(result)
    return Row(frames, scalars, (total,))


@definitions_only()
def fingerprint(processor: processors.Processor | recipes.Recipe) -> str:
    """A SHA-256 of everything that a copy of the processor makes of the synthetic frames, the same on every machine.

    A recipe stands for its processor. The frames then have the form that its wrappers give to Pong's.
    """
    spec: Any = synthetic.ATARI_SPEC
    if isinstance(processor, recipes.Recipe):
        if (bare := without_episodes(processor)).wrappers:
            with bare.environment("pong") as frames:
                spec = frames.observation_spec()
        processor = processor.processor()
    pipeline = copy.deepcopy(processors.Sequential(processor))
    pipeline.reset()
    processors.reseed(pipeline, 0)
    total = hashlib.sha256()
    for timestep in synthetic.timesteps(spec):
        output = pipeline(timestep)
        if output is None:
            total.update(b"-\n")
        else:
            observation = hashlib.sha256(b"".join(synthetic.chunks(output.observation))).hexdigest()
            total.update(f"{' '.join(synthetic.scalars(output))} {observation}\n".encode())
    return total.hexdigest()
