"""Checks a batch of actions, and puts it where the members read it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from ..base import action_index
from . import structure
from .shared_arrays import SharedArrays


def action_writer(space: Any) -> Callable[[SharedArrays, Any, list[int]], None]:
    """The function that puts one action of `space` for each of some ids, or raises and puts none."""
    if structure.is_numbered(space):
        return functools.partial(_put_numbers, int(space.n))
    return functools.partial(_put_arrays, space)


def _put_arrays(space: Any, shared: SharedArrays, actions: Any, env_ids: list[int]) -> None:
    try:
        arrays = [np.asarray(leaf) for leaf in structure.leaves(space, actions)]
        parts = zip(structure.leaves(space, space), arrays, strict=True)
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
        try:
            values.append(action_index(action, num_actions))
        except ValueError as error:
            raise ValueError(f"environment {index}: {error}") from None
    return values


def _fits(space: Any, array: np.ndarray, count: int) -> bool:
    if array.shape != (count, *space.shape):
        return False
    if isinstance(space, spaces.Box):  # As in Gymnasium, its bounds may be exceeded.
        return np.can_cast(array.dtype, space.dtype, "same_kind")
    return array.dtype.kind in "biu" and all(row in space for row in array)
