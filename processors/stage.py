"""What a processor is, and what can be asked of any stage."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import dm_env

Processor = Callable[[dm_env.TimeStep], dm_env.TimeStep | None]
_T = TypeVar("_T")


class Composite:
    """A stage that holds others. Editing by name and seeding go inside it."""

    def inner_stages(self) -> Sequence[Processor]:
        """The stages directly inside this one, in order."""
        raise NotImplementedError

    def with_stages(self, stages: Sequence[Processor]) -> Any:
        """A stage like this one, around other stages."""
        raise NotImplementedError


def walk(*stages: Processor) -> Iterator[Processor]:
    """Each of `stages`, followed by those inside it at any depth."""
    for stage in stages:
        yield stage
        if isinstance(stage, Composite):
            yield from walk(*stage.inner_stages())


def require_stages(stages: Sequence[Any]) -> None:
    for stage in stages:
        if isinstance(stage, type) or not callable(stage):
            raise TypeError(
                f"a stage must be a function or a callable object, got {stage!r:.100}. "
                "Write Sequential(MaxPool(), my_function)"
            )


def copied(stages: _T) -> _T:
    try:
        return copy.deepcopy(stages)
    except TypeError as error:
        raise TypeError(f"a processor must survive copy.deepcopy ({error}): give it __deepcopy__") from error


def reset(processor: Processor) -> None:
    """Makes a processor forget its episode. One without `reset()`, such as a function, is left alone."""
    if hasattr(processor, "reset"):
        processor.reset()


def stage_name(stage: Processor) -> str:
    """The name of a stage's function or class, by which errors, edits and golden files know it."""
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
