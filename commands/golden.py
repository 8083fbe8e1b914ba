"""Usage: framestep golden record FILE [--pipeline=module:function] [--overwrite] [--recipe=...]
       framestep golden verify [FILE ...] [--pipeline=module:function | --recipe=module:name]
                               [--environment_name=module:function]

`record` writes the hashes of every stage, on fixed synthetic frames and on a seeded game. `verify` plays
each file again, names the first timestep and layer that differ, and exits with 0 if none does or else 1.
Code of your own that a file was recorded from is named again, since a golden file imports none.
Without a file it checks this installation against the golden files that ship for every recipe.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from absl import flags as absl_flags

from .. import flags, golden, recipes
from .._internal import checks, imports
from ..environments.sources import is_reference
from ..golden.configuration import configure

SHARED_FLAGS = ("environment_name", "seed", *flags.RECIPE_FLAGS)


def define_flags() -> None:
    define_play_flags()
    absl_flags.DEFINE_boolean("overwrite", False, "Lets record replace a file.")


def define_play_flags() -> None:
    """Those that `show` takes too."""
    absl_flags.DEFINE_string("pipeline", None, "module:function that builds your own processor, or is one.")
    absl_flags.DEFINE_integer("steps", 100, "Steps of the game to play.")


def what_to_play() -> dict[str, Any]:
    """The flags, as the arguments that `record` and `show` share."""
    given = flags.FLAGS
    settings = {"game": given.environment_name, "recipe": given.recipe, "seed": given.seed, "steps": given.steps}
    return {"pipeline": _pipeline(), **settings, **flags.given_overrides()}


def main(arguments: list[str]) -> int:
    if not arguments:
        raise ValueError("say what to do: `framestep golden record FILE` or `framestep golden verify [FILE ...]`")
    action, *paths = arguments
    return _record(paths) if checks.choice("action", action, ("record", "verify")) == "record" else _verify(paths)


def _pipeline() -> Callable[..., Any] | None:
    return None if flags.FLAGS.pipeline is None else imports.load_function(flags.FLAGS.pipeline)


def _record(paths: list[str]) -> int:
    if len(paths) != 1:
        raise ValueError(f"record takes one file, got {len(paths)}: `framestep golden record FILE`")
    golden.record(paths[0], overwrite=flags.FLAGS.overwrite, **what_to_play())
    print(f"recorded {paths[0]}")
    return 0


def _verify(paths: list[str]) -> int:
    given = flags.FLAGS
    # Only the game and the user's own code are named again.
    game = given.environment_name if paths and given["environment_name"].present else None
    recipe = recipes.get(given.recipe) if paths and is_reference(given.recipe) else None
    code = {"environment_name": game is not None, "recipe": recipe is not None}
    for name in (*SHARED_FLAGS, "steps", "overwrite"):
        if given[name].present and not code.get(name):
            raise ValueError(f"verify takes its settings from the file: leave out --{name}")
    if not paths:
        if (reference := flags.FLAGS.pipeline) is not None:
            raise ValueError(f"name the file that {reference} is to be checked against: `framestep golden verify FILE`")
        verdicts = golden.verify_installation().values()
        print(*verdicts, sep="\n")
        return 0 if all(verdicts) else 1

    pipeline, status = _pipeline(), 0
    own = pipeline if recipe is None else configure(pipeline, recipe=recipe).recipe
    for path in paths:
        try:
            verdict = golden.verify(path, own, game=game)
        except (ValueError, TypeError, OSError) as error:  # One bad file should not hide the verdict on the others.
            print("framestep:", " ".join(str(error).split()), file=sys.stderr)
            status = 1
        else:
            print(verdict, flush=True)
            status |= not verdict
    return status
