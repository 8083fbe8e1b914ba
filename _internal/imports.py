"""Late imports: the packages of an extra, and the user's own code, named as `module:function`."""

from __future__ import annotations

import importlib
import os
import pkgutil
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any


def require(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f'this needs {module} ({error}). Run: pip install "framestep[{extra}]"') from error


def load_function(reference: str) -> Callable[..., Any]:
    found = load(reference)
    if not callable(found):
        raise TypeError(f"{reference} must be a function, got a {type(found).__name__}")
    return found


def load(reference: str) -> Any:
    """The object that `reference` names. As with `python -m`, the current folder is searched first."""
    module, _, name = (part.strip() for part in str(reference).partition(":"))
    if not all(word.isidentifier() for word in f"{module}.{name}".split(".")):
        raise ValueError(
            f"expected module:function, got {reference!r:.200}. For build() in mine/setups.py, write mine.setups:build"
        )
    if (folder := os.getcwd()) not in sys.path:
        sys.path.insert(0, folder)  # It stays, since the module may import its neighbours later.
    importlib.invalidate_caches()
    try:
        return pkgutil.resolve_name(f"{module}:{name}")
    except (ModuleNotFoundError, AttributeError) as error:
        raise ImportError(
            f"cannot import {reference}: {error}. Name the module without .py, in {folder} or on PYTHONPATH, "
            "and something at its top level"
        ) from error
