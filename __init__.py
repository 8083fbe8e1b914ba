"""Atari preprocessing for reinforcement learning: every well-known protocol, bit for bit."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .environments._engine.report import explain
    from .recipes.making import make, make_gymnasium, wrap
    from .recipes.vectors import make_sb3, make_vector

__all__ = ["explain", "make", "make_gymnasium", "make_sb3", "make_vector", "wrap"]

_HOMES = {
    "explain": "environments._engine.report",
    "make": "recipes.making",
    "make_gymnasium": "recipes.making",
    "make_sb3": "recipes.vectors",
    "make_vector": "recipes.vectors",
    "wrap": "recipes.making",
}
_SUBPACKAGES = ("agents", "environments", "golden", "processors", "recipes", "recordings", "registration")


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `import framestep` loads neither NumPy nor the emulator."""
    if name in __all__:
        return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
    if name in _SUBPACKAGES:
        return importlib.import_module(f".{name}", __name__)
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version(__name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBPACKAGES]
