"""Where frames come from: an Atari game's name, or a function that builds any other environment."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import ale_py
import dm_env
import gymnasium

from .._internal import imports
from .adapters.atari_frames import AtariFrames
from .adapters.from_dm_env import FromDmEnv
from .adapters.from_gymnasium import FromGymnasium
from .base import closed_on_error, has_lives
from .games import game_name

# An Atari game's name, a function that builds a Gymnasium or dm_env environment, or that function as `module:function`.
Game = str | Callable[[], Any]


def is_reference(game: Any) -> bool:
    """Whether `game` is `module:function`. Gymnasium's ids may start with a module too, as `ale_py:Pong` does."""
    if not isinstance(game, str):
        return False
    module, _, function = (part.strip() for part in game.partition(":"))
    is_id = module == "ale_py" or function in gymnasium.registry
    return not is_id and all(name.isidentifier() for name in f"{module}.{function}".split("."))


def is_function(game: Any) -> bool:
    """Whether `game` is a function, or names one. Otherwise it must be the name of an Atari game."""
    labels_a_lambda_or_a_partial = isinstance(game, str) and ":" in game and ("<" in game or "(" in game)
    return callable(game) or is_reference(game) or labels_a_lambda_or_a_partial


def game_label(game: Game) -> str:
    """What messages and stored files call a game: ale-py's name, or `module:function`. It imports nothing.

    A label is its own label. If `is_reference(label)` is false for a function, as for a lambda, it cannot be loaded.
    """
    if isinstance(game, functools.partial):
        given = [*map(_argument_label, game.args), *(f"{k}={_argument_label(v)}" for k, v in game.keywords.items())]
        return f"{game_label(game.func)}({', '.join(given)})"
    if callable(game):
        named: Any = game if hasattr(game, "__qualname__") else type(game)
        return f"{named.__module__}:{named.__qualname__}{'' if named is game else '(...)'}"
    if is_reference(game):
        return "".join(game.split())
    return game if is_function(game) else game_name(game)


def _argument_label(value: Any) -> str:
    return game_label(value) if callable(value) else repr(value)


def build_frames(game: Game, seed: int | None = None) -> Any:
    """Calls a function, or `module:function`, and returns its environment as one that gives (frame, lives)."""
    if not callable(game) and not is_reference(game):
        raise ValueError(f"{game!r:.200} cannot be imported: define the function at the top level of a module")
    built = (game if callable(game) else imports.load_function(game))()
    if not isinstance(built, gymnasium.Env | dm_env.Environment):
        raise TypeError(f"{game_label(game)} must return one Gymnasium or dm_env environment, got {built!r:.100}")
    with closed_on_error(built):
        frames = frames_of(built)
    if seed is not None:
        frames.reseed(seed)
    return frames


def frames_of(environment: Any) -> Any:
    """A Gymnasium or dm_env environment behind the adapter that makes it give (frame, lives)."""
    if isinstance(environment, gymnasium.Env):
        adapter = AtariFrames if isinstance(environment.unwrapped, ale_py.AtariEnv) else FromGymnasium
        return adapter(environment, any_observation=True)
    is_ready = has_lives(environment.observation_spec()) and getattr(environment, "np_random", None) is not None
    return environment if is_ready and hasattr(environment, "reseed") else FromDmEnv(environment)
