"""Usage: framestep show --output=FILE [--environment_name=pong] [--recipe=dqn_zoo] [--pipeline=module:function]

Plays random actions. A .png output is a labelled sheet of each stage's output at the last step, from the
raw frames to the stack. A .gif output plays the game beside what the agent sees.
"""

from __future__ import annotations

from absl import flags as absl_flags

from .. import flags, golden
from . import golden as golden_command
from . import refuse_arguments

SHARED_FLAGS = golden_command.SHARED_FLAGS


def define_flags() -> None:
    absl_flags.DEFINE_string("output", None, "The .png or .gif to write.")
    golden_command.define_play_flags()


def main(arguments: list[str]) -> int:
    refuse_arguments(arguments)
    output = flags.FLAGS.output
    if output is None:
        raise ValueError("say where the picture goes: --output=stages.png or --output=game.gif")
    golden.show(output, **golden_command.what_to_play())
    print(f"wrote {output}")
    return 0
