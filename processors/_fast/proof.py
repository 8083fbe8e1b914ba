"""The definition has the last word: the engine stands in only for code that it was proven against.

That is code whose source has the fingerprint in `fingerprints.py`, and that nobody has patched since its import.
"""

from __future__ import annotations

import functools
import importlib
import pathlib
import sys
import zlib
from collections.abc import Container, Iterator, Mapping
from types import FunctionType, ModuleType
from typing import Any

from . import kernels
from .fingerprints import FINGERPRINTS

PACKAGE = __name__.partition(".")[0]
NO_FAST_FORM = "the engine has no fast form of it"
_ADDED_BY_PYTHON = {"__slotnames__", "__warningregistry__", "__annotations__", "__annotations_cache__"}

_edited: set[str] = set()
_unwatched: list[Any] = []  # Native code watches them from the first plan on.
# The namespaces of each module and class as they were imported: their name, what they are now, and a copy.
_imported: dict[Any, list[tuple[str, Mapping[str, Any], dict[str, Any]]]] = {}


def fingerprint(module: ModuleType) -> int | None:
    """None where the source is not a file, as in a frozen program."""
    try:
        return zlib.crc32(pathlib.Path(str(module.__file__)).read_bytes().replace(b"\r\n", b"\n"))
    except OSError:
        return None


def remember(package: str) -> None:
    """Notes the definitions in `package`. Its `__init__` calls this, before anyone else can have patched them."""
    for name, proven in FINGERPRINTS.items():
        if f"{PACKAGE}.{name}".startswith(f"{package}."):
            try:
                module = importlib.import_module(f"{PACKAGE}.{name}")
            except ModuleNotFoundError:  # Whoever has removed it has edited the modules that imported it, too.
                continue
            if fingerprint(module) != proven:
                _edited.add(module.__name__)
            _remember_module(module)


def _remember_module(module: ModuleType) -> None:
    namespace, name = vars(module), module.__name__
    tables = {f"{name}.{key}": value for key, value in namespace.items() if key.isupper() and type(value) is dict}
    _imported[name] = [(label, table, dict(table)) for label, table in ({name: namespace} | tables).items()]
    _unwatched.extend([namespace, *tables.values()])
    for kind in namespace.values():
        if isinstance(kind, type) and kind.__module__ == name:
            for base in [base for base in _patchable_bases(kind) if base not in _imported]:
                _imported[base] = [(base.__name__, vars(base), dict(vars(base)))]
                _unwatched.append(base)


def _patchable_bases(code: Any) -> list[type]:
    return [base for base in getattr(code, "__mro__", ()) if base.__module__ != "builtins"]


def dependencies(module: str, among: Container[str]) -> list[str]:
    """`module`, and those that it has imported anything from, at any depth."""
    found = [module]
    for name in found:
        namespace = _imported[name][0][2] if name in _imported else vars(sys.modules[name])
        for value in namespace.values():
            home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
            if home in among and home not in found:
                found.append(str(home))
    return found


def objection(part: Any) -> str | None:
    """Why the engine cannot stand in for an object, a class or a function. None if it can."""
    if isinstance(part, type | FunctionType):
        known = part.__module__ in _imported and (isinstance(part, FunctionType) or part in _imported)
        return _objection_to_code(part, _version()) if known else NO_FAST_FORM
    kind = type(part)
    patched = [key for key in getattr(part, "__dict__", ()) if callable(getattr(kind, key, None))]
    return objection(kind) or (f"{patched[0]} is patched on this {kind.__name__}" if patched else None)


def _version() -> int:
    """A number that grows whenever a remembered namespace changes."""
    while _unwatched:
        kernels.module().watch_namespace(_unwatched.pop())
    return kernels.module().namespaces_version()


@functools.lru_cache(maxsize=256)
def _objection_to_code(code: Any, version: int) -> str | None:
    modules = dependencies(code.__module__, _imported)
    for module in modules:
        if module in _edited:
            return f"the source of {module} has been edited"
    patches = (name for owner in [*_patchable_bases(code), *modules] for name in _patches(owner))
    return next((f"{name} is patched" for name in patches), None)


def _patches(owner: Any) -> Iterator[str]:
    for label, now, imported in _imported[owner]:
        for key in (now.keys() | imported.keys()) - _ADDED_BY_PYTHON:
            if key not in now or key not in imported or now[key] is not imported[key]:
                yield f"{label}.{key}"


class Inspection:
    """The parts that a plan rests on. Its guard holds until one of them, or any definition, is changed."""

    def __init__(self) -> None:
        self.parts: list[tuple[Any, list[str]]] = []

    def objection(self, part: Any, *settings: str) -> str | None:
        """As the function. From now on `part` is watched, and so are the attributes named in `settings`."""
        if type(part) in _imported:
            self.parts.append((part, list(settings)))
        return objection(part)

    def guard(self) -> Any:
        return kernels.module().Guard(self.parts)
