"""What a processor is, and what can be asked of any stage."""

from __future__ import annotations

from collections.abc import Callable

import dm_env

Processor = Callable[[dm_env.TimeStep], dm_env.TimeStep | None]


def reset(processor: Processor) -> None:
    """Makes a processor forget its episode.

    Args:
        processor: Any processor. One without `reset()`, such as a function, is left alone.
    """
    if hasattr(processor, "reset"):
        processor.reset()


def stage_name(stage: Processor) -> str:
    """Names a stage, as errors and golden files do.

    Args:
        stage: Any processor.

    Returns:
        The name of its function or class.
    """
    return getattr(stage, "__name__", type(stage).__name__)


def is_built_in(stage: object) -> bool:
    """False for a user's subclass of a built-in stage too, since it may override anything."""
    return type(stage).__module__.startswith(f"{__package__}.")


def describe(stage: Processor) -> str:
    """A built-in stage with its settings, or another's name. Saved states and golden files are keyed on this."""
    return repr(stage) if is_built_in(stage) else stage_name(stage)
