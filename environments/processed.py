"""A processor on the environment's side."""

from __future__ import annotations

import types
from typing import Any

import dm_env
import numpy as np

from .. import processors
from .._internal import states
from ..processors import inputs
from ._engine.stepping import Engine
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
        self._played = types.SimpleNamespace(observations=())  # Of the step's last two frames, for `render`.
        self.engine = self._new_engine()
        self._in_step = False  # Stays set after Ctrl-C, when some parts have seen a frame that others have not.

    def _new_engine(self) -> Engine:
        return Engine(ProcessedEnvironment, self.inner, self._pipeline, self._played)

    @property
    def processor(self) -> processors.Processor:
        """The processor that this environment runs."""
        return self._pipeline[0]

    def reset(self) -> dm_env.TimeStep:
        self._in_step, self.running = True, False
        self._played.observations = ()
        frame = self.inner.reset()
        self._pipeline.reset()
        if (first := self._pipeline(frame)) is None:
            raise RuntimeError("the processor gave None for a FIRST timestep: it must return a timestep for it")
        self._begin(first)
        self._in_step = False
        return first

    def step(self, action: Any) -> dm_env.TimeStep:
        if not self.running:
            return self.reset()
        if self.engine.environment is not self.inner:
            self.engine = self._new_engine()
        self._in_step = True
        observations: list[Any] = []
        self._played.observations = observations
        try:
            while (timestep := self.engine.play_repeat(action)) is None:
                del observations[:-1]  # Before the next frame is drawn, which can then take its memory.
                frame = self.inner.step(action)
                observations.append(frame.observation)
                timestep = self._pipeline(frame)
                if frame.step_type == LAST and (timestep is None or timestep.last()):
                    self.running, self.ending = False, ending_of(self.environment, frame)
                    if timestep is None:
                        raise RuntimeError(
                            "the processor gave None for a LAST timestep: it must return a timestep for it"
                        )
                if timestep is not None:
                    break
        except Exception:  # Such as a refused action, after which the environment goes on.
            self._in_step = False
            raise
        self.latest = timestep
        if timestep.step_type == LAST and self.running:  # The processor ended the episode itself.
            self.running, self.ending = False, Ending.CAP if timestep.discount > 0 else Ending.GAME_OVER
        self._in_step = False
        return timestep

    def render(self) -> np.ndarray:
        """The screen in RGB. After an Atari game's MID step it pools the last two frames, as sprites flicker."""
        screen = self.environment.render()
        observations = list(self._played.observations)
        if self.ale is None or not self.running or len(observations) < 2:
            return screen
        before = observations[-2][0] if isinstance(observations[-2], tuple) else observations[-2]
        alike = isinstance(screen, np.ndarray) and inputs.form(screen) == inputs.form(np.asarray(before))
        return np.maximum(screen, before) if alike else screen

    def _seed(self, seed: int) -> None:
        processors.reseed(self.processor, seed)

    def observation_spec(self) -> Any:
        return self._observation_spec

    def _describe(self) -> str:
        return "ProcessedEnvironment"

    def _save(self) -> dict[str, Any]:
        if self._in_step:
            raise RuntimeError(
                "the environment cannot be saved here, since a step was interrupted, or a reset, as by Ctrl-C: "
                "let a signal handler only set a flag, and save between steps"
            )
        return super()._save() | {"pipeline": self._pipeline.get_state()}

    def _restore(self, state: Any) -> dm_env.TimeStep | None:
        state = states.current(self._describe(), state)
        with self._pipeline.saver.restoring(state.get("pipeline")):
            timestep = super()._restore(state)
        self._in_step = False
        self._played.observations = ()
        return timestep


class AtariEnvironmentWrapper(ProcessedEnvironment):
    """An environment that gives what an agent would see through `processors.atari()`.

    Args:
        environment: A dm_env environment that gives every frame as (rgb, lives), such as `GymAtari`.
        *arguments: The arguments of `processors.atari`.
        **settings: The same, by name.
    """

    def __init__(self, environment: dm_env.Environment, *arguments: Any, **settings: Any) -> None:
        super().__init__(environment, processors.atari(*arguments, **settings))
