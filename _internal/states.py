"""The one way to save a part: it names its `state_attributes`, and `save` and `restore` do the rest."""

from __future__ import annotations

import contextlib
import contextvars
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from . import checks
from .migrations import states as migrations
from .plain_data import checksum, damaged, decode, encode, require

__all__ = ["decode", "encode", "require"]

VERSION = 4
_OF_OTHER_PARTS = ("inner", "envs", "pipeline")  # These have seals of their own, or whatever users' wrappers give.
_RAISED_BY_DAMAGE = LookupError, TypeError, AttributeError, OverflowError, zlib.error
_GENERATORS = np.random.Generator, np.random.RandomState
_seed: contextvars.ContextVar[int | None] = contextvars.ContextVar("seed", default=None)


def save(part: Any, kind: str, inner: Any = None) -> dict[str, Any]:
    """The state of `part` and of the part inside it. `kind` names the class and the settings that it fits."""
    own = encode(attributes_of(part))
    return stamp(kind, own=own) if inner is None else stamp(kind, inner=inner.get_state(), own=own)


def restore(part: Any, kind: str, state: Any, inner: Any = None) -> Any:
    """Takes on what `save` gave, and returns what the inner part's `set_state` does.

    Each part reads its state on the way in, and assigns it on the way out. So a refused state changes nothing.
    """
    with reading(kind, state) as state:
        values = values_for(part, decode(state["own"]))
        inner_state = None if inner is None else state["inner"]
    result = None if inner is None else inner.set_state(inner_state)
    assign(part, values)
    return result


def attributes_of(part: Any) -> dict[str, Any]:
    values = {}
    for name in part.state_attributes:
        value = getattr(part, name)
        if isinstance(value, _GENERATORS):
            value = value.bit_generator.state if isinstance(value, np.random.Generator) else value.get_state()
        values[name.lstrip("_")] = value
    return values


def values_for(part: Any, saved: dict[str, Any]) -> dict[str, Any]:
    return {name: saved[name.lstrip("_")] for name in part.state_attributes}


def assign(part: Any, values: dict[str, Any]) -> None:
    """A generator is set in place, since others may share it."""
    for name, value in values.items():
        now: Any = getattr(part, name) if isinstance(value, dict | tuple) else None
        if isinstance(now, np.random.Generator):
            now.bit_generator.state = value
        elif isinstance(now, np.random.RandomState):
            algorithm, words, position, *rest = value
            inside: Any = algorithm, words, min(max(position, 0), len(words)), *rest  # NumPy reads there blindly.
            now.set_state(inside)
        else:
            setattr(part, name, value)


def stamp(kind: str, **fields: Any) -> dict[str, Any]:
    """A state with the format's version, a description of what it belongs to, and a seal. `fields` must be plain.

    The seal names the fields that it covers, since a user's wrapper may add others.
    """
    seal = _seal([name for name in fields if name not in _OF_OTHER_PARTS], fields)
    return {"version": VERSION, "kind": kind, **fields, "seal": seal}


def _seal(names: list[str], fields: dict[str, Any]) -> str:
    return " ".join([*names, f"{checksum([fields[name] for name in names]):08x}"])


def current(kind: str, state: Any) -> dict[str, Any]:
    """`state` in today's format, if it was saved from a part of this kind."""
    if not (isinstance(state, dict) and state.get("version") == VERSION):
        with _Reading(kind, state):
            return stamp(kind, **migrations.upgrade(kind, state))
    if state.get("kind") != kind:
        raise migrations.misfit(state.get("kind"), kind)
    return state


def reading(kind: str, state: Any) -> _Reading:
    """Gives a sound state in today's format, and turns what damage raises inside the block into a clear error."""
    state = current(kind, state)
    with (block := _Reading(kind, state)):
        if state["seal"] != _seal(state["seal"].split()[:-1], state):
            raise damaged(f"the part of {kind:.100} fails its checksum")
    return block


class _Reading(contextlib.AbstractContextManager[Any]):
    def __init__(self, kind: str, state: Any) -> None:
        self._kind, self._state = kind, state

    def __enter__(self) -> Any:
        return self._state

    def __exit__(self, _type: Any, error: BaseException | None, _traceback: Any) -> None:
        if error is not None and isinstance(error, _RAISED_BY_DAMAGE):
            message = f"the state of {self._kind} is damaged ({error!r:.200}): use it as it was saved"
            raise ValueError(message) from error


def seeding(seed: int | None) -> contextlib.AbstractContextManager[int | None]:
    """Goes around the body of a `set_state`, and gives the seed of this call or of the one that has led to it.

    So the seed gets past users' wrappers, whose `set_state` takes the state alone.
    """
    return contextlib.nullcontext(_seed.get()) if seed is None else _handing_down(checks.seed(seed))


def unseeded() -> contextlib.AbstractContextManager[int | None]:
    """Goes around restores that are not the caller's, such as one that undoes a refused state."""
    return _handing_down(None)


def given_seed() -> int | None:
    """The seed of the `set_state` that is running."""
    return _seed.get()


@contextlib.contextmanager
def _handing_down(seed: int | None) -> Iterator[int | None]:
    token = _seed.set(seed)
    try:
        yield seed
    finally:
        _seed.reset(token)


@contextlib.contextmanager
def undone_on_error(save: Callable[[], Any], restore: Callable[[Any], object]) -> Iterator[None]:
    """Restores what `save` gave if the block fails, so that a refused state changes nothing."""
    before = save()
    try:
        yield
    except BaseException:
        with unseeded():
            restore(before)
        raise
