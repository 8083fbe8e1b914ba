"""What can be learnt about the game under someone's wrappers."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import ale_py
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import VectorEnv

from .. import environments

# Where Gymnasium, Stable-Baselines3, framestep and most dm_env wrappers keep what they wrap.
_INNER = ("env", "venv", "envs", "environment", "_environment", "_env")
_MOST_LAYERS = 100


class Emulator:
    """The game's name and settings, as far as an environment reveals them. Settings have a recipe's field names."""

    def __init__(self, env: Any) -> None:
        self.game: str | None = None
        self.settings: dict[str, Any] = {}
        self.frameskip: Any = 1  # That of the innermost environment, whatever the wrappers repeat.
        self._ale: ale_py.ALEInterface | None = None
        for layer in _layers(env):
            if isinstance(layer, environments.GymAtari | ale_py.AtariEnv):
                self._ale = layer.ale
            if isinstance(layer, environments.GymAtari):
                self.game = layer.game
            elif spec := _spec(layer):
                self._read(spec.kwargs)
            # The wrappers of Gymnasium and Stable-Baselines3 keep max_noops as `noop_max`.
            if isinstance(noop_max := getattr(layer, "__dict__", {}).get("noop_max"), int):
                self.settings["max_noops"] = noop_max
        if self._ale is not None:
            self.settings["sticky_actions"] = round(self._ale.getFloat("repeat_action_probability"), 6)

    def _read(self, arguments: dict[str, Any]) -> None:
        with contextlib.suppress(KeyError, ValueError):  # Other emulators have a `game` too.
            self.game = environments.game_name(arguments["game"])
        self.frameskip = arguments.get("frameskip", self.frameskip)
        for theirs, ours in ("repeat_action_probability", "sticky_actions"), ("mode",) * 2, ("difficulty",) * 2:
            if self.game and arguments.get(theirs) is not None:
                self.settings[ours] = arguments[theirs]

    def frames_played(self) -> int | None:
        """The frames since the game's reset. None if the emulator is out of reach, as in another process."""
        return None if self._ale is None else self._ale.getEpisodeFrameNumber()


def _layers(env: Any) -> Iterator[Any]:
    for _ in range(_MOST_LAYERS):
        yield env
        attributes = getattr(env, "__dict__", {})
        env = next((attributes[name] for name in _INNER if attributes.get(name) is not None), None)
        env = env[0] if isinstance(env, list | tuple) and env else env
        if env is None:
            return


def _spec(layer: Any) -> Any:
    """A Gymnasium environment's spec, or that of a vector environment's first member."""
    attributes = getattr(layer, "__dict__", {})
    if attributes.get("spec") is not None and not isinstance(layer, VectorEnv):
        return attributes["spec"] if isinstance(attributes["spec"], EnvSpec) else None
    # Asking a worker for an attribute that it lacks would end it, but every Gymnasium environment has this one.
    with contextlib.suppress(AttributeError):
        return layer.get_attr("spec")[0]
    return None
