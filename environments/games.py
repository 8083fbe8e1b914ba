"""The names of the games that ale-py ships."""

from __future__ import annotations

import difflib
import functools
import re

import dm_env
import gymnasium
from ale_py import roms

from .._internal import checks

# ale-py lists these two-player games, but loading one ends the process.
_UNPLAYABLE = ("combat", "joust", "maze_craze", "warlords")
# Older versions of ale-py also have ids with "-ram".
_GYMNASIUM_DECORATION = re.compile(r"^(ale|framestep)/|(-ram)?(noframeskip|deterministic)?(-v\d+)?$")


@functools.cache
def games() -> tuple[str, ...]:
    """The names of the games that can be played, in alphabetical order."""
    return tuple(sorted(set(roms.get_all_rom_ids()) - set(_UNPLAYABLE)))


@functools.cache
def _by_letters() -> dict[str, str]:
    return {game.replace("_", ""): game for game in roms.get_all_rom_ids()}


def game_name(name: str) -> str:
    """ale-py's name for a game in any spelling, such as `MsPacman` or `ms-pacman`, or any id of Gymnasium's."""
    if isinstance(name, gymnasium.Env | dm_env.Environment):
        raise TypeError(
            f"got the environment {name!r:.100} in place of a game's name: pass a function that builds it, such as "
            "`lambda: MyEnv()`, to framestep.make, or put framestep.wrap around a Gymnasium one"
        )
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
    is_another_id = spec is not None or (re.search(r"-v\d+$", name) and not _looks_like_atari(name, game))
    if is_another_id and game not in games():
        raise ValueError(
            f"unknown game {game!r:.100}: {name:.100} is no Atari game. Give a function that builds it in place of "
            f"the name, such as `lambda: gymnasium.make({name!r:.100})`, or module:function on the command line"
        )
    return checks.choice("game", game, games())


def _looks_like_atari(name: str, game: str) -> bool:
    """Whether an id that Gymnasium does not know is rather a misspelling than a game of a package not yet imported."""
    return bool(re.search("^ale/|noframeskip", name.lower()) or difflib.get_close_matches(game, games(), cutoff=0.7))
