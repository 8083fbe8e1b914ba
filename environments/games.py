"""The names of the games that ale-py ships."""

from __future__ import annotations

import functools
import re

from ale_py import roms

from .._internal import checks

# ale-py lists these two-player games, but loading one ends the process.
_UNPLAYABLE = ("combat", "joust", "maze_craze", "warlords")
_GYMNASIUM_DECORATION = re.compile(r"^ale/|(noframeskip|deterministic)?-v\d+$")


@functools.cache
def games() -> tuple[str, ...]:
    """Every playable game, by name."""
    return tuple(sorted(set(roms.get_all_rom_ids()) - set(_UNPLAYABLE)))


def game_name(name: str) -> str:
    """ale-py's name for a game, from any spelling: `MsPacman`, `ms-pacman` or `ALE/MsPacman-v5`."""
    if not isinstance(name, str):
        raise TypeError(f"a game is given by name, such as 'pong', got {name!r:.100}")
    bare = _GYMNASIUM_DECORATION.sub("", name.strip().lower())
    by_letters = {game.replace("_", ""): game for game in roms.get_all_rom_ids()}
    game = by_letters.get(re.sub(r"[-_ ]", "", bare), bare)
    if game in _UNPLAYABLE:
        raise ValueError(f"{game!r} needs two players, and ALE cannot load it: choose from environments.games()")
    return checks.choice("game", game, games())
