"""Any recipe's observations in the one form that DQN's replay and network take: a stack of pictures in bytes."""

from __future__ import annotations

import copy
from typing import Any

import dm_env
import numpy as np
from dm_env import specs

from ... import processors
from ...processors.specs import map_structure
from ...processors.stage import is_built_in, walk
from ..replay import Replay

_MAX_CHANNELS = 4


class StackedBytes:
    """Converts observations. `spec` describes the results, and `stack` is the FrameStack that they could come from.

    An observation counts as one picture where there is no stack, or where the replay could not rebuild it: after a
    stage that rearranges the stack, mixes its pictures or is random. So does a stack that outlasts a life, which is how
    stored runs hold it.
    """

    def __init__(self, processor: processors.Processor, observation_spec: Any) -> None:
        given = processors.output_spec(processor, observation_spec)
        if not isinstance(given, specs.Array):
            raise ValueError(
                f"DQN takes one array of pictures, and the pipeline gives {given!r:.200}: "
                "end it with processors.Select(key) for the entry to learn from, or bring an agent of your own"
            )
        if not isinstance(given, specs.BoundedArray) and given.dtype != np.uint8:
            raise ValueError(f"DQN needs uint8 pictures, or floats from ScaleToFloat or Rescale, got {given!r:.100}")
        self._bounds = (given.minimum, given.maximum) if given.dtype != np.uint8 else None
        stages = list(walk(processor))
        stacks = [stage for stage in stages if isinstance(stage, processors.FrameStack)]
        rebuildable = (
            len(stacks) == 1
            and not isinstance(stacks[0], processors.FrameStackAcrossLives)
            and given.shape[stacks[0].axis] == stacks[0].num_frames
            and not any(hasattr(stage, "reseed") for stage in stages[stages.index(stacks[0]) :])
            and (stacks[0].padding == "repeat_first" or not self._bounds or self._bounds[0] == 0)
        )
        self._whole, self.stack = not rebuildable, stacks[0] if rebuildable else processors.FrameStack(1)
        may_be_changed = rebuildable and not (stages[-1] is stacks[0] and is_built_in(stacks[0]))
        if may_be_changed and not self._rebuilds(processor, observation_spec):
            self._whole, self.stack = True, processors.FrameStack(1)
        self.spec = specs.Array(self(given.generate_value()).shape, np.uint8)

    def __call__(self, observation: np.ndarray) -> np.ndarray:
        if self._bounds:
            low, high = self._bounds
            observation = np.rint((observation - low) * (255 / (high - low))).astype(np.uint8)
        if not self._whole:
            first = 1 if self.stack.axis == 0 else 0  # Of a picture's axes.
            has_channels_first = observation.ndim == 4 and observation.shape[first] <= _MAX_CHANNELS
            return np.moveaxis(observation, first, first + 2) if has_channels_first else observation
        sides = sorted(np.argsort(observation.shape, kind="stable")[-2:].tolist())
        upright = np.moveaxis(observation, sides, (0, 1))
        return np.ascontiguousarray(upright).reshape(*upright.shape[:2], -1, 1)

    def _rebuilds(self, processor: processors.Processor, observation_spec: Any) -> bool:
        """Whether each observation shows the pictures of the one before, moved on by one. It tries noise."""
        trial, rng, replay = copy.deepcopy(processor), np.random.default_rng(0), None

        def noise(spec: specs.Array) -> np.ndarray:
            return (
                rng.integers(256, size=spec.shape, dtype=np.uint8) if spec.dtype == np.uint8 else spec.generate_value()
            )

        processors.reseed(trial, 0)
        while replay is None or len(replay) <= self.stack.num_frames:
            frame = map_structure(noise, observation_spec)
            if timestep := trial(dm_env.restart(frame) if replay is None else dm_env.transition(0.0, frame)):
                stack = self(timestep.observation)
                if replay is None:
                    replay = Replay(self.stack.num_frames + 1, specs.Array(stack.shape, np.uint8), self.stack)
                try:
                    replay.add(timestep._replace(observation=stack), 0)
                except ValueError:
                    return False
        return True
