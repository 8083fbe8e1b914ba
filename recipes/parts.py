"""Lists of stages or wrappers as values: they compare, hash and go through JSON."""

from __future__ import annotations

import copy
import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from .. import processors
from .._internal import checks
from ..processors import stage
from ..processors.sequential import flatten
from .wrapper_declarations import WRAPPERS

MAX_PARTS = 100
_EXPORTED = (getattr(processors, name) for name in processors.__all__)
STAGES: dict[str, Any] = {
    kind.__name__: kind for kind in _EXPORTED if isinstance(kind, type) and dataclasses.is_dataclass(kind)
}
del STAGES["MapObservation"]  # It holds a function, which is code.
_KINDS = {"stages": STAGES, "wrappers": WRAPPERS}


class Parts(tuple[Any, ...]):
    """Stages or wrappers that compare by their settings. A user's own stage compares by identity."""

    def _key(self) -> tuple[Any, ...]:
        return tuple(repr(part) if is_data(part) else id(part) for part in self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, tuple) and self._key() == Parts(other)._key()

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self._key())


def is_data(part: Any) -> bool:
    return type(part) in STAGES.values() or type(part) in WRAPPERS.values()


def listed(field: str, parts: Any) -> Parts:
    """Checks the value of the field "stages" or "wrappers". Each part is an object, or what `to_data` makes of one."""
    if not isinstance(parts, tuple | list | processors.Sequential):
        raise ValueError(f"{field} must be a list, got {parts!r:.100}")
    _check_length(field, parts)
    checked = []
    for number, part in enumerate(itertools.chain.from_iterable(map(flatten, parts)), 1):
        try:
            checked.append(_checked(field, _from_data(field, part) if isinstance(part, Mapping) else part))
        except (TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"entry {number} of {field}: {error}") from error
    return Parts(checked)


def _check_length(field: str, parts: Sequence[Any]) -> None:
    if len(parts) > MAX_PARTS:
        raise ValueError(f"{field} has {len(parts):,} entries, past the limit of {MAX_PARTS}")


def _checked(field: str, part: Any) -> Any:
    if type(part) in _KINDS[field].values():
        return _from_data(field, to_data(part))  # With plain numbers, and without the state of any episode.
    if field == "stages" and callable(part) and not isinstance(part, type):
        return part
    example = "processors.MaxPool()" if field == "stages" else "recipes.Noops(1, 30)"
    name = "MaxPool" if field == "stages" else "Noops"
    raise ValueError(f'expected an object such as {example}, or in a file {{"type": "{name}"}}, got {part!r:.100}')


def _from_data(field: str, data: Mapping[str, Any], nested: bool = False) -> Any:
    if "type" not in data:
        raise ValueError(f'{data!r:.100} lacks "type", which names one of the {field}')
    kind = _KINDS[field][checks.choice(field[:-1], data["type"], _KINDS[field])]
    names = [setting.name for setting in dataclasses.fields(kind)]
    settings = {checks.choice(f"setting of {data['type']}", k, names): plain(v) for k, v in data.items() if k != "type"}
    if kind is processors.EachFrame and not nested and isinstance(inner := settings.get("stages"), tuple):
        _check_length(field, inner)
        settings["stages"] = [_from_data(field, s, nested=True) if isinstance(s, Mapping) else s for s in inner]
    return kind(**settings)


def to_data(value: Any) -> Any:
    """`value` as JSON can hold it."""
    if is_data(value):
        return {"type": type(value).__name__} | {name: to_data(item) for name, item in stage.settings(value).items()}
    return [to_data(item) for item in value] if isinstance(value, tuple | list) else plain(value)


def plain(value: Any) -> Any:
    """NumPy values as Python's, and lists as tuples, so that recipes compare, hash and store alike."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return tuple(map(plain, value)) if isinstance(value, list | tuple) else value


def new_stages(stages: Sequence[Any]) -> list[processors.Processor]:
    return [dataclasses.replace(part) if is_data(part) else copy.deepcopy(part) for part in stages]
