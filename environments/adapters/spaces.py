"""Gymnasium's spaces as dm_env's specs, and the other way."""

from __future__ import annotations

import copy
import functools
import string
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from dm_env import specs
from gymnasium import spaces

from ..base import checked_action

MAX_TEXT_LENGTH = 1024


class TextSpec(specs.StringArray):
    """One `str`, such as MiniGrid's mission."""

    def generate_value(self) -> str:
        return ""


class SpaceSpec(specs.BoundedArray):
    """Whole numbers that keep their Gymnasium `space`. Bounds alone give a Box, which trainers take for continuous."""

    def __init__(self, space: Any, minimum: Any, maximum: Any, name: str) -> None:
        super().__init__(space.shape, space.dtype, minimum, maximum, name)
        self.space = space

    def replace(self, **changes: Any) -> specs.BoundedArray:
        return specs.BoundedArray(self.shape, self.dtype, self.minimum, self.maximum, self.name).replace(**changes)

    def __reduce__(self) -> Any:
        return SpaceSpec, (self.space, self.minimum, self.maximum, self.name)


def spec_of(space: spaces.Space, name: str) -> Any:
    match space:
        case spaces.Dict():
            return {key: spec_of(item, key) for key, item in space.items()}
        case spaces.Tuple():
            return tuple(spec_of(item, name) for item in space)
        case spaces.Discrete() if space.start == 0:
            return specs.DiscreteArray(int(space.n), space.dtype, name)
        case spaces.Discrete():
            return SpaceSpec(space, space.start, space.start + space.n - 1, name)
        case spaces.Box():
            return specs.BoundedArray(space.shape, space.dtype, space.low, space.high, name)
        case spaces.MultiBinary():
            return SpaceSpec(space, 0, 1, name)
        case spaces.MultiDiscrete():
            return SpaceSpec(space, space.start, space.start + space.nvec - 1, name)
    if space.dtype is not None and space.dtype.kind == "U":
        return TextSpec((), name=name)
    raise TypeError(f"{name} must be an array, a number or text, got {space!r:.200}: change it in a Gymnasium wrapper")


def space_of(spec: Any) -> spaces.Space:
    if isinstance(spec, Mapping):
        return spaces.Dict({key: space_of(item) for key, item in spec.items()})
    if isinstance(spec, tuple | list):
        return spaces.Tuple(map(space_of, spec))
    if isinstance(spec, SpaceSpec):
        return copy.deepcopy(spec.space)
    if isinstance(spec, specs.DiscreteArray):
        return spaces.Discrete(spec.num_values)
    if isinstance(spec, specs.BoundedArray):
        low, high = (np.broadcast_to(bound, spec.shape) for bound in (spec.minimum, spec.maximum))
        return spaces.Box(low, high, spec.shape, spec.dtype)
    if spec.dtype.kind in "UO":
        return spaces.Text(MAX_TEXT_LENGTH, min_length=0, charset=string.printable)
    if spec.dtype.kind in "iu":
        return spaces.Box(np.iinfo(spec.dtype).min, np.iinfo(spec.dtype).max, spec.shape, spec.dtype)
    if spec.dtype.kind == "b":
        return spaces.Box(0, 1, spec.shape, spec.dtype)
    return spaces.Box(-np.inf, np.inf, spec.shape, spec.dtype)


def as_in_spec(value: Any, spec: Any) -> Any:
    """A copy of `value` with the spec's types. Gymnasium lets a plain number or a list stand for an array."""
    if isinstance(spec, dict):
        return {key: as_in_spec(value[key], item) for key, item in spec.items()}
    if isinstance(spec, tuple):
        return tuple(map(as_in_spec, value, spec))
    return value if isinstance(spec, TextSpec) else np.array(value, spec.dtype)[()]


def action_in_spec(action: Any, spec: Any) -> Any:
    """`action`, checked and with its spec's types, as a dm_env environment that validates it needs it."""
    if isinstance(spec, Mapping):
        return {key: action_in_spec(action[key], item) for key, item in spec.items()}
    if isinstance(spec, tuple | list):
        items = [action_in_spec(*pair) for pair in zip(action, spec, strict=True)]
        return getattr(type(spec), "_make", type(spec))(items)
    return np.asarray(checked_action(action, spec), spec.dtype)[()]


def converter_for(space: spaces.Space) -> Callable[[Any], Any]:
    """A function that gives an observation the types that Gymnasium's checks expect of the space."""
    if isinstance(space, spaces.Dict):
        return functools.partial(_convert_dict, {key: converter_for(item) for key, item in space.items()})
    if isinstance(space, spaces.Tuple):
        return functools.partial(_convert_tuple, [converter_for(item) for item in space])
    if isinstance(space, spaces.Text):
        return str
    return np.int64 if isinstance(space, spaces.Discrete) else np.asarray


def _convert_dict(converters: dict[str, Any], value: Any) -> dict[str, Any]:
    return {key: converters[key](item) for key, item in value.items()}


def _convert_tuple(converters: list[Any], value: Any) -> tuple[Any, ...]:
    return tuple(convert(item) for convert, item in zip(converters, value, strict=True))


def picture_in(frame: Any) -> np.ndarray:
    """What to show of a game that renders nothing itself: its frame, or the first RGB picture in it."""
    for entry in frame.values() if isinstance(frame, Mapping) else [frame]:
        if isinstance(entry, np.ndarray) and entry.dtype == np.uint8 and entry.shape[2:] == (3,):
            return entry.copy()
    raise RuntimeError("this game has no RGB frame to show: reset it first, or build it with render_mode='rgb_array'")
