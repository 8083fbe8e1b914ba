"""A pipeline taken apart, so that the output of every stage can be seen."""

from __future__ import annotations

from collections.abc import Iterator

import dm_env

from .. import processors
from ..processors.sequential import flatten
from ..processors.stage import describe
from . import synthetic


class StageError(ValueError):
    """The stage `name` raised, on the way to the pipeline's `timestep`."""

    def __init__(self, number: int, name: str, timestep: int, cause: Exception) -> None:
        super().__init__(f"stage {number}, {name}, raised {type(cause).__name__} at timestep {timestep}: {cause}")
        self.name, self.timestep = name, timestep


class Stages:
    """Runs the stages of `processor` one by one, so that the engine fuses none of them."""

    def __init__(self, processor: processors.Processor) -> None:
        processors.reset(processor)
        stages = list(flatten(processor))
        self.descriptions = list(map(describe, stages))
        self._alone = [processors.Sequential(stage) for stage in stages]
        self.output: dm_env.TimeStep | None = None
        self._num_outputs = 0

    def layers(self, timestep: dm_env.TimeStep) -> Iterator[dm_env.TimeStep | None]:
        """`timestep`, then what each stage gives. Read each before asking for the next, which may overwrite it."""
        self.output = timestep
        yield timestep
        for index, stage in enumerate(self._alone):
            try:
                self.output = None if self.output is None else stage(self.output)
            except Exception as error:
                raise StageError(index + 1, name_of(self.descriptions[index]), self._num_outputs, error) from error
            yield self.output
        self._num_outputs += self.output is not None


class Game:
    """A game frame by frame, under the fixed random actions of `seed`."""

    def __init__(self, environment: dm_env.Environment, seed: int, stages: Stages) -> None:
        self._environment, self._seed, self._stages = environment, seed, stages
        self._num_actions = environment.action_spec().num_values

    def frames(self, timestep: int) -> Iterator[dm_env.TimeStep]:
        """Plays the action that leads to the pipeline's `timestep`, and yields frames until the caller stops."""
        before = self._stages.output
        if timestep == 0 or (before is not None and before.last()):  # A stage may have ended the episode.
            yield self._environment.reset()
        action = synthetic.action(self._seed, timestep, self._num_actions)
        while True:
            yield self._environment.step(action)


def name_of(description: str) -> str:
    return description.partition("(")[0]
