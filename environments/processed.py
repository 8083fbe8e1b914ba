"""A processor on the environment's side."""

from __future__ import annotations

from typing import Any

import dm_env

from .. import processors
from ..processors.joining import run_calls
from ..processors.stage import LAST, Fields
from .base import Ending, ending_of
from .wrappers.base import EpisodeWrapper

_new_tuple = tuple.__new__


class ProcessedEnvironment(EpisodeWrapper):
    """Runs `processor` on the timesteps of `environment`, and repeats the action while it gives None."""

    def __init__(self, environment: dm_env.Environment, processor: processors.Processor) -> None:
        super().__init__(environment)
        self._ahead: Fields | None = None
        self._pipeline = processors.Sequential(processor)
        self._observation_spec = processors.output_spec(processor, environment.observation_spec())

    @property
    def processor(self) -> processors.Processor:
        return self._pipeline[0]

    def _start(self) -> dm_env.TimeStep:
        first = self._inner.reset()
        self._pipeline.reset()
        processed = self._pipeline(first)
        if processed is None:
            raise RuntimeError("the processor gave None for a FIRST timestep: it must hand FIRST on")
        return processed

    def _play(self, action: Any) -> Fields:
        """The next frames, as many as the pipeline can take at once."""
        repeat = self._pipeline._repeat
        if repeat is None:
            return self._hold_inner(action, 1, (0, 1))[0]
        if repeat._count:
            return self._hold_inner(action, repeat.num_repeats - repeat._count, (0, repeat.num_kept_frames))[0]
        return self._hold_inner(action, repeat.num_repeats, repeat._wanted)[0]

    def _play_ahead(self, action: Any) -> None:
        """Does the emulator's share of `step(action)`, which must be the next call."""
        if self._running:
            self._ahead = self._play(action)

    def step(self, action: Any) -> dm_env.TimeStep:
        if not self._running:
            return self.reset()
        while True:
            raw, self._ahead = self._ahead or self._play(action), None
            fields = run_calls(self._pipeline._calls, raw)  # `raw` may be a run of screens, which is no TimeStep.
            if fields is not None:
                self._latest = timestep = _new_tuple(dm_env.TimeStep, fields)
                if fields[0] == LAST:
                    self._note_ending(raw, timestep)
                return timestep
            if raw[0] == LAST:
                self._running = False
                raise RuntimeError("the processor gave None for a LAST timestep: it must hand LAST on")

    def _note_ending(self, raw: Fields, timestep: dm_env.TimeStep) -> None:
        self._running = False
        if raw[0] == LAST:
            self.ending = ending_of(self.environment, raw)
        else:  # The processor ended the episode itself.
            self.ending = Ending.CAP if timestep.discount > 0 else Ending.GAME_OVER

    def observation_spec(self) -> Any:
        return self._observation_spec

    def _describe(self) -> str:
        return "ProcessedEnvironment"

    def _own_state(self) -> dict[str, Any]:
        return {"pipeline": self._pipeline.get_state()}

    def _set_own_state(self, state: dict[str, Any]) -> None:
        self._pipeline.set_state(state["pipeline"])
