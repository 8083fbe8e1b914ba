"""Importing this module registers every game with Gymnasium, as `framestep/pong` and so on.

`gymnasium.make` then takes the arguments of `make_gymnasium`, and `gymnasium.make_vec` those of `make_vector`,
except `wrappers`, which Gymnasium refuses there.
"""

from __future__ import annotations

import gymnasium
from gymnasium.envs.registration import EnvSpec

from .environments.games import game_name, games

__all__: list[str] = []


def spec_of(game: str) -> EnvSpec:
    """What is registered for a game."""
    game = game_name(game)
    return EnvSpec(
        f"framestep/{game}",
        entry_point="framestep:make_gymnasium",
        vector_entry_point="framestep:make_vector",
        kwargs={"game": game},
        # The environment checks the order itself. Without these two wrappers, `get_state` is within reach.
        order_enforce=False,
        disable_env_checker=True,
    )


gymnasium.registry.update({spec.id: spec for spec in map(spec_of, games())})
