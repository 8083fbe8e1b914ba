"""What a vector's `reset` is asked for: which environments, and with what seeds and options."""

from __future__ import annotations

import warnings
from typing import Any

import gymnasium
import numpy as np

from ..._internal import checks
from .member_wrappers import layers


def seeds(seed: Any, num_envs: int) -> list[int | None]:
    """The seed of each environment, from one for all or from a list."""
    if np.ndim(seed) == 0:
        first = checks.seed(seed)
        return [None if first is None else first + index for index in range(num_envs)]
    if len(seed) != num_envs:
        raise ValueError(f"give one seed, or {num_envs}; got {len(seed)}")
    return [checks.seed(each) for each in seed]


def masked(options: dict[str, Any] | None, num_envs: int) -> list[int]:
    """The environments that `options["reset_mask"]` chooses, or all."""
    mask = np.asarray((options or {}).get("reset_mask", [True] * num_envs))
    if mask.shape != (num_envs,) or mask.dtype != bool:
        raise ValueError(f"reset_mask must be {num_envs} booleans, got {mask!r:.100}")
    return np.flatnonzero(mask).tolist()


def may_read_options(env: gymnasium.Env) -> bool:
    """Whether `env` or a wrapper of it has a `reset` of the user's. Ours and Gymnasium's only pass options on."""
    known = "framestep.environments.", "gymnasium.core", "gymnasium.wrappers."
    return not all(type(layer).reset.__module__.startswith(known) for layer in layers(env))


def member_options(options: dict[str, Any] | None, may_be_read: bool) -> dict[str, Any] | None:
    """The options for each environment's own `reset`. Warns of those that will have no effect."""
    passed = {key: value for key, value in (options or {}).items() if key != "reset_mask"}
    if unread := [key for key, value in passed.items() if not may_be_read or (key == "mask" and np.ndim(value))]:
        message = (
            f"the vector environment ignores the reset options {unread!r:.100}: to reset only some environments, "
            'give options={"reset_mask": mask}'
        )
        warnings.warn(message, stacklevel=4)
    return passed if passed and may_be_read else None
