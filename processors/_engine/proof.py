"""The definition has the last word: the engine stands in only for code that it was proven against.

That is code whose source has the fingerprint in `fingerprints.py`, and that nobody has patched since its import.
"""

from __future__ import annotations

import importlib
import pathlib
import zlib
from collections.abc import Iterator, Mapping
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from ..._internal import patches
from . import kernels
from .fingerprints import FINGERPRINTS

PACKAGE = __name__.partition(".")[0]
NO_FAST_FORM = "the engine has no fast form of it"
NO_SOURCE = f"{PACKAGE} is installed without its .py files, which the engine checks for edits"
_MISSING = object()

# The modules that have a fingerprint, and why the engine cannot rely on each, if it cannot.
_source_objections: dict[str, str | None] = {}
# The namespaces of each module and class as they were imported: their name, what they are now, and a copy.
_imported: dict[Any, list[tuple[str, Mapping[str, Any], dict[str, Any]]]] = {}
_verdicts: dict[Any, _Verdict] = {}


def fingerprint(module: ModuleType) -> int | None:
    """None where there is no source, as in a frozen program."""
    path = pathlib.Path(getattr(module, "__file__", None) or "")
    if path.suffix != ".py" or not path.is_file():
        return None
    return zlib.crc32(path.read_bytes().replace(b"\r\n", b"\n"))


def remember(package: str) -> None:
    """Notes the definitions in `package`. Its `__init__` calls this, before anyone else can have patched them."""
    for name, proven in FINGERPRINTS.items():
        if (name := f"{PACKAGE}.{name}").startswith(f"{package}.") and name not in _source_objections:
            try:
                module = importlib.import_module(name)
            except ModuleNotFoundError:  # Whoever has removed it has edited the modules that imported it, too.
                continue
            found = fingerprint(module)
            reason = NO_SOURCE if found is None else f"the source of {name} has been edited"
            _source_objections[name] = None if found == proven else reason
            _remember_module(module)
    patches.remember(package)


def _remember_module(module: ModuleType) -> None:
    namespace, name = vars(module), module.__name__
    # A constant that starts empty is a cache.
    tables = {f"{name}.{key}": item for key, item in namespace.items() if key.isupper() and type(item) is dict and item}
    _imported[name] = [(label, table, dict(table)) for label, table in ({name: namespace} | tables).items()]
    for kind in namespace.values():
        if isinstance(kind, type) and kind.__module__ == name:
            for base in [base for base in _watched_bases(kind) if base not in _imported]:
                _imported[base] = [(base.__name__, vars(base), dict(vars(base)))]


def _watched_bases(code: Any) -> list[type]:
    """Our own classes, and ALE's interface, whose calls the engine makes in the place of the definitions."""
    return [base for base in getattr(code, "__mro__", ()) if base.__module__.split(".")[0] in (PACKAGE, "ale_py")]


def _patches(owner: Any) -> Iterator[str]:
    for label, now, imported in _imported[owner]:
        for key in now.keys() | imported.keys():
            value, original = now.get(key, _MISSING), imported.get(key, _MISSING)
            if value is not original and not _is_bookkeeping(str(key), value, original):
                yield f"{label}.{key}"


def _is_bookkeeping(key: str, *values: Any) -> bool:
    """Whether Python makes such a change by itself: a special name that holds no code, such as `__annotations__`."""
    is_code = any(callable(value) or hasattr(value, "__get__") for value in values)
    return key.startswith("__") and key.endswith("__") and not is_code


def _dependencies(module: str) -> list[str]:
    """`module`, and those with a fingerprint that it has imported anything from, at any depth."""
    found = [module]
    for name in found:
        for value in _imported[name][0][2].values():
            home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
            if home in _source_objections and home not in found:
                found.append(str(home))
    return found


def objection(part: Any) -> str | None:
    """Why the engine cannot stand in for an object, a class or a function. None if it can."""
    code = _code_of(part)
    if not _has_fingerprint(code):
        return NO_FAST_FORM
    patched = [] if part is code else [key for key in vars(part) if callable(getattr(code, key, None))]
    return _verdict(code).objection or (f"{patched[0]} is patched on this {code.__name__}" if patched else None)


def _code_of(part: Any) -> Any:
    return part if isinstance(part, type | FunctionType) else type(part)


def _has_fingerprint(code: Any) -> bool:
    return code.__module__ in _source_objections and (isinstance(code, FunctionType) or code in _imported)


class _Verdict(NamedTuple):
    objection: str | None
    namespaces: list[Any]  # Those that it rests on.
    guard: Any


def _verdict(code: Any) -> _Verdict:
    if code not in _verdicts or not _verdicts[code].guard.holds():
        classes, modules = _watched_bases(code), _dependencies(code.__module__)
        objections = [_source_objections[module] for module in modules]
        objections += [f"{name} is patched" for owner in (*classes, *modules) for name in _patches(owner)]
        namespaces = [*classes, *(now for module in modules for _, now, _ in _imported[module])]
        guard = kernels.module().Guard(namespaces, ())
        _verdicts[code] = _Verdict(next(filter(None, objections), None), namespaces, guard)
    return _verdicts[code]


class Inspection:
    """The parts that a plan rests on. Its guard holds until one of them, or its definition, is changed."""

    def __init__(self) -> None:
        self.parts: list[tuple[Any, list[str]]] = []

    def objection(self, part: Any, *settings: str) -> str | None:
        """As the function. From now on `part` is watched, and so are the attributes named in `settings`."""
        if _has_fingerprint(_code_of(part)):
            self.parts.append((part, list(settings)))
        return objection(part)

    def guard(self) -> Any:
        namespaces = {id(each): each for part, _ in self.parts for each in _verdict(_code_of(part)).namespaces}
        objects = [(part, settings) for part, settings in self.parts if part is not _code_of(part)]
        return kernels.module().Guard(list(namespaces.values()), objects)
