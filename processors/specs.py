"""Derives what a processor's observations look like: their shapes by running it, and their bounds from its stages."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import dm_env
import numpy as np
from dm_env import specs

from . import arrays, rewards
from .containers import EachFrame, Select, SelectPicture
from .pictures import MaxPool
from .repeat import ActionRepeat
from .rewards import HealthReward, ZeroDiscountOnLifeLoss
from .sequential import OnKey, Sequential
from .stack import ChannelHistory, FrameStack, FrameStackAcrossLives
from .stage import Processor, copied, reseed
from .structures import leaves, map_structure

_KEEPING_THE_OBSERVATION = (
    *(rewards.ClipReward, rewards.SignReward, rewards.MapReward, rewards.ScaleDiscount),
    *(HealthReward, ZeroDiscountOnLifeLoss),
)
# Each value that comes out of these went in, or is a zero for padding.
_KEEPING_VALUES = (
    *(arrays.AddAxis, arrays.ChannelsFirst, arrays.Crop, arrays.MergeChannels, arrays.SwapAxes, arrays.Thin),
    *(ActionRepeat, MaxPool, FrameStack, FrameStackAcrossLives, ChannelHistory),
)


def output_spec(processor: Processor, observation_spec: Any) -> Any:
    """Derives the spec of a processor's observations, by passing a blank FIRST timestep through a copy of it.

    Returns:
        A `dm_env.specs.Array`, or a structure of them. It has bounds where the built-in stages tell them.
    """
    blank = map_structure(lambda spec: spec.generate_value(), observation_spec)
    # A user's stage may do anything to a picture, but an action or a count that it hands on keeps its spec.
    pairs = zip(leaves(blank), leaves(observation_spec), strict=True)
    handed_on = {id(value): spec for (_, value), (_, spec) in pairs if _is_kept(spec)}
    trial = copied(Sequential(processor))
    reseed(trial, 0)
    first = trial(dm_env.restart(blank))
    if first is None:
        raise ValueError("the processor gave None for a FIRST timestep, when there is no action to repeat yet")
    return _spec(first.observation, _known_after(processor, observation_spec), handed_on, "observation")


def _is_kept(spec: specs.Array) -> bool:
    return _has_own_kind(spec) or (spec.dtype.kind != "f" and not spec.shape)


def _has_own_kind(spec: Any) -> bool:
    return isinstance(spec, specs.Array) and type(spec) not in (specs.Array, specs.BoundedArray)


def _known_after(stage: Any, known: Any) -> Any:
    """What is known of the stage's output: a structure of specs, bounds for every leaf, or None for nothing."""
    kind = type(stage)
    if kind in (Sequential, EachFrame):
        for inner in stage.inner_stages():
            known = _known_after(inner, known)
        return known
    if kind is OnKey:
        entries = known if isinstance(known, Mapping) else {}
        return {**entries, stage.key: _known_after(Sequential(*stage.stages), entries.get(stage.key))}
    if kind in (Select, SelectPicture):
        return _part(known, stage.key if kind is Select else 0)
    if kind in (arrays.ScaleToFloat, arrays.Rescale):
        return _bounds(stage(dm_env.restart(np.array([0, 255], np.uint8))).observation)
    if kind in _KEEPING_VALUES and isinstance(known, specs.BoundedArray):
        return _bounds(np.append(known.minimum, known.maximum))
    return known if kind in _KEEPING_THE_OBSERVATION else None


def _bounds(values: np.ndarray) -> specs.BoundedArray:
    return specs.BoundedArray((), values.dtype, values.min(initial=0), values.max(initial=0))


def _part(known: Any, place: Any) -> Any:
    if isinstance(known, Mapping):
        return known.get(place)
    return known[place] if isinstance(known, tuple | list) else known


def _spec(value: Any, known: Any, handed_on: dict[int, specs.Array], name: str) -> Any:
    if isinstance(value, Mapping):
        return {key: _spec(item, _part(known, key), handed_on, str(key)) for key, item in value.items()}
    if isinstance(value, tuple | list):
        items = [_spec(item, _part(known, index), handed_on, name) for index, item in enumerate(value)]
        return getattr(type(value), "_make", type(value))(items)
    known, array = known or handed_on.get(id(value)), np.asarray(value)
    if _has_own_kind(known):
        return known
    if isinstance(value, str):
        return specs.StringArray((), name=name)
    any_byte = array.dtype == np.uint8 and np.all(getattr(known, "minimum", 0) == 0)
    if not isinstance(known, specs.BoundedArray) or (any_byte and np.all(known.maximum == 255)):
        return specs.Array(array.shape, array.dtype, name)
    return specs.BoundedArray(array.shape, array.dtype, known.minimum, known.maximum, name)
