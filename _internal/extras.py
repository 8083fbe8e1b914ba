"""Late imports of the packages that only some features need."""

from __future__ import annotations

import importlib
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f'this needs {module} ({error}). In the framestep checkout, run: pip install ".[{extra}]"'
        ) from error
