"""How the files of training and evaluation name things."""

from __future__ import annotations

import functools
import hashlib
import re
import unicodedata
from collections.abc import Iterable

from .. import golden, recipes
from ..recipes.lookup import built_in_base
from ..recipes.overrides import changed_fields
from ..recipes.recipe import has_code, without_code

_BEFORE_FORMULA = r'(?=[\s"]*[-=+@])'
_NEEDS_QUOTES = re.compile(r'[,;"\t\r\n]').search


def recipe_label(recipe: recipes.Recipe) -> str:
    """The name, and every setting in which the recipe differs from the built-in one of that name."""
    changes = changed_fields(built_in_base(recipe) or recipes.Recipe(), recipe)
    changes.pop("name", None)
    if recipe.cap_counts_reset:  # Stored files give the plain name to a recipe from before its cap was corrected.
        changes.pop("cap_counts_reset", None)
    if has_code(recipe):
        changes["pipeline"] = pipeline_hash(recipe)[:12]
    if changes.get("stages") is not None:
        changes["stages"] = hashlib.sha256(repr(without_code(recipe).stages).encode()).hexdigest()[:12]
    if changes.get("wrappers") is not None:
        changes["wrappers"] = _without_addresses(changes["wrappers"])
    return " ".join([recipe.name, *(f"{name}={value}".replace(" ", "") for name, value in changes.items())])


def pipeline_hash(recipe: recipes.Recipe) -> str:
    """The golden hash of the pipeline. One that takes other frames than Atari's is known by its stages' names."""
    try:
        return golden.fingerprint(recipe)
    except Exception:  # A user's stage may refuse those frames in any way. A real fault shows again in play.
        return hashlib.sha256(_without_addresses(recipe.processor()).encode()).hexdigest()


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
