"""How the files of training and evaluation name things."""

from __future__ import annotations

import dataclasses
import enum
import functools
import hashlib
import json
import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from .. import recipes
from .._internal.migrations.recipes import read_label
from ..environments import trials
from ..environments.sources import Game
from ..recipes.catalog import BUILT_IN, built_in_base, from_old_differences
from ..recipes.making import make
from ..recipes.settings import STAGE_SETTINGS

HASH_DIGITS = 12
_IN_ANY_PONG = {"mode": None, "difficulty": None, "sticky_actions": 0.0, "max_episode_frames": None}
_BEFORE_FORMULA = r'(?=[\s"]*[-=+@])'
_NEEDS_QUOTES = re.compile(r'[,;"\t\r\n]').search


def recipe_label(recipe: recipes.Recipe, function: Game | None = None) -> str:
    """The name, and all in which the recipe differs from the built-in one of that name.

    A user's code is known by what it does: in the game that `function` builds, or else in Pong.
    """
    changes = recipe.differences(built_in_base(recipe) or recipes.Recipe())
    changes |= {name: _list_label(recipe, name) for name in ("stages", "wrappers") if name in changes}
    if recipe.has_code():
        changes["pipeline"] = _code_label(recipe, function)
    return " ".join([recipe.name, *(f"{name}={value}".replace(" ", "") for name, value in changes.items())])


def names_recipe(label: str, recipe: recipes.Recipe, but_for: Collection[str] = ()) -> bool:
    """Whether `label` names this recipe, apart from a user's code and the settings `but_for`."""
    name, settings, texts = read_label(from_text(label))
    lists = {key: getattr(recipe, key) for key in ("stages", "wrappers") if key in texts}
    if name_key(name) != name_key(recipe.name) or any(texts[key] != _list_label(recipe, key) for key in lists):
        return False
    if texts.keys() == {"pipeline"}:  # It takes the place of all stages.
        but_for = [*but_for, "stages", *STAGE_SETTINGS]
    try:
        named = (built_in_base(recipe) or recipes.Recipe()).with_differences(settings | lists)
    except (ValueError, TypeError):
        return False
    return recipe.without_code().differences(named.without_code()).keys() <= set(but_for)


def label_of_old_settings(name: str, settings: Mapping[str, Any]) -> str:
    return recipe_label(from_old_differences(name if name in BUILT_IN else None, {**settings, "name": name}))


def _list_label(recipe: recipes.Recipe, name: str) -> str:
    if name == "stages":
        return _hash(repr(recipe.without_code().stages))
    return _without_addresses(recipe.wrappers).replace(" ", "")


def _code_label(recipe: recipes.Recipe, function: Game | None) -> str:
    tried = recipe if function else recipe.with_differences(_IN_ANY_PONG)
    try:
        found = trials.fingerprint(lambda: make(function or "pong", recipe=tried, seed=0))
    except Exception:  # It may refuse Pong in any way. A real fault shows again in play.
        found = None
    return found[:HASH_DIGITS] if found else _hash(_without_addresses(recipe.processor()))


def argument_label(value: Any) -> str:
    """Numbers and booleans are shown. Text may be a path or a secret, so all else is a hash."""
    text = json.dumps(value, default=_as_data, skipkeys=True)
    return f"#{_hash(text)}" if '"' in text else text


def _as_data(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "__qualname__"):
        return f"{getattr(value, '__module__', '')}:{value.__qualname__}"
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, enum.Enum):
        return str(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return type(value).__qualname__


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:HASH_DIGITS]


def _without_addresses(value: object) -> str:
    """A user's function is at another address in each process."""
    return re.sub(" at 0x[0-9a-fA-F]+", "", str(value))


def printable(name: str) -> str:
    """On one line, with control characters spelled out as in Python."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in name.replace("\xa0", " "))


@functools.lru_cache(maxsize=4096)
def as_text(name: str) -> str:
    """A CSV cell. An apostrophe keeps a spreadsheet from running it as a formula, even one that splits it at `;`."""
    return re.sub(f"(^|;){_BEFORE_FORMULA}", r"\1'", printable(name))


def from_text(cell: str) -> str:
    """The name of which `as_text` made this cell."""
    return re.sub(f"(^|;)'{_BEFORE_FORMULA}", r"\1", cell)


def csv_line(cells: Iterable[object]) -> str:
    """None is an empty cell. Whichever separator a spreadsheet expects, a cell that holds one is quoted."""
    texts = ("" if cell is None else str(cell) for cell in cells)
    return ",".join('"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES(text) else text for text in texts) + "\n"


@functools.lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """Equal for a name, for its cell, and for what a spreadsheet or a typist makes of either."""
    return " ".join(unicodedata.normalize("NFC", from_text(printable(name))).split()).lstrip("' ").casefold()


def run_key(run: str) -> str:
    """`name_key`, and equal for a whole number however a spreadsheet has written it: 1, 01, 1.0 or 1,00."""
    key = name_key(run)
    return match[1] if (match := re.fullmatch(r"0*(\d+?)([.,]00?)?", key)) else key
