"""Checks on what a stage is given. Each error names the stage."""

from __future__ import annotations

from typing import Any

import numpy as np

from .stage import Processor, stage_name

MAX_SIDE = 8192

# An array's shape and type.
Form = tuple[tuple[int, ...], np.dtype]


def form(frame: np.ndarray) -> Form:
    return frame.shape, frame.dtype


def pair(stage: Processor, observation: Any) -> Any:
    if not isinstance(observation, tuple | list) or len(observation) != 2:
        raise TypeError(
            f"{stage_name(stage)} needs the observation (rgb, lives), got {type(observation).__name__} "
            f"{getattr(observation, 'shape', '')}. For a game without lives, pass (rgb, 0). "
            "GymAtari gives such observations, and a ProcessedEnvironment does not"
        )
    return observation


def array(stage: Processor, observation: Any) -> np.ndarray:
    if not isinstance(observation, np.ndarray):
        raise TypeError(
            f"{stage_name(stage)} needs a NumPy array, got a {type(observation).__name__}. "
            "SelectPicture takes it out of (rgb, lives), and MaxPool out of ActionRepeat's tuple"
        )
    return observation


def arrays(stage: Processor, observation: Any) -> list[np.ndarray]:
    if not isinstance(observation, tuple) or not observation:
        raise TypeError(f"{stage_name(stage)} needs a tuple of frames, as ActionRepeat gives, got {observation!r:.60}")
    return [array(stage, frame) for frame in observation]


def at_least(stage: Processor, observation: Any, height: int, width: int) -> np.ndarray:
    frame = array(stage, observation)
    if frame.ndim < 2 or frame.shape[0] < height or frame.shape[1] < width:
        raise ValueError(
            f"{stage_name(stage)} needs a picture of at least {height} by {width}, got shape {frame.shape}"
        )
    return frame


def axes(stage: Processor, observation: Any, count: int, meaning: str) -> np.ndarray:
    frame = array(stage, observation)
    if frame.ndim != count:
        raise ValueError(f"{stage_name(stage)} needs {meaning}, got shape {frame.shape}")
    return frame


def bytes_only(stage: Processor, observation: Any) -> np.ndarray:
    frame = array(stage, observation)
    if frame.dtype != np.uint8:
        raise ValueError(f"{stage_name(stage)} needs uint8 values, got {frame.dtype}")
    return frame


def picture(stage: Processor, observation: Any, *dtypes: type) -> np.ndarray:
    frame = array(stage, observation)
    if frame.ndim < 2 or frame.shape[2:] not in ((), (1,), (3,)) or frame.dtype not in dtypes:
        raise ValueError(
            f"{stage_name(stage)} needs a {' or '.join(dtype.__name__ for dtype in dtypes)} picture of shape "
            f"(height, width), (height, width, 1) or (height, width, 3), got {frame.dtype} {frame.shape}"
        )
    if not all(1 <= side <= MAX_SIDE for side in frame.shape[:2]):
        raise ValueError(f"a picture's sides must be from 1 to {MAX_SIDE} pixels, got shape {frame.shape}")
    return frame


def after_first(stage: Processor, started: object) -> None:
    if not started:
        raise ValueError(f"{stage_name(stage)} got a MID or LAST timestep before any FIRST: start with a FIRST")


def same_form(stage: Processor, before: Form, frame: np.ndarray) -> None:
    for old, new in zip(before, form(frame), strict=True):
        if old != new:
            raise ValueError(
                f"{stage_name(stage)}: the frame changed from {old} to {new} within an episode. "
                "Only a FIRST timestep may change it"
            )
