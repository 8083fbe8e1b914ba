"""Importing this module registers every game with Gymnasium, as `framestep/pong` and so on.

`gymnasium.make` then takes the arguments of `make_gymnasium`, and `gymnasium.make_vec` those of `make_vector`,
except `wrappers`, which Gymnasium refuses there.
"""

from __future__ import annotations

import sys

import gymnasium
from gymnasium.envs.registration import EnvSpec

from .environments.games import games
from .environments.sources import Game, game_label, is_function

__all__: list[str] = []


def spec_of(game: Game) -> EnvSpec:
    """What is registered for an Atari game. A function gets the same spec under an id that is not registered."""
    if is_function(game):
        name, game = "own_game", _importable(game)
    else:
        name = game = game_label(game)
    return EnvSpec(
        f"framestep/{name}",
        entry_point="framestep:make_gymnasium",
        vector_entry_point="framestep:make_vector",
        kwargs={"game": game},
        # The environment checks the order itself. Without these two wrappers, `get_state` is within reach.
        order_enforce=False,
        disable_env_checker=True,
    )


def _importable(game: Game) -> Game:
    """`module:function`, which JSON can hold, if another process would find the function by it."""
    module, _, name = game_label(game).partition(":")
    return f"{module}:{name}" if module != "__main__" and getattr(sys.modules.get(module), name, None) is game else game


gymnasium.registry.update({spec.id: spec for spec in map(spec_of, games())})
