"""Saves a user's wrapper or game that inherits `get_state`: what it has changed, and the timestep that it last gave."""

from __future__ import annotations

import collections
import dataclasses
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import dm_env

from ..._internal import states
from ..._internal.memory import Memory, is_ours, saves_by_hand
from ..._internal.migrations.states import OWN_CLASS
from ...processors.structures import map_structure
from ...processors.trials import Trial
from ..trials import OnStandIn

_KEEPER = "_keeper"  # The attribute of a wrapper that holds it.
_BUILDING, _PLAYING = ("__init__", "__post_init__"), ("reset", "step")
_in_own_method: list[tuple[int, str]] = []  # The id of a user's wrapper, and the method that is running.


def prepare(kind: Any) -> None:
    """Adapts a new subclass of Wrapper or GymAtari."""
    own = vars(kind)
    if inspect.isfunction(own.get("set_state")) and "seed" not in inspect.signature(kind.set_state).parameters:
        kind.set_state = _taking_seed(kind.set_state)
    if not is_ours(kind):
        for name in set(_PLAYING) - own.keys():  # They may come from a mixin.
            setattr(kind, name, _inherited(kind, name))
        for name in [name for name in own if inspect.isfunction(own[name])]:
            setattr(kind, name, _watched(own[name], name))
    for name in own.keys() & _BUILDING:  # Ours too, since a user's subclass may have none.
        setattr(kind, name, _then_starting(own[name]))


def _taking_seed(set_state: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(set_state)
    def with_seed(*arguments: Any, seed: int | None = None, **settings: Any) -> Any:
        with states.seeding(seed):
            return set_state(*arguments, **settings)

    return with_seed


def _then_starting(initialize: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(initialize)
    def initialized(self: Any, *arguments: Any, **settings: Any) -> None:
        initialize(self, *arguments, **settings)
        start(self, arguments=(*arguments, *settings.values()))

    return initialized


def _inherited(kind: Any, name: str) -> Callable[..., Any]:
    @functools.wraps(getattr(kind, name))
    def inherited(self: Any, *arguments: Any, **settings: Any) -> Any:
        return getattr(super(kind, self), name)(*arguments, **settings)

    return inherited


def _watched(method: Callable[..., Any], name: str) -> Callable[..., Any]:
    @functools.wraps(method)
    def watched(self: Any, *arguments: Any, **settings: Any) -> Any:
        running, call = _running_methods(), (id(self), name)
        running.append(call)
        try:
            result = method(self, *arguments, **settings)
        finally:
            running.remove(call)
        if name in _PLAYING and (keeper := getattr(self, _KEEPER, None) or keeper_of(self)):
            keeper.latest = result
        return result

    return watched


def _running_methods() -> list[tuple[int, str]]:
    """A script's class goes to a worker with copies of the variables that its methods name, but not of functions."""
    return _in_own_method


def start(wrapper: Any, *, is_new: bool = True, arguments: Sequence[Any] = ()) -> None:
    """Takes what `wrapper` holds now for its settings."""
    if dataclasses.is_dataclass(wrapper):
        given = [field for field in dataclasses.fields(wrapper) if field.default_factory is dataclasses.MISSING]
        arguments = [*arguments, *(getattr(wrapper, field.name, None) for field in given if field.init)]
    needs_none = is_ours(type(wrapper)) or saves_by_hand(wrapper)
    object.__setattr__(wrapper, _KEEPER, None if needs_none else Keeper(wrapper, is_new, arguments))


def keeper_of(wrapper: Any) -> Keeper | None:
    if not hasattr(wrapper, _KEEPER):  # Such as a dataclass, which does not call its base's __init__.
        start(wrapper, is_new=False)
    return getattr(wrapper, _KEEPER)


class Keeper:
    def __init__(self, wrapper: Any, is_new: bool, arguments: Sequence[Any]) -> None:
        self.kind = OWN_CLASS + type(wrapper).__name__
        self._memory = Memory(wrapper, self.kind, is_new=is_new, arguments=arguments)
        self._trial = Trial("wrapper") if hasattr(wrapper, "environment") else None  # A game has no stand-in.
        self.latest: Any = None

    def save(self, wrapper: Any, inner: Any) -> dict[str, Any]:
        def example() -> Any:
            return map_structure(lambda spec: spec.generate_value(), wrapper.environment.observation_spec())

        if self._leaves_itself_out(wrapper):
            return states.stamp(self.kind, inner=inner, changes=None, latest=None, trial=None)
        changes, latest = self._memory.get_state(), states.encode(self.latest)
        trial = self._trial and self._trial.record(lambda: OnStandIn(wrapper), example, self._memory.shared)
        return states.stamp(self.kind, inner=inner, changes=changes, latest=latest, trial=trial)

    def restore(self, wrapper: Any, state: Any, restore_inner: Callable[[Any], Any]) -> dm_env.TimeStep | None:
        is_own = isinstance(state, dict) and state.get("kind") == self.kind
        if self._leaves_itself_out(wrapper, state.get("changes") if is_own else None):
            timestep, self.latest = restore_inner(state.get("inner") if is_own else state), None
            return timestep
        before = self._memory.get_state()
        try:
            with states.reading(self.kind, state) as state:
                if self._trial:
                    self._trial.check(state["trial"], lambda: OnStandIn(wrapper))
                latest, inner = states.decode(state["latest"]), state["inner"]
                if state["changes"] is not None:
                    self._memory.set_state(state["changes"])
                if (seed := states.given_seed()) is not None:
                    self._memory.reseed(seed)
            timestep = restore_inner(inner)
        except BaseException:
            self._memory.set_state(before)
            raise
        self.latest = latest
        return timestep and (latest or timestep)

    def _leaves_itself_out(self, wrapper: Any, saved_changes: Any = None) -> bool:
        """A wrapper that goes back in the game while it plays, as to pick a start, must not forget that it has."""
        methods = [name for owner, name in _in_own_method if owner == id(wrapper)]
        if methods and {*_BUILDING, *_PLAYING}.isdisjoint(methods):
            for path, key, _, value in states.decode(saved_changes or self._memory.get_state()):
                if not _holds_states(value):
                    raise TypeError(
                        f"{self.kind} saves or restores itself in {methods[0]}(), and may or may not mean {path}.{key} "
                        "too. To cover it, call get_state() and set_state() from outside the class. To leave it out, "
                        "define those two methods so that they only call super()'s"
                    )
        return bool(methods)


def _holds_states(value: Any) -> bool:
    if isinstance(value, dict):
        return "seal" in value or any(map(_holds_states, value.values()))
    return isinstance(value, list | tuple | collections.deque) and any(map(_holds_states, value))
