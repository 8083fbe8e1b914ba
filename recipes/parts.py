"""Lists of stages or wrappers: checking them, and turning them into data for JSON and back."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import dm_env
import gymnasium

from .. import processors
from .._internal import checks
from ..processors.sequential import flatten
from ..processors.stage import is_built_in, rewritten, settings, stage_name, walk
from .declarations import WRAPPERS

MAX_PARTS = 100
MAX_DEPTH = 10
GYMNASIUMS_PLACE = (
    "A recipe's wrappers go from a dm_env environment to another. Put a Gymnasium wrapper around what make_gymnasium "
    "gives, or in wrappers= of make_vector"
)
_EXPORTED = (getattr(processors, name) for name in processors.__all__)
STAGES: dict[str, Any] = {
    kind.__name__: kind for kind in _EXPORTED if isinstance(kind, type) and dataclasses.is_dataclass(kind)
}
del STAGES["MapObservation"]  # It holds a function, which is code.
_KINDS: dict[str, dict[str, Any]] = {"stages": STAGES, "wrappers": WRAPPERS}
_DECLARED = {kind for kinds in _KINDS.values() for kind in kinds.values()}


def is_declared(part: Any) -> bool:
    """Whether `part` itself is built in, whatever it holds."""
    return type(part) in _DECLARED


def is_data(part: Any) -> bool:
    return all(map(is_declared, walk(part)))


def only_data(parts: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(rewritten(parts, lambda part: None if is_declared(part) else ()))


def listed(field: str, parts: Any, depth: int = 0) -> tuple[Any, ...]:
    """Checks the value of the field "stages" or "wrappers". Each part is an object, or what `to_data` makes of one."""
    if not isinstance(parts, tuple | list | processors.Sequential):
        raise ValueError(f"{field} must be a list, got {parts!r:.100}")
    if len(parts) > MAX_PARTS:
        raise ValueError(f"{field} has {len(parts):,} entries, past the limit of {MAX_PARTS}")
    if depth > MAX_DEPTH:
        raise ValueError(f"{field} are nested past the limit of {MAX_DEPTH} levels")
    checked = []
    for number, part in enumerate(itertools.chain.from_iterable(map(flatten, parts)), 1):
        try:
            checked.append(_checked(field, part, depth))
        except (TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"entry {number} of {field}: {error}") from error
    return tuple(checked)


def _checked(field: str, part: Any, depth: int) -> Any:
    if type(part) in _KINDS[field].values():
        part = to_data(part)  # It is built anew, with plain numbers and without the state of any episode.
    if isinstance(part, Mapping):
        return _from_data(field, part, depth)
    if callable(part) and field == "wrappers":
        return _checked_wrapper(part)
    kind = part if isinstance(part, type) else type(part)
    if field == "stages" and issubclass(kind, (dm_env.Environment, *WRAPPERS.values())):
        raise ValueError(f"{kind.__name__} is a wrapper, and not a stage: add it with with_wrappers")
    if part is kind:
        raise ValueError(f"{kind.__name__} is a class, so call it: {kind.__name__}(...)")
    if callable(part):
        return part
    example = "processors.MaxPool()" if field == "stages" else "recipes.Noops(1, 30) or a function that wraps a dm_env"
    name = "MaxPool" if field == "stages" else "Noops"
    raise ValueError(f'expected an object such as {example}, or in a file {{"type": "{name}"}}, got {part!r:.100}')


def _checked_wrapper(wrapper: Any) -> Any:
    """Refuses what is known to be of another kind before any game is loaded."""
    kind, name = getattr(wrapper, "func", wrapper), stage_name(wrapper)
    if isinstance(kind, type) and issubclass(kind, gymnasium.Env | gymnasium.vector.VectorEnv):
        raise TypeError(f"{kind.__name__} is a Gymnasium wrapper. {GYMNASIUMS_PLACE}")
    if wrapper in WRAPPERS.values():
        raise TypeError(f"{name} is a declaration, so call it: recipes.{name}(...)")
    if is_built_in(wrapper):
        raise TypeError(f"{name} is a stage, and not a wrapper: add it with insert_before or insert_after")
    return wrapper


def _from_data(field: str, data: Mapping[str, Any], depth: int) -> Any:
    if "type" not in data:
        raise ValueError(f'{data!r:.100} lacks "type", which names one of the {field}')
    kind = _KINDS[field][checks.choice(field[:-1], data["type"], _KINDS[field])]
    names = [setting.name for setting in dataclasses.fields(kind)]
    given = {checks.choice(f"setting of {data['type']}", k, names): plain(v) for k, v in data.items() if k != "type"}
    if "stages" in given:
        given["stages"] = listed(field, given["stages"], depth + 1)
    return kind(**given)


def to_data(value: Any) -> Any:
    """`value` as JSON can hold it. A user's code stays as it is."""
    if is_declared(value):
        return {"type": type(value).__name__} | {name: to_data(item) for name, item in settings(value).items()}
    if callable(value):
        return value
    return [to_data(item) for item in value] if isinstance(value, tuple | list) else plain(value)


def plain(value: Any) -> Any:
    """NumPy values as Python's, and lists as tuples, so that recipes compare, hash and store alike."""
    if callable(value):
        return value
    value = value.tolist() if hasattr(value, "tolist") else value
    return tuple(map(plain, value)) if isinstance(value, list | tuple) else value
