"""A pipeline taken apart, so that what every stage gives can be seen.

Build and run it inside `definitions_only()`, so that each stage runs as it is written.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import dm_env

from .. import processors
from ..processors import synthetic
from ..processors.repeat import MAX_REPEATS
from ..processors.sequential import flatten
from ..processors.stage import copied, describe

# Adds one output of a layer to what has been kept of its earlier ones, which is None at first.
Keep = Callable[[dm_env.TimeStep | None, Any], Any]


class StageError(ValueError):
    """The stage `name` raised, on the way to the pipeline's `timestep`."""

    def __init__(self, number: int, name: str, timestep: int, cause: Exception) -> None:
        super().__init__(f"stage {number}, {name}, raised {type(cause).__name__} at timestep {timestep}: {cause}")
        self.name, self.timestep = name, timestep


class Layer(NamedTuple):
    """One stage, and the entry of a dict observation that it works on. Keys come outermost first."""

    stage: processors.Processor
    keys: tuple[str, ...] = ()

    def description(self) -> str:
        return describe(self.stage) + "".join(f" on {key!r}" for key in reversed(self.keys))

    def processor(self) -> processors.Sequential:
        stage = self.stage
        for key in reversed(self.keys):
            stage = processors.OnKey(key, stage)
        return processors.Sequential(stage)


def layers_of(processor: processors.Processor, keys: tuple[str, ...] = ()) -> Iterator[Layer]:
    for stage in flatten(processor):
        if type(stage) is processors.OnKey:
            yield from layers_of(processors.Sequential(*stage.stages), (*keys, stage.key))
        else:
            yield Layer(stage, keys)


def parts_of(description: str) -> tuple[str, str, str]:
    """A layer's name, its settings, and the words that tell its entry."""
    stage, on, keys = description.partition(" on '")
    name, _, settings = stage.partition("(")
    return name, settings.removesuffix(")"), on + keys


def name_of(description: str) -> str:
    return parts_of(description)[0]


class Traced(NamedTuple):
    """The way to one timestep: how many frames it took, and what was kept of those and of each stage's outputs."""

    num_frames: int
    kept: list[Any]


class Tracer:
    """Runs copies of a processor's stages one by one. `keep` gets each output before a later stage can change it."""

    def __init__(self, processor: processors.Processor, keep: Keep) -> None:
        processor = copied(processor)
        processors.reset(processor)
        layers = list(layers_of(processor))
        self._names = [processors.stage_name(layer.stage) for layer in layers]
        self._stages, self._keep = [layer.processor() for layer in layers], keep
        self._output: dm_env.TimeStep | None = None
        self._num_outputs = 0
        self._latest_stage = 0

    def take(self, frames: Iterator[dm_env.TimeStep], length: int | None = None) -> Traced:
        """Feeds `length` frames, or else as many as the pipeline needs for its next timestep."""
        count, kept = 0, [None] * (len(self._stages) + 1)
        for frame in itertools.islice(frames, length or MAX_REPEATS):
            count += 1
            kept = [self._keep(output, before) for output, before in zip(self._outputs(frame), kept, strict=True)]
            if length is None and (self._output is not None or not frame.mid()):
                break
        return Traced(count, kept)

    def play(
        self, environment: dm_env.Environment, seed: int, steps: int, lengths: Sequence[int] | None = None
    ) -> Iterator[Traced]:
        """Plays the fixed random actions of `seed`. `lengths` are the frames to take for each timestep."""
        for number in range(steps + 1):
            action = synthetic.action_in(environment.action_spec(), seed, number)
            starts = number == 0 or (self._output is not None and self._output.last())  # A stage may end an episode.
            traced = self.take(_frames(environment, action, starts), lengths[number] if lengths else None)
            if lengths is None and self._output is None:
                raise ValueError(
                    f"{self._names[self._latest_stage]} gave None in place of timestep {number}: it must return a "
                    f"timestep for a FIRST, for a LAST, and at least once in {MAX_REPEATS:,} frames"
                )
            yield traced

    def _outputs(self, frame: dm_env.TimeStep) -> Iterator[dm_env.TimeStep | None]:
        self._output = frame
        yield frame
        for index, stage in enumerate(self._stages):
            if self._output is not None:
                self._latest_stage = index
                try:
                    self._output = stage(self._output)
                except Exception as error:
                    raise StageError(index + 1, self._names[index], self._num_outputs, error) from error
            yield self._output
        self._num_outputs += self._output is not None


def _frames(environment: dm_env.Environment, action: Any, starts: bool) -> Iterator[dm_env.TimeStep]:
    if starts:
        yield environment.reset()
    while True:
        yield environment.step(action)
