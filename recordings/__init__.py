"""Games that `record=` has stored, played again exactly through any pipeline."""

from .._internal import patches
from .dataset import Dataset
from .export import to_minari
from .game import Game, load

__all__ = ["Dataset", "Game", "load", "to_minari"]

patches.remember(__name__)
