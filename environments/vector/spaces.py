"""Values of nested Gymnasium spaces as flat lists of arrays and back, and batches of actions checked against them."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from ..base import action_index
from .shared_arrays import SharedArrays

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


def action_writer(space: Any) -> Callable[[SharedArrays, Any, list[int]], None]:
    """The function that puts one action of `space` for each of some ids, or raises and puts none."""
    if is_numbered(space):
        return functools.partial(_put_numbers, int(space.n))
    return functools.partial(_put_arrays, space)


def _put_arrays(space: Any, shared: SharedArrays, actions: Any, env_ids: list[int]) -> None:
    try:
        arrays = [np.asarray(leaf) for leaf in leaves(space, actions)]
        parts = zip(leaves(space, space), arrays, strict=True)
        fits = all(_fits(part, array, len(env_ids)) for part, array in parts)
    except (LookupError, TypeError):
        fits = False
    if not fits:
        raise ValueError(f"expected {len(env_ids)} actions of {space}, got {actions!r:.200}")
    for rows, array in zip(shared.actions, arrays, strict=True):
        rows[env_ids] = array


def _put_numbers(num_actions: int, shared: SharedArrays, actions: Any, env_ids: list[int]) -> None:
    given = np.asarray(actions)
    if given.shape != (len(env_ids),):
        raise ValueError(f"expected {len(env_ids)} actions, one for each environment, got shape {given.shape}")
    values = given.tolist()
    if given.dtype.kind not in "iu" or (values and (min(values) < 0 or max(values) >= num_actions)):
        values = _checked_one_by_one(actions if isinstance(actions, list | tuple) else values, env_ids, num_actions)
    numbers = shared.numbers
    for row, index in enumerate(env_ids):
        numbers[index] = values[row]


def _checked_one_by_one(actions: Any, env_ids: list[int], num_actions: int) -> list[int]:
    values = []
    for index, action in zip(env_ids, actions, strict=True):
        is_whole_float = isinstance(action, float | np.floating) and float(action).is_integer()  # EnvPool takes these.
        try:
            values.append(action_index(int(action) if is_whole_float else action, num_actions))
        except ValueError as error:
            raise ValueError(f"environment {index}: {error}") from None
    return values


def _fits(space: Any, array: np.ndarray, count: int) -> bool:
    if array.shape != (count, *space.shape):
        return False
    if isinstance(space, spaces.Box):  # As in Gymnasium, its bounds may be exceeded.
        return np.can_cast(array.dtype, space.dtype, "same_kind")
    return array.dtype.kind in "biu" and all(row in space for row in array)
