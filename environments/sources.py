"""Where frames come from: an Atari game's name, or a function that builds any other environment."""

from __future__ import annotations

import functools
import hashlib
import inspect
import os
import re
from collections.abc import Callable, Mapping
from typing import Any

import ale_py
import dm_env
import gymnasium
import numpy as np

from .._internal import imports
from .adapters.atari_frames import AtariFrames
from .adapters.from_dm_env import FromDmEnv
from .adapters.from_gymnasium import FromGymnasium
from .base import has_lives
from .games import game_name, is_title

# An Atari game's name, a function that builds a Gymnasium or dm_env environment, or that function as `module:function`.
Game = str | Callable[[], Any]

_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
_MAX_DEPTH = 4


def is_reference(game: Any) -> bool:
    """Whether `game` is `module:function`. Gymnasium's ids may start with a module too, as `ale_py:Pong` does."""
    if not isinstance(game, str):
        return False
    module, _, function = (part.strip() for part in game.partition(":"))
    is_id = module == "ale_py" or function in gymnasium.registry or is_title(game)
    return not is_id and all(name.isidentifier() for name in f"{module}.{function}".split("."))


def is_function(game: Any) -> bool:
    """Whether `game` is a function, or names one. Otherwise it must be the name of an Atari game."""
    labels_a_lambda_or_a_partial = isinstance(game, str) and ":" in game and ("<" in game or "(" in game)
    return callable(game) or is_reference(game) or labels_a_lambda_or_a_partial


def game_label(game: Game) -> str:
    """What messages and stored files call a game: ale-py's name, or `module:function`. It imports nothing.

    A partial's arguments and an object's attributes follow in brackets. Text among them may be a path or a token, so
    it is shown as a hash. A label is its own label. If `is_reference(label)` is false, it cannot be loaded.
    """
    if is_reference(game):
        return "".join(game.split())  # type: ignore[union-attr]
    if not is_function(game):
        return game_name(game)  # type: ignore[arg-type]
    return _QUOTED.sub(lambda text: _hash(text[0]), _described(game) if callable(game) else game)


def _described(value: Any, depth: int = 0) -> str:
    """Like `repr`, but equal in every process, and with all that may be private in quotes or as a hash."""

    def listed(items: Any = (), named: Any = ()) -> str:
        texts = [_described(item, depth + 1) for item in items]
        return ", ".join([*texts, *(f"{name}={_described(item, depth + 1)}" for name, item in dict(named).items())])

    kind = f"{type(value).__module__}:{type(value).__qualname__}"
    if value is None or isinstance(value, int | float | str | bytes | os.PathLike | np.generic):
        return repr(value)
    if depth > _MAX_DEPTH:
        return kind
    if isinstance(value, functools.partial):
        return f"{_described(value.func, depth)}({listed(value.args, value.keywords)})"
    if inspect.ismethod(value) and not isinstance(value.__self__, type):
        return f"{_described(value.__self__, depth)}.{value.__name__}"
    if hasattr(value, "__qualname__"):
        return f"{value.__module__}:{value.__qualname__}"
    if isinstance(value, list | tuple):
        return f"[{listed(value)}]" if isinstance(value, list) else f"({listed(value)}{',' * (len(value) == 1)})"
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{listed([key])}: {listed([item])}" for key, item in value.items()) + "}"
    if isinstance(value, set | frozenset):
        return "{" + ", ".join(sorted(listed([item]) for item in value)) + "}"
    if isinstance(value, np.ndarray):
        return f"{kind}({_hash(repr(value.tolist()))})"
    content = listed(named=vars(value)) if hasattr(value, "__dict__") else re.sub(r" at 0x\w+", "", repr(value))
    return f"{kind}({_hash(content)})"


def _hash(text: str) -> str:
    return "#" + hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:8]


def build(game: Game) -> Any:
    """Calls a function, or `module:function`, and gives its Gymnasium or dm_env environment."""
    if not callable(game) and not is_reference(game):
        raise ValueError(f"{game!r:.200} cannot be imported: define the function at the top level of a module")
    built = (game if callable(game) else imports.load_function(game))()
    if not isinstance(built, gymnasium.Env | dm_env.Environment):
        raise TypeError(f"{game_label(game)} must return one Gymnasium or dm_env environment, got {built!r:.100}")
    return built


def frames_of(environment: Any, *, allow_frameskip: bool = False) -> Any:
    """A Gymnasium or dm_env environment behind the adapter that makes it give (frame, lives)."""
    if isinstance(environment, gymnasium.Env):
        adapter = AtariFrames if isinstance(environment.unwrapped, ale_py.AtariEnv) else FromGymnasium
        return adapter(environment, any_observation=True, allow_frameskip=allow_frameskip)
    is_ready = has_lives(environment.observation_spec()) and getattr(environment, "np_random", None) is not None
    return environment if is_ready and hasattr(environment, "reseed") else FromDmEnv(environment)
