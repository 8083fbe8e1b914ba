"""What to play: a game, a recipe with perhaps the user's own pipeline, a seed and a length."""

from __future__ import annotations

import copy
import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any

from .. import environments, processors, recipes
from .._internal import checks
from ..recipes.recipe import changed_fields

MAX_STEPS = 10_000

Pipeline = processors.Processor | Callable[[], processors.Processor]


@dataclasses.dataclass(frozen=True)
class Configuration:
    game: str
    recipe: recipes.Recipe
    seed: int
    steps: int

    def with_pipeline(self, pipeline: Pipeline) -> Configuration:
        return dataclasses.replace(self, recipe=self.recipe.replace(pipeline=_builder(pipeline)))


def configure(
    pipeline: Pipeline | None = None,
    *,
    game: str = "pong",
    recipe: str | recipes.Recipe = "dqn_zoo",
    seed: int = 1,
    steps: int = 100,
    **overrides: Any,
) -> Configuration:
    """Checks the arguments that `record`, `show` and the pytest fixture share."""
    if pipeline is not None:
        overrides["pipeline"] = _builder(pipeline)
    return Configuration(
        environments.game_name(game),
        recipes.get(recipe, **overrides),
        checks.integer("seed", seed, 0),
        checks.integer("steps", steps, 1, MAX_STEPS),
    )


def _builder(pipeline: Any) -> Callable[[], processors.Processor]:
    """A processor needs a timestep, so what can be called without arguments is a function that builds one."""
    if not callable(pipeline):
        raise TypeError(
            f"pipeline must be a processor or a function that builds one, got {pipeline!r:.100}. "
            "Give a game as game=..., and a recipe as recipe=..."
        )
    if isinstance(pipeline, type):
        return pipeline
    try:
        inspect.signature(pipeline).bind()
    except (TypeError, ValueError):
        return functools.partial(copy.deepcopy, pipeline)
    return functools.partial(copy.deepcopy, pipeline) if hasattr(pipeline, "reset") else pipeline


def changed_settings(recipe: recipes.Recipe) -> tuple[str | None, dict[str, Any]]:
    """The built-in recipe that `recipe` is named after, if any, and the settings that differ from that one's."""
    name = recipe.name if recipe.name in recipes.names() else None
    declared = dataclasses.replace(recipe, pipeline=None)
    settings = declared.to_dict()
    return name, {field: settings[field] for field in changed_fields(_base(name), declared)}


def recipe_with(name: str | None, settings: dict[str, Any]) -> recipes.Recipe:
    """Reverses `changed_settings`. It starts from today's declaration, so that a change in that shows."""
    return recipes.Recipe.from_dict(_base(name).to_dict() | settings)


def describe_recipe(recipe: recipes.Recipe) -> str:
    name, settings = changed_settings(recipe)
    changes = [f"{field}={tuple(value) if isinstance(value, list) else value!r}" for field, value in settings.items()]
    changes += ["your own pipeline"] * (recipe.pipeline is not None)
    return f"{name} with {', '.join(changes)}" if name and changes else recipe.name


def _base(name: str | None) -> recipes.Recipe:
    return recipes.Recipe() if name is None else recipes.get(name)
