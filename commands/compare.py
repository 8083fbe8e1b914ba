"""Usage: framestep compare A [B] [--environment_name=pong] [--output=difference.png]

A and B are each a recipe, or module:function that returns a Gymnasium, dm_env or Stable-Baselines3
environment. Two recipes: lists the settings that differ, and measures the pixels on the same raw frames.
With an environment: plays both sides with one seed and the same actions, names the first difference, and
exits with 1 if there is one. An environment alone: names the recipe that matches, or the nearest.
An environment's own game is used where it can be seen. Flags that change a recipe apply to every recipe.
A recipe is a name, module:name or a .json file, and --recipe gives the last side.
"""

from __future__ import annotations

from absl import flags as absl_flags

from .. import flags, golden
from .._internal import imports

SHARED_FLAGS = ("environment_name", "seed", *flags.RECIPE_FLAGS)


def define_flags() -> None:
    absl_flags.DEFINE_integer("steps", 500, "Steps to play.")
    absl_flags.DEFINE_string("output", None, "A .png for both sides and their difference.")


def main(arguments: list[str]) -> int:
    arguments += [flags.FLAGS.recipe] * flags.FLAGS["recipe"].present
    if not 1 <= len(arguments) <= 2:
        raise ValueError(f"compare takes two recipes or module:function, or one module:function, got {len(arguments)}")
    sides = [imports.load(side) if ":" in side and not side.lower().endswith(".json") else side for side in arguments]
    given = flags.FLAGS
    comparison = golden.compare(
        *sides,
        game=given.environment_name if given["environment_name"].present else None,
        seed=given.seed,
        steps=given.steps,
        output=given.output,
        **flags.given_overrides(),
    )
    print(comparison)
    if given.output is not None:
        print(f"wrote {given.output}")
    return 0 if comparison or comparison.kind == "settings" else 1
