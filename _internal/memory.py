"""The state of a user's stage or wrapper that has no `get_state`: whatever it has changed since it was built.

What it has left alone are its settings, and what it was given is its caller's. A restore touches neither.
"""

from __future__ import annotations

import collections
import datetime
import io
import logging
import os
import pickle
import queue
import random
import sys
import types
from collections.abc import Iterable, Iterator
from typing import Any

import ale_py
import dm_env
import gymnasium
import numpy as np

from .plain_data import checksum, decode, encode, keeps_its_types, require

MAX_OBJECTS = 10_000
_MAX_COPIED_BYTES = 1 << 24
GENERATORS = np.random.Generator, np.random.RandomState, random.Random
GAMES = dm_env.Environment, gymnasium.Env, ale_py.ALEInterface
CONTAINERS: Any = list, dict, set, collections.deque
_OF_THE_PROGRAM = io.IOBase, os.PathLike, logging.Logger, types.ModuleType, datetime.datetime
_NEVER_STATE = *GAMES, *_OF_THE_PROGRAM, dm_env.specs.Array, gymnasium.Space
_HIDING_STATE = Iterator, queue.Queue, queue.SimpleQueue
_PACKAGE = __name__.partition(".")[0]


def is_ours(code: Any) -> bool:
    """Whether a class or a function is framestep's."""
    return str(getattr(code, "__module__", "")).startswith(f"{_PACKAGE}.")


def can_save(part: Any) -> bool:
    return hasattr(part, "get_state") and hasattr(part, "set_state") and not isinstance(part, type)


def saves_by_hand(part: Any) -> bool:
    return can_save(part) and not (is_ours(part.get_state) and is_ours(part.set_state))


class Memory:
    """Notes what `part` holds now, to save what differs later.

    Args:
        part: The user's object.
        name: What errors call it.
        is_new: False if it may have run already. Then all that it holds is saved.
        arguments: Those that it was built with.

    Attributes:
        shared: Those of the arguments that the caller may go on using, such as an agent or a log.
    """

    def __init__(self, part: Any, name: str, *, is_new: bool = True, arguments: Iterable[Any] = ()) -> None:
        self._name, self.shared = name, list(filter(_can_be_shared, arguments))
        # The part and the objects in it, by path. Each comes with what it held, and with a pickle of any data.
        self._holders: dict[str, tuple[Any, dict[Any, tuple[Any, bytes | None]]]] = {}
        self._given: dict[tuple[str, Any], Any] = {}  # Where it held what is shared.
        self._skipped = {*getattr(part, "state_attributes", ()), *getattr(part, "restored_attributes", ())}
        found, seen = [("self", part)], {id(part)}
        for path, holder in found:
            held = self._items(holder, path) if is_new else {}
            self._given |= {(path, key): value for key, value in items_of(holder).items() if not self._owns(value)}
            self._holders[path] = holder, {key: (value, _pickled(value)) for key, value in held.items()}
            for key, value in held.items():
                if _holds_others(value) and id(value) not in seen and len(found) < MAX_OBJECTS:
                    seen.add(id(value))
                    found.append((_path(path, holder, key), value))

    def _items(self, holder: Any, path: str) -> dict[Any, Any]:
        skipped = self._skipped if path == "self" else ()
        return {key: value for key, value in items_of(holder).items() if key not in skipped and self._owns(value)}

    def _owns(self, value: Any) -> bool:
        return not any(value is each for each in self.shared)

    def get_state(self) -> list[Any]:
        """A row for each change: the holder's path, the key, how the value is saved, and the value."""
        changes = []
        for path, (holder, as_built) in self._holders.items():
            held = self._items(holder, path)
            for key in as_built.keys() - held.keys():
                raise self._refusal(_path(path, holder, key), "is gone")
            for key, value in held.items():
                built, pickled = as_built.get(key, (None, b""))
                if isinstance(value, GENERATORS):
                    changes.append([path, key, "generator", generator_state(value)])
                elif _is_never_state(value):
                    continue
                elif _is_part(value):
                    changes.append([path, key, "part", value.get_state()])
                elif keeps_its_types(value) or (value is built and pickled and _is_data(value)):
                    if not pickled or _pickled(value) != pickled:
                        changes.append([path, key, "data", value])
                elif _is_lost(value, built, pickled, is_own=path == "self"):
                    raise self._refusal(_path(path, holder, key), f"holds a {type(value).__name__}")
        try:
            return encode(changes)
        except TypeError as error:
            raise self._refusal("what it holds", f"is no plain data ({error})") from None

    def _refusal(self, where: str, problem: str) -> TypeError:
        return TypeError(
            f"{self._name} cannot be saved, since {where} {problem}: keep its state in numbers, text, arrays, lists, "
            "plain dictionaries, deques and NumPy's generators, or give it get_state() and set_state()"
        )

    def set_state(self, state: list[Any]) -> None:
        changes = {(path, key): (form, value) for path, key, form, value in decode(state)}
        for path, _ in changes:
            if path not in self._holders:
                raise ValueError(f"the state was saved when {self._name} had {path}: use the code that saved it")
        for path, (holder, as_built) in self._holders.items():
            held = dict(self._items(holder, path))
            for key, value in reversed(held.items()):
                if (path, key) not in changes and key not in as_built and _is_saved(value):
                    _remove(holder, key)
            for key, (built, pickled) in as_built.items():
                now = held.get(key)  # What it has opened or looked up since, such as a file, stays.
                if pickled and (path, key) not in changes and _is_saved(now) and _pickled(now) != pickled:
                    _put(holder, key, pickle.loads(pickled), built)
        for path, key in self._given.keys() - changes.keys():
            _put(self._holders[path][0], key, self._given[path, key], None)
        for (path, key), (form, value) in changes.items():
            holder, as_built = self._holders[path]
            now = items_of(holder).get(key, ())
            if form == "data":
                _put(holder, key, value, as_built.get(key, (None,))[0])
            elif form == "generator":
                _put(holder, key, with_state(now, value), None)
            else:
                require(_is_part(now), f"{self._name} lacks {_path(path, holder, key)}")
                now.set_state(value)

    def reseed(self, seed: int) -> None:
        """Gives other draws to the generators that the part holds, each its own."""
        for path, (holder, _) in self._holders.items():
            for generator in filter(_is_generator, self._items(holder, path).values()):
                key = checksum(encode(generator_state(generator)))
                seed_in_place(generator, int(np.random.SeedSequence([seed, key]).generate_state(1)[0]))


def items_of(holder: Any) -> dict[Any, Any]:
    if isinstance(holder, dict):
        return holder
    if isinstance(holder, list | tuple | collections.deque):
        return dict(enumerate(holder))
    slots = [
        name
        for kind in type(holder).__mro__
        if "__slots__" in vars(kind)
        for name, member in vars(kind).items()
        if isinstance(member, types.MemberDescriptorType)
    ]
    return {name: getattr(holder, name) for name in slots if hasattr(holder, name)} | getattr(holder, "__dict__", {})


def _path(path: str, holder: Any, key: Any) -> str:
    return f"{path}[{key!r}]" if isinstance(holder, (tuple, *CONTAINERS)) else f"{path}.{key}"


def _is_never_state(value: Any) -> bool:
    return isinstance(value, _NEVER_STATE) or (
        type(value) is tuple and len(value) > 0 and all(map(_is_never_state, value))
    )


def _is_part(value: Any) -> bool:
    return hasattr(type(value), "get_state") and hasattr(type(value), "set_state")


def _can_be_shared(value: Any) -> bool:
    """A stage that a wrapper is given, like a generator, is there for that wrapper alone."""
    if _is_part(value):
        return not callable(value) and not isinstance(value, GAMES) and not _is_generator(value)
    is_helper = _holds_others(value) and not isinstance(value, tuple)
    return is_helper or isinstance(value, CONTAINERS)


def _is_generator(value: Any) -> bool:
    return isinstance(value, GENERATORS)


def _is_data(value: Any) -> bool:
    """A dictionary of another type, such as a Counter, counts too. It keeps its type where it is filled in place."""
    return keeps_its_types(dict(value) if isinstance(value, dict) else value)


def _is_saved(value: Any) -> bool:
    return _is_data(value) or _is_generator(value)


def _pickled(value: Any) -> bytes | None:
    """A quick copy that can be compared. It never leaves the part. A huge array gets none, and is always saved."""
    if isinstance(value, np.ndarray) and value.nbytes > _MAX_COPIED_BYTES and _is_data(value):
        return b""
    return pickle.dumps(dict(value) if isinstance(value, dict) else value) if _is_data(value) else None


def _holds_others(value: Any) -> bool:
    kind = type(value)
    if isinstance(value, (type, *GENERATORS, *_NEVER_STATE)) or _is_data(value) or _is_part(value) or is_ours(kind):
        return False
    is_pythons = kind.__module__.partition(".")[0] in sys.stdlib_module_names
    return isinstance(value, dict | list | tuple | collections.deque | types.SimpleNamespace) or not is_pythons


def _is_lost(value: Any, built: Any, pickled: bytes | None, *, is_own: bool) -> bool:
    """Whether a value that is no data stands for state."""
    if is_own and isinstance(value, _HIDING_STATE):
        return True
    return (value is not built or pickled is not None) and not callable(value) and not is_ours(type(value))


def _put(holder: Any, key: Any, value: Any, built: Any) -> None:
    """A container that the part was built with is filled in place, since others may share it."""
    if isinstance(built, CONTAINERS) and isinstance(built, type(value)) and _bound(built) == _bound(value):
        refill(built, value)
        value = built
    if key not in (held := items_of(holder)) or held[key] is not value:
        if not isinstance(holder, CONTAINERS):
            object.__setattr__(holder, key, value)
        elif key in held or isinstance(holder, dict):
            holder[key] = value
        else:
            holder.append(value)


def _remove(holder: Any, key: Any) -> None:
    if isinstance(holder, CONTAINERS):
        del holder[key]
    else:
        object.__delattr__(holder, key)


def _bound(container: Any) -> int | None:
    return getattr(container, "maxlen", None)


def refill(container: Any, items: Any) -> None:
    container.clear()
    (container.update if isinstance(container, dict | set) else container.extend)(items)


def generator_state(generator: Any) -> tuple[str, Any]:
    if isinstance(generator, np.random.Generator):
        return "Generator", generator.bit_generator.state
    if isinstance(generator, np.random.RandomState):
        return "RandomState", generator.get_state(legacy=False)
    return "Random", generator.getstate()


def seed_in_place(generator: Any, seed: int) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = type(generator.bit_generator)(seed).state
    else:
        generator.seed(seed)


def with_state(generator: Any, saved: tuple[str, Any]) -> Any:
    """`generator` itself, with a state from `generator_state`, or a new one if it is of another kind."""
    kind, state = saved
    fits = _is_generator(generator) and generator_state(generator)[0] == kind
    if kind == "Random":
        generator = generator if fits else random.Random()
        generator.setstate(state)
        return generator
    bits = state["bit_generator"]
    require(bits in ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64"), f"it has the generator {bits!r:.50}")
    positions = state["state"].get("pos", 0) in range(625) and state.get("buffer_pos", 0) in range(5)
    require(positions, "a generator's position is out of range")  # NumPy reads there blindly.
    if not (fits and generator_state(generator)[1]["bit_generator"] == bits):
        generator = (np.random.Generator if kind == "Generator" else np.random.RandomState)(getattr(np.random, bits)(0))
    if kind == "Generator":
        generator.bit_generator.state = state
    else:
        generator.set_state(state)
    return generator
