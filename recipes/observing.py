"""The declaration that lets a pipeline see more of each frame than its picture."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import dm_env

from .._internal import checks
from ..environments.wrappers import observe
from .wrapper_declarations import Context


@dataclasses.dataclass(frozen=True, init=False)
class Observe:
    """Declares entries beside every frame: any of "action", "reward", "ram" and "lives".

    With `Observe("action")` among its wrappers, a recipe's pipeline starts from
    `({"observation": frame, "action": action}, lives)`.
    """

    names: tuple[str, ...]

    def __init__(self, names: str | Sequence[str], *more: str) -> None:
        checks.store(self, names=observe.checked_names([*observe.checked_names(names), *more]))
        if not self.names:
            raise ValueError(f"Observe needs at least one of {', '.join(observe.NAMES)}, got none")

    def wrap(self, environment: dm_env.Environment, context: Context) -> dm_env.Environment:
        """Builds the wrapper that this declares. A recipe calls it."""
        return observe.ObserveFrames(environment, self.names)
