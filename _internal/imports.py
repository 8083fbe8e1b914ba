"""Late imports of the packages that only some features need."""

from __future__ import annotations

import difflib
import importlib
import os
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any


def require(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f'this needs {module} ({error}). In the framestep checkout, run: pip install ".[{extra}]"'
        ) from error


def load_function(reference: str) -> Callable[..., Any]:
    found = load(reference)
    if not callable(found):
        raise TypeError(f"{reference} must be a function, got a {type(found).__name__}")
    return found


def load(reference: str) -> Any:
    """The object that `reference` names. As with `python -m`, the current folder is searched first."""
    module_name, _, path = (part.strip() for part in str(reference).partition(":"))
    if not all(name.isidentifier() for name in f"{module_name}.{path}".split(".")):
        raise ValueError(
            f"expected module:function, got {reference!r:.200}. For build() in mine/setups.py, write mine.setups:build"
        )
    found: Any = _import(module_name)
    for name in path.split("."):
        if not hasattr(found, name):
            nearest = difflib.get_close_matches(name, dir(found), n=1)
            hint = f"Did you mean {nearest[0]!r}?" if nearest else "Define it at the module's top level"
            raise ValueError(f"{getattr(found, '__file__', None) or module_name} has no {name!r}. {hint}")
        found = getattr(found, name)
    return found


def _import(name: str) -> ModuleType:
    folder = os.getcwd()
    if folder not in sys.path:
        sys.path.insert(0, folder)  # It stays, since the module may import its neighbours later.
    importlib.invalidate_caches()
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise ImportError(f"the module {name} cannot be imported: {error}") from error
        hint = "leave out .py" if name.endswith(".py") else "run from the folder that holds it, or set PYTHONPATH"
        raise ImportError(f"found no module {name!r} in {folder} or among the installed ones: {hint}") from error
