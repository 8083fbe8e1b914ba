"""Each published preprocessing protocol as a short declaration."""

from .._internal import patches
from .catalog import get, names, register
from .declarations import Fire, Lives, Noops, Observe
from .ptan import wrap_atlantis, wrap_demon_attack_test, wrap_dqn_light, wrap_pacman
from .recipe import Recipe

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

patches.remember(__name__)
