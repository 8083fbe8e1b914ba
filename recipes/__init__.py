"""Each published preprocessing protocol as a short declaration."""

from .catalog import get, names
from .recipe import Recipe

__all__ = ["Recipe", "get", "names"]
