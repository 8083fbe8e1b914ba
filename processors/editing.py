"""Finding and editing stages by name, at any depth. Pipelines and recipes share it."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from .stage import Composite, Processor, copied, stage_name, walk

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
