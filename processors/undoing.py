"""A frame that a pipeline refuses can be sent again, as long as no stage has stored it."""

from __future__ import annotations

from collections.abc import Sequence

from dm_env import TimeStep

from . import saving
from ._engine.fusing import Fused
from .repeat import ActionRepeat
from .stack import ChannelHistory, FrameStack
from .stage import Processor, is_built_in, walk


class Undoing:
    """Runs stages. If one of them raises an error, those that only count timesteps forget the refused one."""

    def __init__(self, stages: Sequence[Processor]) -> None:
        self.fused, self._counters = Fused(stages), list(filter(_counts, stages))

    def __call__(self, timestep: TimeStep) -> TimeStep | None:
        undo = saving.prepare_undo(self._counters)
        try:
            return self.fused.run(timestep)
        except Exception:
            undo()
            raise


def with_undoing(stages: Sequence[Processor]) -> Sequence[Processor]:
    """`stages`, with an Undoing around those from the first that counts to the first that stores."""
    end = next((index + 1 for index, stage in enumerate(stages) if _stores(stage)), len(stages))
    start = next((index for index, stage in enumerate(stages[:end]) if _counts(stage)), None)
    return stages if start is None else [*stages[:start], Undoing(stages[start:end]), *stages[end:]]


def _stores(stage: Processor) -> bool:
    return any(isinstance(inner, ActionRepeat | FrameStack | ChannelHistory) for inner in walk(stage))


def _counts(stage: Processor) -> bool:
    return is_built_in(stage) and hasattr(stage, "reset") and not _stores(stage)
