"""Each published preprocessing protocol as a short declaration."""

from .lookup import get, names, register
from .ptan import wrap_atlantis, wrap_demon_attack_test, wrap_dqn_light, wrap_pacman
from .recipe import Recipe
from .wrapper_declarations import Fire, Lives, Noops, Observe

__all__ = [
    "Fire",
    "Lives",
    "Noops",
    "Observe",
    "Recipe",
    "get",
    "names",
    "register",
    "wrap_atlantis",
    "wrap_demon_attack_test",
    "wrap_dqn_light",
    "wrap_pacman",
]
