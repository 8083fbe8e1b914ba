"""The checks on discrete actions."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np


def action_index(action: Any, num_actions: int) -> int:
    try:
        index = operator.index(action)
    except TypeError:
        index = -1
    if not 0 <= index < num_actions:
        raise ValueError(f"the action must be a whole number from 0 to {num_actions - 1}, got {action!r:.100}")
    return index


def action_indices(actions: Any, num_envs: int, num_actions: int) -> np.ndarray:
    indices = np.asarray(actions)
    if indices.shape != (num_envs,):
        raise ValueError(f"expected {num_envs} actions, one for each environment, got shape {indices.shape}")
    values = indices.tolist()
    if indices.dtype.kind not in "iu" or min(values) < 0 or max(values) >= num_actions:
        for environment, action in enumerate(actions if isinstance(actions, list | tuple) else values):
            try:
                action_index(action, num_actions)
            except ValueError as error:
                raise ValueError(f"environment {environment}: {error}") from None
    return indices
