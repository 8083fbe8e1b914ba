"""Edits of a recipe by name, as values. A recipe keeps them, and makes them again after an override."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

from .._internal import checks
from ..processors import stage
from . import parts, shorthand
from .field_views import LISTINGS, of_kinds
from .fields import RecipeFields

# What a file holds of each kind of edit.
_KEYS = {
    **dict.fromkeys(["insert_before", "insert_after", "replace_stage"], ("name", "stages")),
    "without": ("name",),
    "with_wrappers": ("wrappers",),
}


@dataclasses.dataclass(frozen=True)
class Edit:
    """A call of the method of `Recipe` that has this name."""

    method: str
    field: str  # The list that it changes.
    name: Any  # The stage at which it does so.
    added: parts.Parts

    @classmethod
    def of(cls, method: str, name: Any, added: Any) -> Edit:
        field = "wrappers" if method == "with_wrappers" else "stages"
        name = name.__name__ if isinstance(name, type) and name in parts.STAGES.values() else name
        return cls(method, field, name, parts.listed(field, added))

    def changes(self, recipe: RecipeFields) -> dict[str, Any]:
        """The list that this edit makes of the recipe's."""
        if self.field == "wrappers":
            return {"wrappers": [*shorthand.wrappers(recipe), *self.added]}
        if recipe.pipeline is not None:
            raise ValueError(
                f"{recipe.name} has its own pipeline, so it cannot be edited: call {self.method} on the pipeline that "
                "its function builds"
            )
        stages = shorthand.stages(recipe)
        found = stage.find(stages, self.name)
        new = {"insert_before": (*self.added, found), "insert_after": (found, *self.added)}.get(self.method, self.added)
        return {"stages": list(stage.rewritten(stages, lambda stage: new if stage is found else None))}

    def is_replaced_by(self, overrides: Mapping[str, Any]) -> bool:
        """A whole new list, or a pipeline, leaves nothing of the old one to edit."""
        return self.field in overrides or (self.field == "stages" and overrides.get("pipeline") is not None)

    def is_data(self) -> bool:
        return isinstance(self.name, str | None) and all(map(parts.is_data, self.added))

    def to_data(self) -> dict[str, Any]:
        arguments = {"name": self.name, self.field: parts.to_data(self.added)}
        return {"type": self.method} | {key: arguments[key] for key in _KEYS[self.method]}


def from_data(data: Any) -> Iterator[Edit]:
    if not isinstance(data, list | tuple) or not all(isinstance(entry, Mapping) for entry in data):
        raise ValueError(f'edits must be a list such as [{{"type": "without", "name": "Resize"}}], got {data!r:.100}')
    if len(data) > parts.MAX_PARTS:
        raise ValueError(f"edits has {len(data):,} entries, past the limit of {parts.MAX_PARTS}")
    for entry in data:
        method = checks.choice("type of edit", entry.get("type"), _KEYS)
        keys = _KEYS[method]
        if entry.keys() != {"type", *keys}:
            raise ValueError(f"the edit {method} takes {' and '.join(keys)}, got {entry!r:.100}")
        if "name" in keys and not isinstance(entry["name"], str):
            raise ValueError(f'the edit {method} takes a name such as "Resize", got {entry["name"]!r:.100}')
        yield Edit.of(method, entry.get("name"), entry.get("stages", entry.get("wrappers", ())))


@contextlib.contextmanager
def refusing(overrides: Mapping[str, Any], recipe_name: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        given = ", ".join(f"{field}={value!r:.100}" for field, value in overrides.items())
        raise ValueError(
            f"{given} cannot apply to {recipe_name} as it was edited: {error}. Change the edit, or override first and "
            "then edit"
        ) from error


def require_same_meaning(overrides: Mapping[str, Any], base: RecipeFields, edited: RecipeFields) -> None:
    """An edit may have replaced the part that an override changes, or added another of its kind."""
    for name, parts_of_base in ("stages", shorthand.stages(base)), ("wrappers", shorthand.wrappers(base)):
        listing, listed = LISTINGS[name], getattr(edited, name)
        for field, value in listing.read(parts_of_base).items():
            if field not in overrides or listed is None:
                continue
            if getattr(edited, field) != value:
                raise ValueError(f"an edit has made its {field} {getattr(edited, field)!r}")
            own, usual = (of_kinds(each, listing.fields[field]) for each in (listed, parts_of_base))
            if len(own) > len(usual):
                raise ValueError(f"an edit has added to the {name} that it is about, which are now {own}")
