"""The emulator's screen as a picture. Odd palette indices have a gray that their colour does not tell."""

from __future__ import annotations

import numpy as np
from ale_py import ALEInterface

from ...processors import picture_metadata


def picture(ale: ALEInterface) -> np.ndarray:
    """The screen in RGB, with ALE's gray attached where that is needed."""
    rgb = ale.getScreenRGB()
    return with_gray(ale, rgb) if has_odd_index(ale) else rgb


def has_odd_index(ale: ALEInterface) -> bool:
    return bool(np.bitwise_or.reduce(ale.getScreen(), axis=None) & 1)


def with_gray(ale: ALEInterface, frame: np.ndarray) -> np.ndarray:
    """`frame`, with ALE's gray attached if it shows the present screen."""
    if not np.array_equal(frame, ale.getScreenRGB()):
        return frame
    return picture_metadata.with_origin(frame, picture_metadata.Origin(gray=ale.getScreenGrayscale()))
