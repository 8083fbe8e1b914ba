"""The emulator's screen as a picture."""

from __future__ import annotations

import numpy as np
from ale_py import ALEInterface

from ...processors import picture_metadata


def picture(ale: ALEInterface) -> np.ndarray:
    """The screen in RGB. Odd palette indices have a gray that their colour does not tell, so it is attached."""
    rgb = ale.getScreenRGB()
    if (ale.getScreen() & 1).any():
        return picture_metadata.with_origin(rgb, picture_metadata.Origin(gray=ale.getScreenGrayscale()))
    return rgb
