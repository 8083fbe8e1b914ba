"""Any recipe's observations in the one form that DQN's replay and network take: a stack of pictures in bytes."""

from __future__ import annotations

from typing import Any

import numpy as np
from dm_env import specs

from ... import processors
from ...processors.sequential import flatten


class StackedBytes:
    """Converts observations. `spec` describes the results, and `stack` is the FrameStack that they could come from.

    An observation counts as one picture where there is no stack, or where the replay could not rebuild it: after a
    stage that rearranges the stack, or that is random.
    """

    def __init__(self, processor: processors.Processor, observation_spec: Any) -> None:
        given = processors.output_spec(processor, observation_spec)
        if not isinstance(given, specs.BoundedArray) and getattr(given, "dtype", None) != np.uint8:
            raise ValueError(f"DQN needs uint8 pictures, or floats from ScaleToFloat or Rescale, got {given!r:.100}")
        self._bounds = (given.minimum, given.maximum) if given.dtype != np.uint8 else None
        stages = list(flatten(processor, open_subclasses=True))
        stacks = [stage for stage in stages if isinstance(stage, processors.FrameStack)]
        rebuildable = (
            len(stacks) == 1
            and not isinstance(stacks[0], processors.FrameStackAcrossLives)
            and given.shape[stacks[0].axis] == stacks[0].num_frames
            and not any(hasattr(stage, "reseed") for stage in stages[stages.index(stacks[0]) :])
            and (stacks[0].padding == "repeat_first" or not self._bounds or self._bounds[0] == 0)
        )
        self._whole = not rebuildable
        self.stack = stacks[0] if rebuildable else processors.FrameStack(1)
        self.spec = specs.Array(self(given.generate_value()).shape, np.uint8)

    def __call__(self, observation: np.ndarray) -> np.ndarray:
        if self._bounds:
            low, high = self._bounds
            observation = np.rint((observation - low) * (255 / (high - low))).astype(np.uint8)
        if not self._whole:
            return observation
        sides = sorted(np.argsort(observation.shape, kind="stable")[-2:].tolist())
        upright = np.moveaxis(observation, sides, (0, 1))
        return np.ascontiguousarray(upright).reshape(*upright.shape[:2], -1, 1)
