"""Derives what a processor's observations look like, by running it."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from typing import Any

import dm_env
import numpy as np
from dm_env import specs

from .arrays import AddAxis, ChannelsFirst, Crop, MergeChannels, Rescale, ScaleToFloat, SwapAxes, Thin
from .channel_history import ChannelHistory
from .health import HealthReward
from .rewards import ClipReward, MapReward, ScaleDiscount, SignReward
from .sequential import Sequential, flatten, reseed
from .stack import FrameStack, FrameStackAcrossLives
from .stage import Processor

# What comes out of these lies within the bounds of what went in.
_KEEP_BOUNDS: set[type] = {
    AddAxis,
    Crop,
    SwapAxes,
    Thin,
    ChannelsFirst,
    MergeChannels,
    FrameStack,
    FrameStackAcrossLives,
    ChannelHistory,
}
_KEEP_BOUNDS |= {ClipReward, SignReward, MapReward, HealthReward, ScaleDiscount}


def output_spec(processor: Processor, observation_spec: Any) -> Any:
    """Derives the spec of a processor's observations, by passing a blank FIRST timestep through a copy of it.

    Args:
        processor: Any processor. Its episode is left as it is.
        observation_spec: The spec of the observations that go in.

    Returns:
        A `dm_env.specs.Array`, or a structure of them.
    """
    blank = map_structure(lambda spec: spec.generate_value(), observation_spec)
    pipeline = Sequential(processor)
    try:
        trial = copy.deepcopy(pipeline)
    except TypeError as error:
        raise TypeError(f"a processor must survive copy.deepcopy ({error}): give it __deepcopy__") from error
    reseed(trial, 0)
    first = trial(dm_env.restart(blank))
    if first is None:
        raise ValueError("the processor gave None for a FIRST timestep, when there is no action to repeat yet")

    changing: list[Any] = [stage for stage in flatten(pipeline) if type(stage) not in _KEEP_BOUNDS]
    if changing and type(changing[-1]) in (ScaleToFloat, Rescale):
        low, high = map(changing[-1], map(dm_env.restart, np.array([[0], [255]], np.uint8)))
        values = [0, *low.observation, *high.observation]  # A stack may be padded with zeros.
        return specs.BoundedArray(first.observation.shape, np.float32, min(values), max(values), name="observation")
    return map_structure(lambda x: specs.Array(np.shape(x), np.asarray(x).dtype, "observation"), first.observation)


def map_structure(function: Callable[[Any], Any], value: Any) -> Any:
    """Applies `function` to the leaves of nested tuples, lists and dictionaries."""
    if isinstance(value, Mapping):
        return {key: map_structure(function, item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        items = [map_structure(function, item) for item in value]
        return getattr(type(value), "_make", type(value))(items)
    return function(value)
