"""Takes the values of nested Gymnasium spaces apart into arrays, and puts them together again."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

_ARRAYS = spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary


def leaves(space: Any, value: Any) -> list[Any]:
    """The arrays of a value of `space`, or of a batch of such values, in a fixed order."""
    if type(space) in _ARRAYS:
        return [value]
    if isinstance(space, spaces.Dict):
        return [leaf for key, part in space.items() for leaf in leaves(part, value[key])]
    if isinstance(space, spaces.Tuple):
        return [leaf for position, part in enumerate(space) for leaf in leaves(part, value[position])]
    if isinstance(space, (*_ARRAYS, spaces.Text)):
        return [value]
    raise TypeError(f"a vector environment carries arrays, text, and dictionaries and tuples of them, but not {space}")


def forms(space: Any) -> list[tuple[tuple[int, ...], np.dtype]]:
    """The shape and type of each of the `leaves`."""
    return [
        ((), np.dtype(f"U{leaf.max_length}")) if isinstance(leaf, spaces.Text) else (leaf.shape, leaf.dtype)
        for leaf in leaves(space, space)
    ]


def refuse_text(space: Any, reader: str) -> None:
    if any(isinstance(leaf, spaces.Text) for leaf in leaves(space, space)):
        raise TypeError(
            f"{reader} cannot take the text in {space!r:.200}: keep one entry with processors.Select, or drop the "
            "text with gymnasium.wrappers.FilterObservation in `wrappers`"
        )


def assembler(space: Any) -> Callable[[Sequence[Any]], Any]:
    """The function that reverses `leaves` for this space."""
    return operator.itemgetter(0) if isinstance(space, _ARRAYS) else functools.partial(_assembled, space)


def _assembled(space: Any, arrays: Sequence[Any] | Iterator[Any]) -> Any:
    arrays = iter(arrays)
    if type(space) not in _ARRAYS:  # Asked first, since `isinstance` is slow for these classes.
        if isinstance(space, spaces.Dict):
            return {key: _assembled(part, arrays) for key, part in space.items()}
        if isinstance(space, spaces.Tuple):
            return tuple(_assembled(part, arrays) for part in space)
        if isinstance(space, spaces.Text):  # Gymnasium batches text as a tuple.
            texts = next(arrays).tolist()
            return texts if isinstance(texts, str) else tuple(texts)
    return next(arrays)


def padded(pictures: tuple[Any, ...]) -> tuple[Any, ...]:
    """Pictures of one size, with black added below and to the right. Other renderings stay as they are."""
    if not all(isinstance(picture, np.ndarray) and picture.ndim == 3 for picture in pictures):
        return pictures
    size = np.max([picture.shape for picture in pictures], axis=0)
    return tuple(np.pad(picture, [(0, lack) for lack in size - picture.shape]) for picture in pictures)


def is_numbered(space: Any) -> bool:
    """Whether the actions of `space` are numbers from 0, as a game's are unless a wrapper changes them."""
    return type(space) is spaces.Discrete and int(space.start) == 0
