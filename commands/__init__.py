"""The `framestep` command. Each module here is one subcommand, and only parses and prints.

A subcommand has a docstring, which is its help; SHARED_FLAGS, the names that it takes from
`framestep.flags`; `define_flags()`, for its own; and `main(arguments)`, which returns the exit status.
"""

from __future__ import annotations

import importlib
import os
import sys
import textwrap
from typing import Any

from absl import flags as absl_flags

from .._internal import checks, flag_files

_SUMMARIES = {
    "run": "play a game with the random agent",
    "recipes": "show how the recipes differ",
    "show": "draw what each stage makes of a game",
    "golden": "record and verify golden hashes",
    "compare": "find where two recipes or environments differ",
    "replay": "verify recorded games, or write one as a video",
    "train": "train the DQN agent",
    "evaluate": "score an agent over games and seeds",
    "report": "compare algorithms over games and training runs",
}
_HELP = {"help", "--help", "-help", "-h", "--helpfull", "--helpshort"}
_USER_ERRORS = (absl_flags.Error, ValueError, TypeError, OSError, ImportError, RuntimeError, MemoryError)


def main(argv: list[str] | None = None) -> int:
    try:
        status = _dispatch(sys.argv[1:] if argv is None else argv)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        print("framestep: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:  # As after `| head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except _USER_ERRORS as error:
        if os.environ.get("FRAMESTEP_TRACEBACK"):
            raise
        print("framestep:", " ".join(str(error).split()) or type(error).__name__, file=sys.stderr)
        return 2


def _dispatch(argv: list[str]) -> int:
    if not argv or argv[0] in _HELP:
        print("Usage: framestep COMMAND [--flag=value ...]\n\nCommands:")
        print("\n".join(f"  {name:10}{summary}" for name, summary in _SUMMARIES.items()))
        print(f"\nFlags that choose the game and the recipe:\n{_describe_flags(_shared_flag_names())}")
        print("\n`framestep COMMAND --help` lists a command's own flags.")
        return 0
    if argv[0] == "--version":
        print("framestep", importlib.import_module("..", __name__).__version__)
        return 0

    name = checks.choice("command", argv[0], _SUMMARIES)
    command: Any = importlib.import_module(f".{name}", __name__)
    _shared_flag_names()
    flags = absl_flags.FLAGS
    before = {key: flags[key] for key in flags}
    command.define_flags()
    own = [key for key in flags if flags[key] is not before.get(key)]
    accepted = list(dict.fromkeys([*own, *command.SHARED_FLAGS]))
    if (_HELP - {"help"}) & set(argv):
        print(command.__doc__.strip())
        print(f"\nFlags:\n{_describe_flags(accepted)}" if accepted else "", end="\n" if accepted else "")
        return 0

    _, *arguments = flags(flag_files.expanded(argv))
    for key in flags:
        if flags[key].present and key not in accepted:
            raise ValueError(f"`{name}` does not take --{key}: see `framestep {name} --help`")
    return command.main(arguments)


def _shared_flag_names() -> list[str]:
    """Defines the shared flags, as a side effect of the import."""
    return ["environment_name", "seed", *importlib.import_module("..flags", __name__).RECIPE_FLAGS]


def _describe_flags(names: list[str]) -> str:
    overrides = set(_shared_flag_names()) - {"environment_name", "seed", "recipe"}
    lines = []
    for name in names:
        flag = absl_flags.FLAGS[name]
        hides_default = name in overrides or flag.default in (None, [], "")
        text = flag.help if hides_default else f"{flag.help} (default: {flag.default})"
        label = f"  --{'[no]' if flag.boolean else ''}{name}"
        lines.append(textwrap.fill(text, 110, initial_indent=f"{label:35} ", subsequent_indent=" " * 36))
    lines.append(f"{'  --flagfile':35} Reads flags from a file, one on each line.")
    if overrides & set(names):
        lines.append("A setting that is not given keeps the recipe's value.")
    return "\n".join(lines)


def refuse_arguments(arguments: list[str]) -> None:
    """For commands that take flags only."""
    if arguments:
        raise ValueError(f"unexpected argument {arguments[0]!r}: settings are given as --flag=value")
