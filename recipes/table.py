"""How recipes differ, as a table made from their declarations."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..processors.stage import stage_name, walk
from .catalog import get, names
from .declarations import Noops
from .parts import is_declared
from .recipe import SETTINGS, Recipe

_PICTURE_WORDS = {
    "MaxPool": "pool",
    "EmulatorGrayscale": "gray",
    "Grayscale": "gray",
    "Resize": "resize",
    "ScaleToFloat": "floats",
    "Rescale": "floats",
    "AddAxis": "new axis",
}


def _noop_unit(recipe: Recipe) -> str | None:
    units = (wrapper.unit for wrapper in recipe.wrappers if isinstance(wrapper, Noops))
    return next(units, None)


def _picture(recipe: Recipe) -> tuple[str, ...]:
    names = map(stage_name, walk(recipe.processor()))
    return tuple(filter(None, map(_PICTURE_WORDS.get, names)))


def _is_newest_first(recipe: Recipe) -> bool:
    return any(getattr(stage, "newest_first", False) for stage in recipe.stages)


def _own_parts(recipe: Recipe) -> tuple[str, ...]:
    listed = walk(*recipe.stages, *recipe.wrappers)
    return tuple(stage_name(part) for part in listed if not is_declared(part))


_OTHER_ROWS = {"noop unit": _noop_unit, "picture": _picture, "newest first": _is_newest_first, "your own": _own_parts}


def differences(recipes: Sequence[Recipe]) -> dict[str, list[Any]]:
    """Each recipe's value, for each field in which they differ. None for a setting that is not in use."""
    values = {name: [None if each.disabled_by(name) else getattr(each, name) for each in recipes] for name in SETTINGS}
    values["pipeline"] = [recipe.pipeline for recipe in recipes]
    # The settings say nothing of the stages' order, nor of stages and arguments that no setting stands for.
    lists = {name for recipe in recipes for name in recipe.differences(recipes[0])} & {"stages", "wrappers"}
    if lists:
        values |= {title: list(map(read, recipes)) for title, read in _OTHER_ROWS.items()}
    differing = {name: row for name, row in values.items() if any(value != row[0] for value in row)}
    return differing or {name: [getattr(recipe, name) for recipe in recipes] for name in sorted(lists)}


def table(recipes: Sequence[str | Recipe] = ()) -> str:
    """A Markdown table, padded to read well as text, of the settings in which `recipes` differ."""
    chosen = [get(recipe) for recipe in recipes or names()]
    rows = [["", *(recipe.name for recipe in chosen)]]
    rows += [[field, *map(_cell, values)] for field, values in differences(chosen).items()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if callable(value):
        return "your own"
    if isinstance(value, tuple):
        return ", ".join(map(str, value)) or "-"
    return "-" if value is None else f"{value:g}" if isinstance(value, float) else str(value)
