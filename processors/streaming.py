"""A pipeline over stored frames."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sized
from typing import Any

import dm_env
import numpy as np
from PIL import Image

from .sequential import Sequential
from .stage import Processor, copied


def stream(
    pipeline: Processor,
    frames: Iterable[Any],
    rewards: Iterable[float] | None = None,
    lives: Iterable[int] | None = None,
) -> Iterator[dm_env.TimeStep]:
    """Yields what a pipeline makes of stored frames. It reads them lazily, so a video need not fit in memory.

    The first frame is fed as FIRST and the others as MID, with discount 1. There is no LAST, so an unfinished repeat
    at the end gives nothing.

    Args:
        pipeline: A processor that starts from (frame, lives). A reset copy of it runs, so it may be in use elsewhere.
        frames: Arrays, Pillow images or dictionaries of arrays.
        rewards: One for each frame, or None for zeros. That of the first frame is not used.
        lives: One for each frame, or None for zeros.
    """
    if not callable(pipeline):
        raise TypeError(f'stream needs a processor, such as recipes.get("sb3").processor(), got {pipeline!r:.100}')
    if isinstance(frames, str | bytes | Mapping) or not isinstance(frames, Iterable | Sized):
        raise TypeError(f"frames must be a list or an iterator of pictures, got {frames!r:.100}")
    timesteps = _timesteps(frames, _one_for_each("rewards", rewards, frames), _one_for_each("lives", lives, frames))
    return _outputs(copied(Sequential(pipeline)), timesteps)


def _outputs(pipeline: Sequential, timesteps: Iterator[dm_env.TimeStep]) -> Iterator[dm_env.TimeStep]:
    pipeline.reset()
    yield from filter(None, map(pipeline, timesteps))


def _timesteps(frames: Iterable[Any], rewards: Iterator[Any], lives: Iterator[Any]) -> Iterator[dm_env.TimeStep]:
    for number, frame in enumerate(frames):
        reward, count = next(rewards, None), next(lives, None)
        if count is None or (number and reward is None):
            raise ValueError(
                f"{'lives' if count is None else 'rewards'} has no value for frame {number}: give one each"
            )
        observation = _as_frame(frame), int(count)
        yield dm_env.transition(float(reward or 0), observation) if number else dm_env.restart(observation)


def _as_frame(frame: Any) -> Any:
    if isinstance(frame, Image.Image) and frame.mode == "P":  # As in a GIF. Its array would hold the colours' numbers.
        frame = frame.convert("RGB")
    return frame if isinstance(frame, np.ndarray | Mapping) else np.asarray(frame)


def _one_for_each(name: str, values: Iterable[Any] | None, frames: Iterable[Any]) -> Iterator[Any]:
    if values is None:
        return itertools.repeat(0)
    if not isinstance(values, Iterable):
        raise TypeError(f"{name} must hold one number for each frame, got {values!r:.100}")
    if isinstance(values, Sized) and isinstance(frames, Sized) and len(values) != len(frames):
        raise ValueError(f"{name} has {len(values)} values for {len(frames)} frames: give one each, for the first too")
    return iter(values)
