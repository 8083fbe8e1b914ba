"""Refuses orders of stages that would run, but not do what their names say."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from .arrays import AddAxis, ChannelsFirst, Crop, FillRows, MergeChannels, SwapAxes, Thin
from .containers import MapObservation, Select
from .repeat import ActionRepeat
from .stack import FrameStack
from .stage import Composite, Processor, describe, is_built_in, stage_name

_READING_ROWS = (Crop, Thin, FillRows)
_Keyed = Sequence[tuple[str | None, Any]]


def check(stages: Sequence[Processor]) -> None:
    keyed = list(_with_keys(stages, None))
    _check_rows(keyed)
    _check_entries(keyed)


def _check_entries(keyed: _Keyed) -> None:
    """Requires that two entries of a dictionary neither share a stage's memory nor both repeat."""
    with_state = [(key, stage) for key, stage in keyed if is_built_in(stage) and hasattr(stage, "get_state")]
    for (key, stage), (other_key, other) in itertools.combinations(with_state, 2):
        if key == other_key:
            continue
        if stage is other:
            raise ValueError(
                f"one {stage_name(stage)} runs on both {key!r} and {other_key!r}, and would mix them: give each its own"
            )
        if all(isinstance(each, ActionRepeat) and each.num_repeats > 1 for each in (stage, other)):
            raise ValueError(
                f"{key!r} and {other_key!r} each have an ActionRepeat, so a step would be "
                f"{stage.num_repeats * other.num_repeats} frames: keep one. "
                "The other entry is then that of the repeat's last frame"
            )


def _check_rows(keyed: _Keyed) -> None:
    """Requires that an array's first axis is still its height wherever a stage reads rows."""
    # For the observation, under None, and for each of its entries: the stage that put an axis in front of the height.
    fronting: dict[str | None, Processor | None] = {}
    for key, stage in keyed:
        if isinstance(stage, Select):
            fronting = {key: fronting.get(stage.key)}
        elif _puts_an_axis_first(stage):
            fronting[key] = fronting.get(key) or stage
        elif not is_built_in(stage) or isinstance(stage, MapObservation | SwapAxes):  # The axes may be anywhere now.
            fronting = {} if key is None else fronting | {key: None}
        elif isinstance(stage, _READING_ROWS) and (culprit := fronting.get(key)):
            raise ValueError(
                f"{describe(stage)} takes the first axis for the height, but {describe(culprit)} has put another in "
                f"front of it: put {stage_name(stage)} before {stage_name(culprit)}"
            )


def _puts_an_axis_first(stage: Any) -> bool:
    moves = isinstance(stage, FrameStack | AddAxis | MergeChannels) and stage.axis == 0
    return is_built_in(stage) and (moves or isinstance(stage, ChannelsFirst))


def _with_keys(stages: Sequence[Processor], key: str | None) -> Iterator[tuple[str | None, Processor]]:
    """The innermost stages, each with the entry that an OnKey runs it on."""
    for stage in stages:
        if isinstance(stage, Composite) and is_built_in(stage):
            yield from _with_keys(stage.inner_stages(), getattr(stage, "key", key))
        else:
            yield key, stage
