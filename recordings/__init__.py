"""Games that `record=` has stored, played again exactly through any pipeline."""

from .dataset import Dataset
from .exporting import to_minari
from .game import Game, load

__all__ = ["Dataset", "Game", "load", "to_minari"]
