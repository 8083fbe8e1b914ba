"""A recipe: one protocol as a value, which derives others, builds its parts and is stored."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Mapping
from typing import Any

import dm_env

from .. import processors
from .._internal import files
from ..environments.base import closed_on_error
from ..environments.sources import Game
from ..processors.stage import Name, copied
from . import assembly, edits, parts, shorthand
from .fields import RecipeFields, own_fields
from .overrides import caution_about_settings, check_name, overridden, with_fields

FILE_VERSION = 1


@dataclasses.dataclass(frozen=True, init=False, repr=False, eq=False)
class Recipe(RecipeFields):
    """A protocol, declared. It is an immutable value that prints, compares, hashes and goes through JSON.

    Args:
        name: Names the recipe in messages and results.
        stages: The pipeline, as a list of stages in any order. Without it, the fields from
            `zero_discount_on_life_loss` on are shorthand for the usual order. With it, they read and edit the list.
        wrappers: What happens to the game, innermost first: `Noops`, `Fire`, `Lives`, `Observe` and any callable from a
            dm_env environment to another. The fields from `min_noops` to `life_check` stand for it in the same way.
        pipeline: A function that builds your own processor, in place of `stages` and its fields.

    docs/recipes.md explains each of the other fields.
    """

    # An edited recipe is its base with these edits, and an override goes to the base. Neither is compared.
    _base = None  # type: Recipe | None
    _edits = ()  # type: tuple[edits.Edit, ...]

    def replace(self, **overrides: Any) -> Recipe:
        """A copy with new values of fields. One that would have no effect, or break another, is refused by name."""
        if self._base is None:
            return overridden(self, overrides)
        if overrides.get("wrappers") is not None:
            overridden(self, {"wrappers": overrides["wrappers"]})  # The base may have fewer to lose.
        base = self._base.replace(**overrides)
        with edits.refusing(overrides, self.name):
            recipe = base._edited(*(edit for edit in self._edits if not edit.is_replaced_by(overrides)))
            edits.require_same_meaning(overrides, base, recipe)
        return recipe

    def insert_before(self, name: Name, *stages: processors.Processor) -> Recipe:
        """A copy with `stages` in front of the stage of this name or class."""
        return self._edited(edits.Edit.of("insert_before", name, stages))

    def insert_after(self, name: Name, *stages: processors.Processor) -> Recipe:
        """A copy with `stages` behind the stage of this name or class."""
        return self._edited(edits.Edit.of("insert_after", name, stages))

    def replace_stage(self, name: Name, stage: processors.Processor) -> Recipe:
        """A copy with `stage` in place of the stage of this name or class."""
        return self._edited(edits.Edit.of("replace_stage", name, [stage]))

    def without(self, name: Name) -> Recipe:
        """A copy without the stage of this name or class."""
        return self._edited(edits.Edit.of("without", name, []))

    def with_wrappers(self, *wrappers: Any) -> Recipe:
        """A copy with `wrappers`, innermost first, around its own. They see every frame, as (frame, lives)."""
        return self._edited(edits.Edit.of("with_wrappers", None, wrappers))

    def _edited(self, *new_edits: edits.Edit) -> Recipe:
        recipe = self
        for edit in new_edits:
            recipe = with_fields(recipe, edit.changes(recipe))
        if new_edits:
            vars(recipe).update(_base=self._base or self, _edits=self._edits + new_edits)
        return recipe

    def processor(self) -> processors.Sequential:
        """Builds a new pipeline, for timesteps whose observation is (rgb, lives)."""
        if self.pipeline is None:
            return processors.Sequential(*map(copied, shorthand.stages(self)))
        built = self.pipeline()
        if not callable(built):
            raise TypeError(f"the pipeline function of {self.name} must return a processor, got {built!r:.100}")
        return built if isinstance(built, processors.Sequential) else processors.Sequential(built)

    def environment(self, game: Game, seed: int | None = None) -> dm_env.Environment:
        """Builds the game with this recipe's wrappers, for an agent that holds its own `processor()`.

        Args:
            game: An Atari game's name, or a function that builds a Gymnasium or dm_env environment.
            seed: Seeds the game and its no-ops.

        Returns:
            An environment that gives every frame, as (frame, lives).
        """
        with closed_on_error(assembly.load_game(self, game, seed)) as frames:
            return assembly.add_wrappers(self, frames, self.processor(), seed)

    def to_dict(self) -> dict[str, Any]:
        """The recipe as JSON can hold it. `from_dict` reverses it."""
        if has_code(self):
            raise ValueError(
                f"{self.name} has its own pipeline, stage or wrapper, which is code and cannot be stored as data"
            )
        if self._base is not None and not has_code(self._base) and all(edit.is_data() for edit in self._edits):
            return self._base.to_dict() | {"edits": [edit.to_data() for edit in self._edits]}
        unused = [f.name for f in dataclasses.fields(Recipe) if f.kw_only and getattr(self, f.name) == f.default]
        names = [name for name in own_fields(self) if name != "pipeline" and name not in unused]
        return {name: parts.to_data(getattr(self, name)) for name in names}

    @classmethod
    def from_dict(cls, settings: Mapping[str, Any]) -> Recipe:
        """Builds a recipe from what `to_dict` gave, and runs no code. A field that is left out has its default."""
        if not isinstance(settings, Mapping):
            raise ValueError(f"a recipe's settings must be a mapping, got {settings!r:.100}")
        given = {check_name("recipe field", name): value for name, value in settings.items() if name != "edits"}
        base = cls(**given)
        caution_about_settings(base, given)
        return base._edited(*edits.from_data(settings.get("edits", ())))

    def save(self, path: files.Path) -> None:
        """Writes the recipe to a `.json` file that `recipes.get` and `--recipe` take."""
        text = json.dumps({"version": FILE_VERSION} | self.to_dict(), indent=1)
        with files.atomic_write(path, "w") as file:
            file.write(text + "\n")

    def __repr__(self) -> str:
        changed = [name for name in own_fields(self) if getattr(self, name) != getattr(Recipe, name)]
        return f"Recipe({', '.join(f'{name}={getattr(self, name)!r}' for name in changed)})"


def has_code(recipe: Recipe) -> bool:
    listed = [*(recipe.stages or ()), *(recipe.wrappers or ())]
    return recipe.pipeline is not None or not all(map(parts.is_data, listed))


def without_code(recipe: Recipe) -> Recipe:
    """What can be stored of `recipe`. A user's own stages and wrappers are left out of its lists."""
    lists = {field: parts.only_data(listed) for field in ("stages", "wrappers") if (listed := getattr(recipe, field))}
    return with_fields(recipe, {"pipeline": None, **lists}) if has_code(recipe) else recipe
