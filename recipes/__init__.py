"""Each published preprocessing protocol as a short declaration."""

from .catalog import get, names
from .ptan import wrap_atlantis, wrap_demon_attack_test, wrap_dqn_light, wrap_pacman
from .recipe import Recipe

__all__ = [
    "Recipe",
    "get",
    "names",
    "wrap_atlantis",
    "wrap_demon_attack_test",
    "wrap_dqn_light",
    "wrap_pacman",
]
