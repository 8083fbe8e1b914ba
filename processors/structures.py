"""Observations and specs as nested tuples, lists and dictionaries."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any


def map_structure(function: Callable[[Any], Any], value: Any) -> Any:
    """Applies `function` to each leaf."""
    return map_with_paths(lambda _, leaf: function(leaf), value)


def map_with_paths(function: Callable[[str, Any], Any], value: Any, path: str = "") -> Any:
    """Applies `function` to each leaf's path, such as "[0][rgb]", and the leaf."""
    if isinstance(value, Mapping):
        return {key: map_with_paths(function, item, f"{path}[{key}]") for key, item in value.items()}
    if isinstance(value, tuple | list):
        items = [map_with_paths(function, item, f"{path}[{index}]") for index, item in enumerate(value)]
        return getattr(type(value), "_make", type(value))(items)
    return function(path, value)


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each leaf with its path. Keys come in sorted order."""
    if isinstance(value, Mapping):
        for key in sorted(value, key=str):
            yield from leaves(value[key], f"{path}[{key}]")
    elif isinstance(value, tuple | list):
        for index, item in enumerate(value):
            yield from leaves(item, f"{path}[{index}]")
    else:
        yield path, value
