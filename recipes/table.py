"""How recipes differ, as a table made from their declarations."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .catalog import get, names
from .recipe import FIELDS, Recipe, in_effect


def differences(recipes: Sequence[Recipe]) -> dict[str, list[Any]]:
    """Each recipe's value, for each field in which they differ. None for a setting that is not in use."""
    values = {field: [in_effect(recipe, field) for recipe in recipes] for field in FIELDS if field != "name"}
    return {field: row for field, row in values.items() if any(value != row[0] for value in row)}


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
