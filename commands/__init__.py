"""The `framestep` command. Each module here is one subcommand, and only parses and prints.

A subcommand has a docstring, which is its help; SHARED_FLAGS, the names that it takes from
`framestep.flags`; `define_flags()`, for its own; and `main(arguments)`, which returns the exit status.
"""

from __future__ import annotations

import difflib
import importlib
import os
import sys
import textwrap
import warnings
from typing import Any

import tqdm
from absl import flags as absl_flags

from .._internal import checks, flag_files

_SUMMARIES = {
    "run": "play a game with the random agent",
    "games": "list the Atari games",
    "recipes": "show how the recipes differ",
    "show": "draw what each stage makes of a game",
    "golden": "record and verify golden hashes",
    "compare": "find where two recipes or environments differ",
    "replay": "verify recorded games and their scores, or write one as a video",
    "train": "train the DQN agent",
    "evaluate": "score an agent over games and seeds",
    "report": "compare algorithms over games and training runs",
}
_HELP = {"--help", "-help", "-h", "--helpfull", "--helpshort"}
_USUAL_FLAGS = ("environment_name", "seed", "recipe")
_OTHER_NAMES = {
    **dict.fromkeys(("game", "env", "env_id", "env_name"), "environment_name"),
    **dict.fromkeys(("frame_skip", "frameskip"), "num_action_repeats"),
    "frame_stack": "num_stacked_frames",
}
_USER_ERRORS = (absl_flags.Error, ValueError, TypeError, OSError, ImportError, RuntimeError, MemoryError)


def main(argv: list[str] | None = None) -> int:
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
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
    if not argv or argv[0] in {"help", *_HELP}:
        print("Usage: framestep COMMAND [--flag=value ...]\n       framestep --version\n\nCommands:")
        print("\n".join(f"  {name:10}{summary}" for name, summary in _SUMMARIES.items()))
        print("\n`framestep COMMAND --help` shows a command's flags.")
        return 0
    if argv[0] == "--version":
        print("framestep", importlib.import_module("..", __name__).__version__)
        return 0

    name = checks.choice("command", argv[0], _SUMMARIES)
    command: Any = importlib.import_module(f".{name}", __name__)
    accepted = list(dict.fromkeys([*_define_own_flags(command), *command.SHARED_FLAGS]))
    if _HELP & set(argv):
        print(_help(command, accepted, full="--helpfull" in argv))
        return 0
    return command.main(_parse(argv, accepted))


def _define_own_flags(command: Any) -> list[str]:
    flags = importlib.import_module("..flags", __name__).FLAGS  # The import defines the shared flags.
    before = {key: flags[key] for key in flags}
    command.define_flags()
    return [key for key in flags if flags[key] is not before.get(key)]


def _parse(argv: list[str], accepted: list[str]) -> list[str]:
    """Sets the flags, and gives the other arguments."""
    flags = absl_flags.FLAGS
    try:
        _, *arguments = flags(flag_files.expanded(argv))
        refused = [key for key in flags if flags[key].present and key not in accepted]
    except absl_flags.UnrecognizedFlagError as error:
        refused = [error.flagname]
    for key in refused:
        meant = _OTHER_NAMES.get(key, key.replace("-", "_"))
        hints = [f" Did you mean --{name}?" for name in difflib.get_close_matches(meant, accepted, n=1)]
        raise ValueError(f"`{argv[0]}` does not take --{key}.{''.join(hints)} See `framestep {argv[0]} --help`")
    return arguments


def _help(command: Any, accepted: list[str], full: bool) -> str:
    overrides = [name for name in command.SHARED_FLAGS if name not in _USUAL_FLAGS]
    lines = [command.__doc__.strip(), ""]
    for name in accepted if full else [name for name in accepted if name not in overrides]:
        flag = absl_flags.FLAGS[name]
        text = flag.help.partition(";\n")[0]  # absl adds a sentence to the help of a flag that may be repeated.
        if name not in overrides and flag.default not in (None, [], "") and flag.default is not False:
            text += f" (default: {flag.default})"
        lines.append(_flag_line(f"{'[no]' if flag.boolean else ''}{name}", text))
    if accepted:
        lines.append(_flag_line("flagfile", "Reads flags from a file, one on each line."))
    if overrides and not full:
        lines.append("\nFlags such as --sticky_actions override the recipe's settings. --helpfull shows them all.")
    return "\n".join(lines).strip()


def _flag_line(name: str, text: str) -> str:
    return textwrap.fill(text, 110, initial_indent=f"  --{name:21} ", subsequent_indent=" " * 26)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    """Above a progress bar, and without the line of source that Python shows."""
    tqdm.tqdm.write(f"framestep: warning: {message}", file=sys.stderr)


def refuse_arguments(arguments: list[str]) -> None:
    """For commands that take flags only."""
    if arguments:
        raise ValueError(f"unexpected argument {arguments[0]!r}: settings are given as --flag=value")
