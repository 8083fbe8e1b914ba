"""Checks on what a stage is given. Each error names the stage."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from .stage import Processor, stage_name

MAX_SIDE = 8192

# An array's shape and type.
Form = tuple[tuple[int, ...], np.dtype]


def form(frame: np.ndarray) -> Form:
    return frame.shape, frame.dtype


def require_timestep(stage: Processor, timestep: Any) -> None:
    if not hasattr(timestep, "step_type"):
        raise not_a_timestep(stage, timestep)


def not_a_timestep(stage: Processor, given: Any) -> TypeError:
    return TypeError(
        f"A stage takes a TimeStep, but {stage_name(stage)} got {_kind_of(given)}. For stored frames, write "
        "stream(Sequential(SelectPicture(), Grayscale()), frames) with your own stages. A call takes a "
        "dm_env.TimeStep, such as dm_env.restart(frame)"
    )


def observation_of(stage: Processor, timestep: Any) -> Any:
    require_timestep(stage, timestep)
    return timestep.observation


def _kind_of(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"a dict with the keys {list(value)!r:.200}"
    if isinstance(value, tuple | list):
        return f"a {type(value).__name__} of length {len(value)}"
    return f"an array of shape {value.shape}" if isinstance(value, np.ndarray) else f"a {type(value).__name__}"


def pair(stage: Processor, timestep: Any) -> Any:
    observation = observation_of(stage, timestep)
    if not isinstance(observation, tuple | list) or len(observation) != 2:
        raise TypeError(
            f"{stage_name(stage)} needs the observation (rgb, lives), got {_kind_of(observation)}. "
            "For a game without lives, pass (rgb, 0). "
            "GymAtari gives such observations, and a ProcessedEnvironment does not"
        )
    return observation


def key(stage: Processor, name: Any) -> str:
    if not isinstance(name, str):
        raise TypeError(f'{stage_name(stage)} needs the name of an entry first, such as "screen", got {name!r:.100}')
    return name


def entry(stage: Processor, timestep: Any, name: str) -> Any:
    observation = observation_of(stage, timestep)
    if not isinstance(observation, Mapping):
        raise TypeError(
            f"{stage_name(stage)} needs a dict with the key {name!r}, got {_kind_of(observation)}. "
            "SelectPicture takes it out of (frame, lives), and recipes.Observe makes a dict of each frame"
        )
    if name not in observation:
        raise ValueError(f"{stage_name(stage)} needs the key {name!r}, got {_kind_of(observation)}")
    return observation[name]


def array(stage: Processor, timestep: Any) -> np.ndarray:
    return _array(stage, observation_of(stage, timestep))


def _array(stage: Processor, observation: Any) -> np.ndarray:
    if isinstance(observation, np.generic):  # Such as an action, which can be stacked too.
        return np.asarray(observation)
    if not isinstance(observation, np.ndarray):
        way_out = (
            "OnKey runs stages on one entry, and Select keeps one"
            if isinstance(observation, Mapping)
            else "SelectPicture takes it out of (rgb, lives), and MaxPool out of ActionRepeat's tuple"
        )
        raise TypeError(f"{stage_name(stage)} needs a NumPy array, got {_kind_of(observation)}. {way_out}")
    return observation


def arrays(stage: Processor, observation: Any) -> list[np.ndarray]:
    if not isinstance(observation, tuple) or not observation:
        raise TypeError(
            f"{stage_name(stage)} needs a tuple of frames, as ActionRepeat gives, got {_kind_of(observation)}"
        )
    return [_array(stage, frame) for frame in observation]


def at_least(stage: Processor, timestep: Any, height: int, width: int) -> np.ndarray:
    frame = array(stage, timestep)
    if frame.ndim < 2 or frame.shape[0] < height or frame.shape[1] < width:
        raise ValueError(
            f"{stage_name(stage)} needs a picture of at least {height} by {width}, got shape {frame.shape}"
        )
    return frame


def axes(stage: Processor, timestep: Any, count: int, meaning: str) -> np.ndarray:
    frame = array(stage, timestep)
    if frame.ndim != count:
        raise ValueError(f"{stage_name(stage)} needs {meaning}, got shape {frame.shape}")
    return frame


def bytes_only(stage: Processor, timestep: Any) -> np.ndarray:
    frame = array(stage, timestep)
    if frame.dtype != np.uint8:
        raise ValueError(f"{stage_name(stage)} needs uint8 values, got {frame.dtype}")
    return frame


def picture(stage: Processor, timestep: Any, *dtypes: type) -> np.ndarray:
    frame = array(stage, timestep)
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
