"""How the CSV files of training and evaluation name things."""

from __future__ import annotations

import dataclasses
import unicodedata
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


def printable(name: str) -> str:
    """On one line, with control characters spelled out as in Python."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in name.replace("\xa0", " "))


def as_text(name: str) -> str:
    """A CSV cell. A leading apostrophe keeps a spreadsheet from running it as a formula."""
    cell = printable(name)
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def name_key(name: str) -> str:
    """Equal for a name, for its cell, and for what a spreadsheet or a typist makes of either."""
    return " ".join(unicodedata.normalize("NFKC", printable(name)).split()).lstrip("' ").casefold()
