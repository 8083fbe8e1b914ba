"""Finding a recipe: by name, in a module, or in a file."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any

from .._internal import checks, files, imports
from .catalog import BUILT_IN
from .recipe import FILE_VERSION, Recipe

MAX_FILE_BYTES = 1 << 20
# A release without these built-in recipes let programs register their names.
_ONCE_FREE = ("rainbow", "spr", "seed_rl")
_REGISTERED: dict[str, Recipe] = {}


def names() -> tuple[str, ...]:
    """What `get` takes by name: the built-in recipes, and then those that were registered."""
    return tuple(BUILT_IN | _REGISTERED)


def register(recipe: Recipe) -> None:
    """Makes a recipe known by its name, in this process. A later one of the same name replaces it."""
    if not isinstance(recipe, Recipe):
        raise TypeError(f"register takes a Recipe, got {recipe!r:.100}")
    name = _spelling(recipe.name)
    is_taken = name in BUILT_IN and name not in _ONCE_FREE
    if is_taken or not re.fullmatch(r"\w+", name):
        problem = "is the name of a built-in recipe" if is_taken else "is not letters, digits and underscores"
        raise ValueError(f'{recipe.name!r:.100} {problem}: register recipe.replace(name="mine")')
    _REGISTERED[name] = recipe


def get(recipe: str | os.PathLike[str] | Recipe, /, **overrides: Any) -> Recipe:
    """Finds a recipe.

    Args:
        recipe: A name, the path of a `.json` file, `module:name` for a recipe in your own code, or a recipe.
        **overrides: New values of its fields, as in `Recipe.replace`.
    """
    if isinstance(recipe, Mapping):  # As `to_dict` gives, and Gymnasium's `EnvSpec.from_json`.
        recipe = Recipe.from_dict(recipe)
    elif isinstance(recipe, os.PathLike) or (isinstance(recipe, str) and recipe.lower().endswith(".json")):
        recipe = _read(recipe)
    elif isinstance(recipe, str) and ":" in recipe:
        recipe = _import(recipe)
    elif isinstance(recipe, str) and not re.search(r"[./\\]", recipe):
        known = BUILT_IN | _REGISTERED
        recipe = known[checks.choice("recipe", _spelling(recipe), known)]
    elif not isinstance(recipe, Recipe):
        raise ValueError(
            f"unknown recipe {recipe!r:.100}. Give a name, a file that ends in .json, module:name as in mine:RECIPE, "
            "or a Recipe. For a pipeline of your own, give recipes.Recipe(stages=pipeline)"
        )
    return recipe.replace(**overrides) if overrides else recipe


def built_in_base(recipe: Recipe) -> Recipe | None:
    """The built-in recipe that `recipe` derives from. Stored files name it, so it is never a registered one."""
    base = BUILT_IN.get(recipe.name)
    # Users named recipes of their own after these protocols before there were built-in ones that list stages.
    return None if base is None or (base.stages is not None and recipe.stages is None) else base


def _spelling(name: str) -> str:
    return name.strip().lower().replace("-", "_")


def _import(reference: str) -> Recipe:
    found = imports.load(reference)
    if not isinstance(found, Recipe):
        raise TypeError(f"{reference} must be a recipes.Recipe, got a {type(found).__name__}")
    return found


def _read(path: str | os.PathLike[str]) -> Recipe:
    settings = files.read_json(path, MAX_FILE_BYTES, "a recipe", "`Recipe.save` writes an example")
    try:
        if isinstance(settings, dict) and (version := settings.pop("version", FILE_VERSION)) != FILE_VERSION:
            raise ValueError(f'its "version" is {version!r:.40}, and this framestep reads {FILE_VERSION}')
        return Recipe.from_dict(settings)
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise ValueError(f"{path} is not a valid recipe: {error}") from error
