"""Lists of stages or wrappers as values: they compare, hash and go through JSON."""

from __future__ import annotations

import dataclasses
import itertools
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import dm_env

from .. import processors
from .._internal import checks
from ..processors.sequential import flatten
from ..processors.stage import Composite, rewritten, settings
from . import own_wrappers
from .wrapper_declarations import WRAPPERS

MAX_PARTS = 100
MAX_DEPTH = 10
_EXPORTED = (getattr(processors, name) for name in processors.__all__)
STAGES: dict[str, Any] = {
    kind.__name__: kind for kind in _EXPORTED if isinstance(kind, type) and dataclasses.is_dataclass(kind)
}
del STAGES["MapObservation"]  # It holds a function, which is code.
_KINDS: dict[str, dict[str, Any]] = {"stages": STAGES, "wrappers": WRAPPERS}
_DECLARED = {kind for kinds in _KINDS.values() for kind in kinds.values()}


class Parts(tuple[Any, ...]):
    """Stages or wrappers that compare by their settings. A user's own compare by identity."""

    def _key(self) -> str:
        return json.dumps(to_data(self), default=id)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, tuple) and self._key() == Parts(other)._key()

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        # Score files are labelled with this, so it must be the same in every process.
        return re.sub(r" at 0x[0-9a-fA-F]+", "", super().__repr__())


def each_part(parts: Sequence[Any]) -> Iterator[Any]:
    """The parts, and those inside `EachFrame` and `OnKey`. A user's own container stays closed."""
    for part in parts:
        yield part
        if isinstance(part, Composite) and is_declared(part):
            yield from each_part(part.inner_stages())


def is_declared(part: Any) -> bool:
    """Whether `part` itself is built in, whatever it holds."""
    return type(part) in _DECLARED


def is_data(part: Any) -> bool:
    return all(map(is_declared, each_part([part])))


def only_data(parts: Sequence[Any]) -> Parts:
    return Parts(rewritten(parts, lambda part: None if is_declared(part) else ()))


def listed(field: str, parts: Any, depth: int = 0) -> Parts:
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
    return Parts(checked)


def _checked(field: str, part: Any, depth: int) -> Any:
    if type(part) in _KINDS[field].values():
        part = to_data(part)  # It is built anew, with plain numbers and without the state of any episode.
    if isinstance(part, Mapping):
        return _from_data(field, part, depth)
    if callable(part) and field == "wrappers":
        return own_wrappers.checked(part)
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
