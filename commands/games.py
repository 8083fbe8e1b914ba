"""Usage: framestep games

Lists the names that --environment_name takes, one on each line.
"""

from __future__ import annotations

from .. import environments
from . import refuse_arguments

SHARED_FLAGS = ()


def define_flags() -> None:
    """This command has none."""


def main(arguments: list[str]) -> int:
    refuse_arguments(arguments)
    print(*environments.games(), sep="\n")
    return 0
