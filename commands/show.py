"""Usage: framestep show --output=FILE [--environment_name=pong] [--recipe=dqn_zoo] [--pipeline=module:function]

Plays random actions. A .png output is a labelled sheet of each stage's output at the last step, from the
raw frames to the stack. A .gif output plays the game beside what the agent sees.
"""

from __future__ import annotations

from absl import flags as absl_flags

from .. import _loading, flags, golden
from . import refuse_arguments

SHARED_FLAGS = ("environment_name", "seed", *flags.RECIPE_FLAGS)


def define_flags() -> None:
    absl_flags.DEFINE_string("output", None, "The .png or .gif to write.")
    absl_flags.DEFINE_string("pipeline", None, "module:function that builds your own processor, or is one.")
    absl_flags.DEFINE_integer("steps", 100, "Steps to play.")


def main(arguments: list[str]) -> int:
    refuse_arguments(arguments)
    given = flags.FLAGS
    if given.output is None:
        raise ValueError("say where the picture goes: --output=stages.png or --output=game.gif")
    golden.show(
        given.output,
        None if given.pipeline is None else _loading.load_function(given.pipeline),
        game=given.environment_name,
        recipe=given.recipe,
        seed=given.seed,
        steps=given.steps,
        **flags.given_overrides(),
    )
    print(f"wrote {given.output}")
    return 0
