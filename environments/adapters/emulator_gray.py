"""ALE's own gray for the frames of a Gymnasium environment."""

from __future__ import annotations

from typing import Any

import dm_env
import numpy as np

from ...processors import origins
from ..wrappers.base import Wrapper


class WithEmulatorGray(Wrapper):
    """Sends ALE's gray along with each frame whose colours do not tell it, as `GymAtari` does.

    A picture that a Gymnasium wrapper has changed is no longer the emulator's, and goes without.
    """

    def reset(self) -> dm_env.TimeStep:
        return self._with_gray(self.environment.reset())

    def step(self, action: Any) -> dm_env.TimeStep:
        return self._with_gray(self.environment.step(action))

    def _with_gray(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        ale, (picture, lives) = self.ale, timestep.observation
        has_odd_index = np.bitwise_or.reduce(ale.getScreen(), axis=None) & 1
        if not (has_odd_index and np.array_equal(picture, ale.getScreenRGB())):
            return timestep
        picture = origins.with_origin(picture, origins.Origin(gray=ale.getScreenGrayscale()))
        return timestep._replace(observation=(picture, lives))
