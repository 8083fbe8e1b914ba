"""What a processor is, and what can be asked of any stage."""

from __future__ import annotations

import copy
import dataclasses
import difflib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, TypeVar

import dm_env
import numpy as np

from .._internal import checks, states
from .._internal.migrations.states import upgrade_stage

Processor = Callable[[dm_env.TimeStep], dm_env.TimeStep | None]
_T = TypeVar("_T")


class Stateful:
    """A built-in stage with state. It replaces the attributes that it names, and never changes one in place."""

    state_attributes: ClassVar[tuple[str, ...]]

    def get_state(self) -> dict[str, Any]:
        """What the stage remembers, as plain data that JSON can hold."""
        return {"version": states.VERSION, **states.encode(states.attributes_of(self))}

    def set_state(self, state: dict[str, Any]) -> None:
        """Goes on from what `get_state` of an equal stage gave."""
        saved = states.decode(state)
        states.assign(self, states.values_for(self, saved if "version" in saved else upgrade_stage(saved)))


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


# A name, or the class or function that has it.
Name = str | type | Callable[..., object]


def matches(stage: Processor, name: Name) -> bool:
    """Whether `name` is that of the stage's function, its class or a base of that class."""
    if isinstance(name, type):
        return isinstance(stage, name)
    return _text(name) in (stage_name(stage), *(kind.__name__ for kind in type(stage).__mro__[:-1]))


def find(stages: Sequence[Processor], name: Name) -> Processor:
    """The one stage that `name` matches."""
    every, text = list(walk(*stages)), _text(name)
    found = [stage for stage in every if matches(stage, name)]
    if len(found) == 1:
        return found[0]
    if found:
        problem = f"{len(found)} stages are named {text!r}, so the place is unclear. Name a neighbour instead."
    else:
        problem = f"no stage is named {text!r:.100}."
        if nearest := difflib.get_close_matches(text[:100], list(map(stage_name, every)), n=1):
            problem += f" Did you mean {nearest[0]!r}?"
    raise ValueError(f"{problem} The stages are: {_listed(stages)}")


def edited(
    stages: Sequence[Processor], name: Name, change: Callable[[Processor], Sequence[Processor]]
) -> tuple[Processor, ...]:
    """Copies of `stages`, in which what `change` makes of the named stage stands in its place."""
    copies = copied(tuple(stages))
    found = find(copies, name)
    return tuple(rewritten(copies, lambda stage: change(found) if stage is found else None))


def rewritten(parts: Sequence[Any], change: Callable[[Any], Sequence[Any] | None]) -> Iterator[Any]:
    """`parts`, uncopied, with what `change` gives in the place of each, at any depth. None keeps a part."""
    for part in parts:
        if (changed := change(part)) is not None:
            yield from changed
        elif not isinstance(part, Composite) or not any(
            change(inner) is not None for inner in walk(*part.inner_stages())
        ):
            yield part
        elif remaining := tuple(rewritten(part.inner_stages(), change)):
            yield part.with_stages(remaining)


def _text(name: Name) -> str:
    text = name if isinstance(name, str) else getattr(name, "__name__", None)
    if not isinstance(text, str):
        raise TypeError(f'a stage is named by its class or function, as in "Resize" or Resize, got {name!r:.100}')
    return text


def _listed(stages: Sequence[Processor]) -> str:
    return ", ".join(
        f"{stage_name(stage)}({_listed(stage.inner_stages())})" if isinstance(stage, Composite) else stage_name(stage)
        for stage in stages
    )


def reseed(processor: Processor, seed: int | None) -> None:
    """Gives each stage that has `reseed(seed)` a seed of its own. A ProcessedEnvironment does this by itself.

    The stages' seeds are derived from `seed`, or are random for None.
    """
    stages = list(_with_reseed(processor))
    # The key keeps these seeds apart from those that Gymnasium derives for the game.
    seeds = np.random.SeedSequence(checks.seed(seed), spawn_key=[1]).generate_state(len(stages))
    for stage, own in zip(stages, seeds.tolist(), strict=True):
        stage.reseed(own)


def _with_reseed(processor: Processor) -> Iterator[Any]:
    if hasattr(processor, "reseed"):
        yield processor
    elif isinstance(processor, Composite):
        for stage in processor.inner_stages():
            yield from _with_reseed(stage)
