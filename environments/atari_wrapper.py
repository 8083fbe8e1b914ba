"""`atari()` on the environment's side, under DQN Zoo's name for it."""

from __future__ import annotations

from typing import Any

import dm_env

from .. import processors
from .processed import ProcessedEnvironment


class AtariEnvironmentWrapper(ProcessedEnvironment):
    """An environment that gives what an agent would see through `processors.atari()`.

    Args:
        environment: A dm_env environment that gives every frame as (rgb, lives), such as `GymAtari`.
        *arguments: The arguments of `processors.atari`.
        **settings: The same, by name.
    """

    def __init__(self, environment: dm_env.Environment, *arguments: Any, **settings: Any) -> None:
        super().__init__(environment, processors.atari(*arguments, **settings))
