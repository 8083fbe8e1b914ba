"""Observations and specs as nested tuples, lists and dictionaries."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any


def map_structure(function: Callable[[Any], Any], value: Any) -> Any:
    """Applies `function` to each leaf."""
    if isinstance(value, Mapping):
        return {key: map_structure(function, item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        items = [map_structure(function, item) for item in value]
        return getattr(type(value), "_make", type(value))(items)
    return function(value)


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each leaf with its path, such as "[0][rgb]". Keys come in sorted order."""
    if isinstance(value, Mapping):
        for key in sorted(value, key=str):
            yield from leaves(value[key], f"{path}[{key}]")
    elif isinstance(value, tuple | list):
        for index, item in enumerate(value):
            yield from leaves(item, f"{path}[{index}]")
    else:
        yield path, value
