"""Running a copy of a user's code without a trace.

A copy shares its functions and classes with the original, and so their closures, globals and class attributes.
"""

# ruff: noqa: NPY002
from __future__ import annotations

import builtins
import collections
import contextlib
import copy
import dis
import functools
import io
import logging
import random
import sys
import threading
import types
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from . import memory

_MAX_ARRAY_BYTES = 1 << 22
_FAR_AHEAD = 10**8


def reached_from(*parts: Any) -> list[Any]:
    """The objects that the parts' own code can get at. The search stops at libraries and at other environments."""
    found, seen = list(parts), set(map(id, parts))
    for index, value in enumerate(found):
        if index >= len(parts) and isinstance(value, memory.GAMES):
            continue
        for inner in _held_by(value):
            if id(inner) not in seen and not isinstance(inner, int | float | str) and len(found) < memory.MAX_OBJECTS:
                seen.add(id(inner))
                found.append(inner)
    return found


def _held_by(value: Any) -> Iterable[Any]:
    if isinstance(value, functools.partial):
        return value.func, value.args, value.keywords
    if isinstance(value, types.MethodType):
        return value.__func__, value.__self__
    if isinstance(value, tuple | list | collections.deque):
        return value
    if isinstance(value, dict):
        return value.values()
    if isinstance(value, types.FunctionType):  # A wrapper's methods are inside functions of ours.
        own = (value.__closure__, value.__defaults__, value.__kwdefaults__) if _is_users(value) else ()
        return *own, vars(value), *_variables(value).values()
    return *_variables(value).values(), *(value.__bases__ if isinstance(value, type) else [type(value)])


def _variables(value: Any) -> dict[str, Any]:
    """What code can assign to: a function's globals, a cell's content, or the attributes of a class or an object."""
    if isinstance(value, types.FunctionType):
        names = _global_names(value.__code__) if _is_users(value) else ()
        return {name: value.__globals__[name] for name in names if name in value.__globals__}
    if isinstance(value, types.CellType):
        with contextlib.suppress(ValueError):  # It is still empty.
            return {"cell_contents": value.cell_contents}
    kind = value if isinstance(value, type) else type(value)
    is_open = _is_users(kind) or (kind is not value and (memory.is_ours(kind) or kind is types.SimpleNamespace))
    return dict(getattr(value, "__dict__", {})) if is_open else {}


@functools.lru_cache(1024)
def _global_names(code: types.CodeType) -> tuple[str, ...]:
    names: list[str] = []
    for instruction in dis.get_instructions(code):
        if instruction.opname.endswith("_GLOBAL"):
            names.append(instruction.argval)
        elif isinstance(instruction.argval, types.CodeType):
            names += _global_names(instruction.argval)
    return tuple(names)


def _is_users(code: Any) -> bool:
    module = str(code.__globals__.get("__name__") if isinstance(code, types.FunctionType) else code.__module__)
    package, file = module.partition(".")[0], str(getattr(sys.modules.get(module), "__file__", ""))
    return not (package in sys.stdlib_module_names or package == __name__.partition(".")[0] or "-packages" in file)


@contextlib.contextmanager
def winding_counters_on(objects: Iterable[Any]) -> Iterator[None]:
    """Inside `without_trace(objects)`: whole numbers that the block changes outside instances then jump ahead."""

    def entries(holder: Any) -> dict[Any, Any]:
        return memory.items_of(holder) if isinstance(holder, dict | list) else _variables(holder)

    kinds = dict | list | type | types.FunctionType | types.CellType
    before = [(holder, dict(entries(holder))) for holder in objects if isinstance(holder, kinds)]
    yield
    for holder, was in before:
        for key, now in entries(holder).items():
            if type(now) is type(was.get(key)) is int and now != was[key]:
                _assign(holder, key, now + _FAR_AHEAD)


class Surroundings:
    """What the code of `parts` reads beside themselves: globals, closures, class attributes and what is `shared`."""

    def __init__(self, parts: Iterable[Any] = (), shared: Iterable[Any] = ()) -> None:
        objects = reached_from(*parts)
        self._learns = any(map(_is_network, objects))
        self._outside = reached_from(
            *shared, *(each for each in objects if isinstance(each, type | types.FunctionType))
        )
        self._before = self._values()

    def _values(self) -> list[Any]:
        values: list[Any] = []
        for holder in self._outside:
            if isinstance(holder, np.ndarray):
                values.append(holder.tobytes() if holder.nbytes <= _MAX_ARRAY_BYTES else None)
            elif isinstance(holder, memory.CONTAINERS):
                values += holder.values() if isinstance(holder, dict) else holder
            else:
                values += (value for name, value in _variables(holder).items() if not name.startswith("__"))
        return values

    def are_unchanged(self) -> bool:
        """A network counts as changing, since its weights cannot be watched cheaply."""
        now = self._values()
        return not self._learns and len(now) == len(self._before) and all(map(_is_same, now, self._before))


def _is_same(value: Any, other: Any) -> bool:
    return value is other or (type(value) in (int, float, str, bytes) and type(value) is type(other) and value == other)


@contextlib.contextmanager
def without_trace(objects: Iterable[Any]) -> Iterator[None]:
    """Afterwards `objects` and the process's generators are as before. Nothing is logged or warned of."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        warnings.simplefilter("ignore")
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable()
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state(legacy=False))
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_rng_state, torch.get_rng_state())
        for value in objects:
            if isinstance(value, memory.GENERATORS):
                stack.callback(memory.with_state, value, memory.generator_state(value))
            elif isinstance(value, memory.CONTAINERS):
                stack.callback(_put_back_items, value, copy.copy(value))
            elif isinstance(value, np.ndarray) and value.flags.writeable and value.nbytes <= _MAX_ARRAY_BYTES:
                stack.callback(np.copyto, value, value.copy())
            elif _is_network(value):
                stack.callback(_put_back_weights, value, copy.deepcopy(value.state_dict()))
            elif not isinstance(value, memory.GAMES):
                stack.callback(_put_back_variables, value, _variables(value))
        yield


@contextlib.contextmanager
def without_writing() -> Iterator[None]:
    """In this thread, `open` refuses to write. So a wrapper that logs cannot spoil its file."""
    real, thread = builtins.open, threading.get_ident()

    def guarded(file: Any, mode: str = "r", *arguments: Any, **settings: Any) -> Any:
        if threading.get_ident() == thread and set(mode) & set("wax+"):
            raise PermissionError(f"{file} is not written while code is tried")
        return real(file, mode, *arguments, **settings)

    builtins.open = io.open = guarded  # type: ignore[assignment]
    try:
        yield
    finally:
        builtins.open = io.open = real  # type: ignore[assignment]


def _is_network(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].nn.Module)


def _put_back_weights(network: Any, before: dict[str, Any]) -> None:
    for name, tensor in network.state_dict().items():
        if not tensor.equal(before[name]):  # Needless writing would spoil a backward pass that is still to come.
            tensor.copy_(before[name])


def _put_back_items(container: Any, before: Any) -> None:
    now, then = (list(each.values() if isinstance(each, dict) else each) for each in (container, before))
    if list(map(id, now)) != list(map(id, then)):
        memory.refill(container, before)


def _put_back_variables(holder: Any, before: dict[str, Any]) -> None:
    now = _variables(holder)
    for name in (name for name, value in before.items() if name not in now or now[name] is not value):
        _assign(holder, name, before[name])


def _assign(holder: Any, key: Any, value: Any) -> None:
    if isinstance(holder, types.FunctionType):
        holder.__globals__[key] = value
    elif isinstance(holder, dict | list):
        holder[key] = value
    else:
        (type if isinstance(holder, type) else object).__setattr__(holder, key, value)


def seed_generators(objects: Iterable[Any] = ()) -> None:
    """Seeds the process's generators, and any among `objects`, with 0."""
    random.seed(0)
    np.random.seed(0)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(0)
    for value in objects:
        if isinstance(value, memory.GENERATORS):
            memory.seed_in_place(value, 0)
