"""The names of the games that ale-py ships, and what Gymnasium's ids say beyond the name."""

from __future__ import annotations

import difflib
import functools
import re
from typing import Any

import dm_env
import gymnasium
from ale_py import roms

from .._internal import checks

# ale-py lists these two-player games, but loading one ends the process.
_UNPLAYABLE = ("combat", "joust", "maze_craze", "warlords")
# Older versions of ale-py also have ids with "-ram" and "Deterministic".
_ID = re.compile(
    r"(?P<namespace>ale/|framestep/)?(?P<game>.*?)(?P<ram>-ram)?(?P<skip>noframeskip|deterministic)?"
    r"(?:-v(?P<version>\d+))?",
    re.DOTALL,
)
# The titles whose letters and digits are not those of ale-py's name.
_TITLES = {
    "3-D Tic-Tac-Toe": "tic_tac_toe_3d",
    "Atari Video Cube": "video_cube",
    "Atlantis II": "atlantis2",
    "E.T. the Extra-Terrestrial": "et",
    "Fun with Numbers": "basic_math",
    "James Bond 007": "jamesbond",
    "Kool-Aid Man": "koolaid",
    "Montezuma's Revenge": "montezuma_revenge",
    "Pitfall II": "pitfall2",
    "Pitfall II: Lost Caverns": "pitfall2",
    "Robot Tank": "robotank",
    "Swordquest: Earthworld": "earthworld",
    "Tron: Deadly Discs": "trondead",
    "Up and Down": "up_n_down",
}


@functools.cache
def games() -> tuple[str, ...]:
    """The names of the games that can be played, in alphabetical order."""
    return tuple(sorted(set(roms.get_all_rom_ids()) - set(_UNPLAYABLE)))


@functools.cache
def _by_letters() -> dict[str, str]:
    return {_letters(name): game for name, game in ({game: game for game in roms.get_all_rom_ids()} | _TITLES).items()}


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def is_title(name: str) -> bool:
    """Whether `name` is one of the titles that ale-py spells otherwise. Some look like `module:function`."""
    return _letters(name) in map(_letters, _TITLES)


def game_name(name: str) -> str:
    """ale-py's name for a game in any spelling, such as `MsPacman` or `Ms. Pac-Man`, or any id of Gymnasium's."""
    if isinstance(name, gymnasium.Env | dm_env.Environment):
        raise TypeError(
            f"got the environment {name!r:.100} in place of a game's name: pass a function that builds it, such as "
            "`lambda: MyEnv()`, to framestep.make, or put framestep.wrap around a Gymnasium one"
        )
    if not isinstance(name, str):
        raise TypeError(f"a game is given by name, such as 'pong', got {name!r:.100}")
    name = name if is_title(name) else _without_module(name)
    spec = gymnasium.registry.get(name)
    bare = _parts_of(_arguments_of(name).get("game", name))["game"]
    game = _by_letters().get(_letters(bare), bare)
    if game in _UNPLAYABLE:
        raise ValueError(f"{game!r} needs two players, and ALE cannot load it: choose from environments.games()")
    is_another_id = spec is not None or (re.search(r"-v\d+$", name) and not _looks_like_atari(name, game))
    if is_another_id and game not in games():
        raise ValueError(
            f"unknown game {game!r:.100}: {name:.100} is no Atari game. Give a function that builds it in place of "
            f"the name, such as `lambda: gymnasium.make({name!r:.100})`, or module:function on the command line"
        )
    return checks.choice("game", game, games())


def settings_of(name: str) -> dict[str, Any]:
    """The recipe's settings that a Gymnasium id stands for. A plain name, or EnvPool's `Pong-v5`, stands for none."""
    game = game_name(name)
    arguments = _arguments_of(_without_module(name)) or _arguments_by_convention(_without_module(name))
    if not arguments:
        return {}
    if arguments.get("obs_type") == "ram":
        raise ValueError(
            f"{name} gives the console's RAM, and a recipe starts from the screen: give {game!r} with "
            "observe=('ram',), or for RAM alone a recipe with recipes.Observe('ram') and Select('ram')"
        )
    if not isinstance(arguments.get("frameskip", 4), int):
        raise ValueError(
            f"{name} skips a random number of frames, which a recipe cannot: give {game!r} for the recipe's frame "
            f"skip, or use framestep.wrap(gymnasium.make({name!r}), num_action_repeats=1) for that id's own"
        )
    # ale-py passes the defaults of these in every id, and a default is nothing that the user has named.
    others = {key: arguments[key] for key in ("full_action_space", "mode", "difficulty") if arguments.get(key)}
    return {"sticky_actions": arguments.get("repeat_action_probability", 0.25), **others}


def _without_module(name: str) -> str:
    """An id may start with a module for Gymnasium to import."""
    return name.strip().rpartition(":")[2]


def _parts_of(name: str) -> dict[str, Any]:
    return _ID.fullmatch(name.lower()).groupdict()  # type: ignore[union-attr]


def _arguments_of(name: str) -> dict[str, Any]:
    """Those of a registered Atari id. A user may have registered a game under any name."""
    spec = gymnasium.registry.get(name)
    return spec.kwargs if spec and "AtariEnv" in str(spec.entry_point) else {}


def _arguments_by_convention(name: str) -> dict[str, Any]:
    """For the ids that this version of ale-py does not register, and for other spellings."""
    parts = _parts_of(name)
    is_old = parts["namespace"] is None and (parts["skip"] or parts["ram"] or parts["version"] in ("0", "4"))
    if not is_old and parts["namespace"] != "ale/":
        return {}
    return {
        "obs_type": "ram" if parts["ram"] else "rgb",
        "frameskip": (2, 5) if is_old and not parts["skip"] else 4,
        "repeat_action_probability": 0.0 if is_old and parts["version"] != "0" else 0.25,
    }


def _looks_like_atari(name: str, game: str) -> bool:
    """Whether an id that Gymnasium does not know is rather a misspelling than a game of a package not yet imported."""
    return bool(re.search("^ale/|noframeskip", name.lower()) or difflib.get_close_matches(game, games(), cutoff=0.7))
