"""Usage: framestep recipes [NAME ...]

Prints the settings in which the named recipes, or all of them, differ. One name prints its declaration
and its pipeline.
"""

from __future__ import annotations

from .. import recipes
from ..recipes.table import table

SHARED_FLAGS = ()
_NUM_LIBRARIES = 6  # The catalog lists the libraries' protocols first; all ten would be too wide.


def define_flags() -> None:
    """This command has none."""


def main(arguments: list[str]) -> int:
    if len(arguments) == 1:
        recipe = recipes.get(arguments[0])
        print(recipe, recipe.processor(), sep="\n\n")
    elif arguments:
        print(table(arguments))
    else:
        print(table(recipes.names()[:_NUM_LIBRARIES]), table(recipes.names()[_NUM_LIBRARIES:]), sep="\n\n")
    return 0
