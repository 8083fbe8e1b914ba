"""What a processor is, and the base of the built-in ones."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

import dm_env
import numpy as np

Processor = Callable[[dm_env.TimeStep], dm_env.TimeStep | None]
# A timestep as a bare tuple, which is much cheaper to build: (step_type, reward, discount, observation).
Fields = tuple[Any, Any, Any, Any]

FIRST, MID, LAST = dm_env.StepType.FIRST, dm_env.StepType.MID, dm_env.StepType.LAST


class Stage:
    """A built-in processor. `Sequential` calls `_apply` directly, and builds one TimeStep at its end."""

    # Whether `_apply` can be handed a `Screen` in place of an RGB array.
    _takes_screens: ClassVar[bool] = False
    # Whether the values that come out lie within the bounds of those that went in.
    _keeps_bounds: ClassVar[bool] = False

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep | None:
        fields = self._apply(timestep)
        return None if fields is None else dm_env.TimeStep(*fields)

    def _apply(self, fields: Fields) -> Fields | None:
        raise NotImplementedError

    def _set(self, **checked: Any) -> None:
        """Stores checked arguments, in a frozen dataclass too."""
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    def _needs_first(self) -> ValueError:
        return ValueError(f"{stage_name(self)} got a MID or LAST timestep before any FIRST: start with a FIRST")

    def _array(self, observation: Any) -> np.ndarray:
        if not isinstance(observation, np.ndarray):
            raise TypeError(
                f"{stage_name(self)} needs a NumPy array, got a {type(observation).__name__}. "
                "SelectPicture takes it out of (rgb, lives), and MaxPool out of ActionRepeat's tuple"
            )
        return observation

    def _check_unchanged(self, before: Any, now: Any) -> None:
        if before != now:
            raise ValueError(
                f"{stage_name(self)}: the frame changed from {before} to {now} within an episode. "
                "Only a FIRST timestep may change it"
            )


def reset(processor: Processor) -> None:
    """Makes `processor` forget its episode. Does nothing to one without `reset()`, such as a function."""
    if hasattr(processor, "reset"):
        processor.reset()


def stage_name(stage: Processor) -> str:
    """The name of a stage's function or class."""
    return getattr(stage, "__name__", type(stage).__name__)
