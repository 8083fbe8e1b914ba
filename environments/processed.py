"""A processor on the environment's side."""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

import dm_env
import numpy as np

from .. import processors
from .._internal import states
from ..processors import inputs
from ..processors.sequential import restoring
from .base import Ending, ending_of
from .wrappers.base import EpisodeWrapper

LAST = dm_env.StepType.LAST


class ProcessedEnvironment(EpisodeWrapper):
    """Runs a processor on an environment's timesteps, and repeats the action while the processor gives None.

    Args:
        environment: A dm_env environment that gives every frame.
        processor: The pipeline, such as `processors.atari()`.
    """

    def __init__(self, environment: dm_env.Environment, processor: processors.Processor) -> None:
        super().__init__(environment)
        self._pipeline = processors.Sequential(processor)
        processors.reseed(processor, getattr(environment, "given_seed", None))
        self._observation_spec = processors.output_spec(processor, environment.observation_spec())
        # The step's latest frames, for `render`. Each item has one or more observations.
        self._played: collections.deque[Iterable[Any]] = collections.deque(maxlen=2)
        self._in_step = False  # Stays set after Ctrl-C, when some parts have seen a frame that others have not.

    @property
    def processor(self) -> processors.Processor:
        """The processor that this environment runs."""
        return self._pipeline[0]

    def reset(self) -> dm_env.TimeStep:
        self.running = False
        self._played.clear()
        frame = self.inner.reset()
        self._pipeline.reset()
        if (first := self._pipeline(frame)) is None:
            raise RuntimeError("the processor gave None for a FIRST timestep: it must return a timestep for it")
        self._in_step = False
        return self._begin(first)

    def step(self, action: Any) -> dm_env.TimeStep:
        if not self.running:
            return self.reset()
        self._in_step = True
        self._played.clear()
        try:
            while (timestep := self._play_frame(action)) is None:
                pass
        except Exception:  # Such as a refused action, after which the environment goes on.
            self._in_step = False
            raise
        self.latest = timestep
        if timestep.step_type == LAST and self.running:  # The processor ended the episode itself.
            self.running, self.ending = False, Ending.CAP if timestep.discount > 0 else Ending.GAME_OVER
        self._in_step = False
        return timestep

    def _play_frame(self, action: Any) -> dm_env.TimeStep | None:
        frame = self.inner.step(action)
        self._played.append((frame.observation,))
        timestep = self._pipeline(frame)
        if frame.step_type == LAST and (timestep is None or timestep.last()):
            self.running, self.ending = False, ending_of(self.environment, frame)
            if timestep is None:
                raise RuntimeError("the processor gave None for a LAST timestep: it must return a timestep for it")
        return timestep

    def render(self) -> np.ndarray:
        """Shows the game. After a MID step of an Atari game it pools the last two frames, since many sprites flicker.

        Returns:
            The screen in RGB.
        """
        screen = self.environment.render()
        observations = [observation for run in self._played for observation in run]
        if self.ale is None or not self.running or len(observations) < 2:
            return screen
        before = observations[-2][0] if isinstance(observations[-2], tuple) else observations[-2]
        alike = isinstance(screen, np.ndarray) and inputs.form(screen) == inputs.form(np.asarray(before))
        return np.maximum(screen, before) if alike else screen

    def reseed(self, seed: int) -> None:
        super().reseed(seed)
        processors.reseed(self.processor, seed)

    def observation_spec(self) -> Any:
        return self._observation_spec

    def _describe(self) -> str:
        return "ProcessedEnvironment"

    def _own_state(self) -> dict[str, Any]:
        if self._in_step:
            raise RuntimeError(
                "the environment cannot be saved here, since a step was interrupted, as by Ctrl-C: "
                "let a signal handler only set a flag, and save between steps"
            )
        return {"pipeline": states.Plain(self._pipeline.get_state())}

    @contextlib.contextmanager
    def _restoring_own_state(self, state: dict[str, Any]) -> Iterator[None]:
        with restoring(self._pipeline, state["pipeline"]):
            yield
        self._in_step = False
        self._played.clear()
