"""The checks on discrete actions."""

from __future__ import annotations

import operator
from typing import Any


def action_index(action: Any, num_actions: int) -> int:
    try:
        index = operator.index(action)
    except TypeError:
        index = -1
    if not 0 <= index < num_actions:
        raise ValueError(f"the action must be a whole number from 0 to {num_actions - 1}, got {action!r:.100}")
    return index
