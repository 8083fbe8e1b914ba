"""How the CSV files of training and evaluation name things."""

from __future__ import annotations

import dataclasses
from typing import Any

from .. import golden, recipes


def changed_fields(base: recipes.Recipe, recipe: recipes.Recipe) -> dict[str, Any]:
    names = [field.name for field in dataclasses.fields(recipe) if field.name != "name"]
    return {name: getattr(recipe, name) for name in names if getattr(recipe, name) != getattr(base, name)}


def recipe_label(recipe: recipes.Recipe) -> str:
    """The name, and every setting in which the recipe differs from the built-in one of that name."""
    changes = changed_fields(recipes.get(recipe.name) if recipe.name in recipes.names() else recipes.Recipe(), recipe)
    if recipe.pipeline is not None:
        changes["pipeline"] = golden.fingerprint(recipe.processor())[:12]
    return " ".join([recipe.name, *(f"{name}={value}".replace(" ", "") for name, value in changes.items())])


def as_text(cell: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the cell as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
