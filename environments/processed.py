"""A processor on the environment's side."""

from __future__ import annotations

from typing import Any

import dm_env

from .. import processors
from ..processors.stage import LAST
from .base import Ending, EpisodeWrapper, ending_of


class ProcessedEnvironment(EpisodeWrapper):
    """Runs `processor` on the timesteps of `environment`, and repeats the action while it gives None."""

    def __init__(self, environment: dm_env.Environment, processor: processors.Processor) -> None:
        super().__init__(environment)
        self.processor = processor
        self._pipeline = processors.Sequential(processor)
        self._observation_spec = processors.output_spec(processor, environment.observation_spec())

    def _start(self) -> dm_env.TimeStep:
        first = self.environment.reset()
        self._pipeline.reset()
        processed = self._pipeline(first)
        if processed is None:
            raise RuntimeError("the processor gave None for a FIRST timestep: it must hand FIRST on")
        return processed

    def step(self, action: Any) -> dm_env.TimeStep:
        if not self._running:
            return self.reset()
        pipeline = self._pipeline
        while True:
            frames = self._hold_inner(action, pipeline._frames_wanted())
            timestep = pipeline._feed(frames)
            if timestep is not None:
                break
            if frames[-1][0] == LAST:
                self._running = False
                raise RuntimeError("the processor gave None for a LAST timestep: it must hand LAST on")
        self._latest = timestep
        if timestep[0] == LAST:
            self._running = False
            if frames[-1][0] == LAST:
                self.ending = ending_of(self.environment, frames[-1])
            else:  # The processor ended the episode itself.
                self.ending = Ending.CAP if timestep.discount > 0 else Ending.GAME_OVER
        return timestep

    def observation_spec(self) -> Any:
        return self._observation_spec

    def _describe(self) -> str:
        return "ProcessedEnvironment"

    def _own_state(self) -> dict[str, Any]:
        return {"pipeline": self._pipeline.get_state()}

    def _set_own_state(self, state: dict[str, Any]) -> None:
        self._pipeline.set_state(state["pipeline"])
