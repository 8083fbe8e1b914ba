"""Carries users' patches of framestep's own classes and functions to workers, which import it anew."""

from __future__ import annotations

import functools
import io
import operator
import pickle
import pkgutil
import sys
from collections.abc import Iterator
from importlib.machinery import SourceFileLoader
from types import FunctionType, ModuleType
from typing import Any, NamedTuple, NoReturn

import cloudpickle

_ABSENT = object()

_watched: set[str] = set()
# Each module, class and table as it was imported: the object and a copy of its entries, by `module:name`.
_imported: dict[str, tuple[Any, dict[str, Any]]] = {}


class Patch(NamedTuple):
    owner: str
    name: str
    pickled: bytes | None  # None for an entry that was deleted.


def remember(package: str) -> None:
    """Notes the definitions in `package`. Its `__init__` calls this last, before anyone else can have patched them."""
    _watched.add(f"{package}.")
    for name, module in list(sys.modules.items()):
        if module is not None and f"{name}.".startswith(tuple(_watched)) and f"{name}:" not in _imported:
            owners = {"": module} | {key: value for key, value in vars(module).items() if _is_owner(name, key, value)}
            _imported.update({f"{name}:{key}": (owner, dict(_entries(owner))) for key, owner in owners.items()})


def _is_owner(module: str, name: str, value: Any) -> bool:
    is_table = type(value) is dict and name.isupper() and not name.startswith("_")
    return is_table or (isinstance(value, type) and value.__module__ == module)


def _entries(owner: Any) -> Any:
    return owner if isinstance(owner, dict) else vars(owner)


def _changed_names(owner: Any, imported: dict[str, Any]) -> Iterator[str]:
    now = _entries(owner)
    for name in {**imported, **now}:
        if now.get(name, _ABSENT) is imported.get(name, _ABSENT):
            continue
        if isinstance(owner, ModuleType):  # Its other names are variables and submodules.
            if name in imported and (callable(imported[name]) or name.isupper()):
                yield name
        elif not _is_a_cache(str(name), now.get(name, imported.get(name))):
            yield name


def _is_a_cache(name: str, value: Any) -> bool:
    """Python and libraries keep notes in a class, such as `__slotnames__`."""
    return name.startswith("__annotat") or (name.startswith("__") and not callable(value))


def current() -> list[Patch]:
    """What has been patched since its import. A patch that cannot travel becomes one that refuses to be used."""
    changed = [
        (label, name)
        for label, (owner, imported) in list(_imported.items())
        for name in _changed_names(owner, imported)
    ]
    replaced = {id(original): place for place in changed if callable(original := _original(*place))}
    patches = []
    for label, name in changed:
        value = _entries(_imported[label][0]).get(name, _ABSENT)
        try:
            pickled = None if value is _ABSENT else _Pickler(replaced).dumps(value)
        except Exception as error:
            pickled = pickle.dumps(_Refusal(label, name, str(error)))
        patches.append(Patch(label, name, pickled))
    return patches


def _original(label: str, name: str) -> Any:
    if label not in _imported:
        pkgutil.resolve_name(label)
        remember(label.partition(":")[0])
    return _imported[label][1].get(name, _ABSENT)


class _Pickler(cloudpickle.Pickler):
    """Names mislead here: an original has lost its own, which `functools.wraps` may have given to the patch."""

    def __init__(self, replaced: dict[int, tuple[str, str]]) -> None:
        self._replaced, self._file = replaced, io.BytesIO()
        super().__init__(self._file)

    def dumps(self, value: Any) -> bytes:
        self.dump(value)
        return self._file.getvalue()

    def reducer_override(self, value: Any) -> Any:
        if id(value) in self._replaced:
            return _original, self._replaced[id(value)]
        if type(value) is FunctionType and hasattr(value, "__wrapped__") and f"{value.__module__}:" in _imported:
            twin = FunctionType(value.__code__, value.__globals__, None, value.__defaults__, value.__closure__)
            twin.__kwdefaults__ = value.__kwdefaults__
            value = functools.update_wrapper(twin, value.__wrapped__)  # No name leads to this, so its code travels.
        return super().reducer_override(value)


class _Refusal:
    """Stands in for a patch. Most of those that cannot travel, such as a test's mocks, are of no use to a worker."""

    def __init__(self, owner: str, name: str, cause: str) -> None:
        self._message = (
            f"{owner.replace(':', '.').rstrip('.')}.{name} is patched, and the patch cannot be sent to a worker "
            f"({cause:.200}): pass num_workers=0"
        )

    def __call__(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(self._message)

    __get__ = __bool__ = __iter__ = __getitem__ = __call__


def apply(patches: list[Patch]) -> None:
    """Makes this process, a worker, run the code that `current` saw."""
    if not patches:
        return
    originals = [_original(patch.owner, patch.name) for patch in patches]
    values = list(map(_loaded, patches, originals))

    def put_all() -> None:
        for patch, value in zip(patches, values, strict=True):
            owner, _ = _imported[patch.owner]
            if _entries(owner).get(patch.name, _ABSENT) is not value:
                _put(owner, patch.name, value)

    def execute_and_put_all(loader: SourceFileLoader, module: ModuleType) -> None:
        """The user's module that made a patch may be imported here later, and would patch the patch."""
        execute(loader, module)
        put_all()

    put_all()
    execute, SourceFileLoader.exec_module = SourceFileLoader.exec_module, execute_and_put_all  # type: ignore


def _loaded(patch: Patch, original: Any) -> Any:
    if patch.pickled is None:
        return _ABSENT
    try:
        value = pickle.loads(patch.pickled)
    except Exception as error:
        return _Refusal(patch.owner, patch.name, str(error))
    if callable(value) and value is original:
        return _Refusal(patch.owner, patch.name, "it is pickled by the name of what it replaces")
    return value


def _put(owner: Any, name: str, value: Any) -> None:
    put, delete = (operator.setitem, operator.delitem) if isinstance(owner, dict) else (setattr, delattr)
    if value is _ABSENT:
        delete(owner, name)
    else:
        put(owner, name, value)
