"""Usage: framestep recipes [NAME ...]

Prints the settings in which the named recipes, or all of them, differ. One name prints its declaration
and its pipeline. A recipe can also be given as module:name, or as a .json file.
"""

from __future__ import annotations

from .. import flags, recipes
from ..recipes.catalog import GROUPS
from ..recipes.table import table

SHARED_FLAGS = ("recipe",)


def define_flags() -> None:
    """This command has none."""


def main(arguments: list[str]) -> int:
    arguments += [flags.FLAGS.recipe] * flags.FLAGS["recipe"].present
    if len(arguments) == 1:
        recipe = recipes.get(arguments[0])
        print(recipe, recipe.processor(), sep="\n\n")
    elif arguments:
        print(table(arguments))
    else:
        print(*map(table, GROUPS), sep="\n\n")
    return 0
