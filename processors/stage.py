"""What a processor is, and what can be asked of any stage."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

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


def added_later(default: Any) -> Any:
    """The dataclass field for a setting that a released class gains. Give that class `__repr__ = settings_repr`.

    What users have stored is keyed on `repr` and on `settings`, so both leave it out while it has its default.
    """
    return dataclasses.field(default=default, metadata={"added_later": True})


def settings(part: Any) -> dict[str, Any]:
    """The fields of a dataclass, without those that were `added_later` and have their default."""
    return {
        field.name: getattr(part, field.name)
        for field in dataclasses.fields(part)
        if not ("added_later" in field.metadata and getattr(part, field.name) == field.default)
    }


def settings_repr(part: Any) -> str:
    return f"{type(part).__qualname__}({', '.join(f'{name}={value!r}' for name, value in settings(part).items())})"
