"""The names of the games that ale-py ships."""

from __future__ import annotations

import functools
import re

import gymnasium
from ale_py import roms

from .._internal import checks

# ale-py lists these two-player games, but loading one ends the process.
_UNPLAYABLE = ("combat", "joust", "maze_craze", "warlords")
# Older versions of ale-py also have ids with "-ram".
_GYMNASIUM_DECORATION = re.compile(r"^(ale|framestep)/|(-ram)?(noframeskip|deterministic)?(-v\d+)?$")


@functools.cache
def games() -> tuple[str, ...]:
    """Lists the games that can be played.

    Returns:
        Their names, in alphabetical order.
    """
    return tuple(sorted(set(roms.get_all_rom_ids()) - set(_UNPLAYABLE)))


@functools.cache
def _by_letters() -> dict[str, str]:
    return {game.replace("_", ""): game for game in roms.get_all_rom_ids()}


def game_name(name: str) -> str:
    """Finds the game that a name means.

    Args:
        name: Any spelling, such as `MsPacman` or `ms-pacman`, or any id that Gymnasium takes for the game.

    Returns:
        ale-py's name for the game.
    """
    if not isinstance(name, str):
        raise TypeError(f"a game is given by name, such as 'pong', got {name!r:.100}")
    name = name.strip().rpartition(":")[2]  # An id may start with a module for Gymnasium to import.
    spec = gymnasium.registry.get(name)
    if spec and "AtariEnv" in str(spec.entry_point):  # A user may have registered the game under any name.
        name = spec.kwargs.get("game", name)
    bare = _GYMNASIUM_DECORATION.sub("", name.lower())
    game = _by_letters().get(re.sub(r"[-_ ]", "", bare), bare)
    if game in _UNPLAYABLE:
        raise ValueError(f"{game!r} needs two players, and ALE cannot load it: choose from environments.games()")
    return checks.choice("game", game, games())
