"""Usage: framestep recipes [NAME ...]

Prints a table of all built-in recipes. One name prints that recipe's settings, wrappers and stages, and
several print the settings in which they differ. A recipe can also be module:name, or a .json file.
"""

from __future__ import annotations

from .. import flags, recipes
from ..recipes.recipe import SETTINGS
from ..recipes.settings import STAGE_SETTINGS
from ..recipes.table import overview, table

SHARED_FLAGS = ("recipe",)


def define_flags() -> None:
    """This command has none."""


def main(arguments: list[str]) -> int:
    arguments += [flags.FLAGS.recipe] * flags.FLAGS["recipe"].present
    if len(arguments) == 1:
        _describe(recipes.get(arguments[0]))
    elif arguments:
        print(table(arguments))
    else:
        print(overview())
        print("\nThe default is dqn_zoo. Each skips 4 frames. `framestep recipes NAME` shows all of one's settings.")
    return 0


def _describe(recipe: recipes.Recipe) -> None:
    for name in SETTINGS:
        if not recipe.disabled_by(name) and not (recipe.pipeline and name in STAGE_SETTINGS):
            print(f"{name}={getattr(recipe, name)!r}")
    print("\nWrappers, innermost first:", *(f"    {wrapper}" for wrapper in recipe.wrappers or ["none"]), sep="\n")
    print("\nStages:", recipe.processor())
