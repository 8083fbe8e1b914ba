"""The checks on actions."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
from dm_env import specs


def action_index(action: Any, num_actions: int) -> int:
    try:
        index = operator.index(action)
    except TypeError:
        index = -1
    if not 0 <= index < num_actions:
        raise ValueError(f"the action must be a whole number from 0 to {num_actions - 1}, got {action!r:.100}")
    return index


def checked_action(action: Any, spec: Any) -> Any:
    """`action` with the type of its spec. A continuous one may lie outside the bounds, since games clip it."""
    if isinstance(spec, specs.DiscreteArray):
        return action_index(action, spec.num_values)
    if np.shape(action) != spec.shape:
        raise ValueError(f"the action must be an array of shape {spec.shape}, got {action!r:.100}")
    return np.asarray(action, spec.dtype)


def resting_action(spec: Any) -> Any:
    """The action nearest to 0: no button is down, and no stick is tilted."""
    if isinstance(spec, specs.DiscreteArray):
        return 0
    zeros = np.zeros(spec.shape, spec.dtype)
    return np.clip(zeros, spec.minimum, spec.maximum) if isinstance(spec, specs.BoundedArray) else zeros
