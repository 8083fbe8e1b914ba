"""The definition has the last word: the engine stands in only for code that it was proven against.

That is code whose source has the fingerprint in `fingerprints.py`, and that nobody has patched since its import.
"""

from __future__ import annotations

import importlib
import pathlib
import sys
import zlib
from collections.abc import Container, Iterator, Mapping
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from . import kernels
from .fingerprints import FINGERPRINTS

PACKAGE = __name__.partition(".")[0]
NO_FAST_FORM = "the engine has no fast form of it"
_ADDED_BY_PYTHON = {"__slotnames__", "__warningregistry__", "__annotations__", "__annotations_cache__"}

_edited: set[str] = set()
# The namespaces of each module and class as they were imported: their name, what they are now, and a copy.
_imported: dict[Any, list[tuple[str, Mapping[str, Any], dict[str, Any]]]] = {}
_verdicts: dict[Any, _Verdict] = {}


def fingerprint(module: ModuleType) -> int | None:
    """None where the source is not a file, as in a frozen program."""
    try:
        return zlib.crc32(pathlib.Path(str(module.__file__)).read_bytes().replace(b"\r\n", b"\n"))
    except OSError:
        return None


def remember(package: str) -> None:
    """Notes the definitions in `package`. Its `__init__` calls this, before anyone else can have patched them."""
    for name, proven in FINGERPRINTS.items():
        if f"{PACKAGE}.{name}".startswith(f"{package}.") and f"{PACKAGE}.{name}" not in _imported:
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
    for kind in namespace.values():
        if isinstance(kind, type) and kind.__module__ == name:
            for base in [base for base in _patchable_bases(kind) if base not in _imported]:
                _imported[base] = [(base.__name__, vars(base), dict(vars(base)))]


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
    code = _code_of(part)
    if not _is_remembered(code):
        return NO_FAST_FORM
    patched = [] if part is code else [key for key in vars(part) if callable(getattr(code, key, None))]
    return _verdict(code).objection or (f"{patched[0]} is patched on this {code.__name__}" if patched else None)


def _code_of(part: Any) -> Any:
    return part if isinstance(part, type | FunctionType) else type(part)


def _is_remembered(code: Any) -> bool:
    return code.__module__ in _imported and (isinstance(code, FunctionType) or code in _imported)


class _Verdict(NamedTuple):
    objection: str | None
    namespaces: list[Any]  # Those that it rests on.
    guard: Any


def _verdict(code: Any) -> _Verdict:
    if code not in _verdicts or not _verdicts[code].guard.holds():
        classes, modules = _patchable_bases(code), dependencies(code.__module__, _imported)
        edits = [f"the source of {module} has been edited" for module in modules if module in _edited]
        patches = [f"{name} is patched" for owner in (*classes, *modules) for name in _patches(owner)]
        namespaces = [*classes, *(now for module in modules for _, now, _ in _imported[module])]
        _verdicts[code] = _Verdict(
            next(iter(edits + patches), None), namespaces, kernels.module().Guard(namespaces, ())
        )
    return _verdicts[code]


def _patches(owner: Any) -> Iterator[str]:
    for label, now, imported in _imported[owner]:
        for key in (now.keys() | imported.keys()) - _ADDED_BY_PYTHON:
            if key not in now or key not in imported or now[key] is not imported[key]:
                yield f"{label}.{key}"


class Inspection:
    """The parts that a plan rests on. Its guard holds until one of them, or its definition, is changed."""

    def __init__(self) -> None:
        self.parts: list[tuple[Any, list[str]]] = []

    def objection(self, part: Any, *settings: str) -> str | None:
        """As the function. From now on `part` is watched, and so are the attributes named in `settings`."""
        if _is_remembered(_code_of(part)):
            self.parts.append((part, list(settings)))
        return objection(part)

    def guard(self) -> Any:
        namespaces = {id(each): each for part, _ in self.parts for each in _verdict(_code_of(part)).namespaces}
        objects = [(part, settings) for part, settings in self.parts if part is not _code_of(part)]
        return kernels.module().Guard(list(namespaces.values()), objects)
