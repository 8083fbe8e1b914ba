"""ale-py's Gymnasium environment, under a user's wrappers, in the place of `GymAtari`."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...processors import picture_metadata
from .from_gymnasium import FromGymnasium


class AtariFrames(FromGymnasium):
    """Sends ALE's gray along with each frame whose colours do not tell it, as `GymAtari` does.

    A picture that a Gymnasium wrapper has changed is no longer the emulator's, and goes without.
    """

    def _observe(self, picture: Any) -> tuple[np.ndarray, np.int32]:
        ale, (picture, lives) = self.ale, super()._observe(picture)
        has_odd_index = np.bitwise_or.reduce(ale.getScreen(), axis=None) & 1
        if has_odd_index and np.array_equal(picture, ale.getScreenRGB()):
            picture = picture_metadata.with_origin(picture, picture_metadata.Origin(gray=ale.getScreenGrayscale()))
        return picture, lives
