"""What to play: a game, a recipe with perhaps the user's own pipeline, a seed and a length."""

from __future__ import annotations

import copy
import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import dm_env

from .. import processors, recipes
from .._internal import checks
from ..environments.sources import Game, game_label, is_function
from ..processors import synthetic
from ..recipes import parts
from ..recipes.catalog import BUILT_IN, built_in_base
from ..recipes.making import as_played, make
from .tracer import layers_of

MAX_STEPS = 10_000
_OF_EPISODES = (recipes.Noops, recipes.Fire, recipes.Lives)

Pipeline = recipes.Recipe | processors.Processor | Callable[[], processors.Processor]


@dataclasses.dataclass(frozen=True)
class Configuration:
    game: Game
    recipe: recipes.Recipe
    seed: int
    steps: int

    def processor(self) -> processors.Sequential:
        """A new pipeline, seeded as an environment with this seed would seed it."""
        pipeline = self.recipe.processor()
        processors.reseed(pipeline, self.seed)
        return pipeline

    def stages(self) -> list[str]:
        return [layer.description() for layer in layers_of(self.recipe.processor())]

    def frames(self) -> dm_env.Environment:
        """The game with the recipe's wrappers."""
        return self.recipe.environment(self.game, self.seed)

    @functools.cached_property
    def frame_spec(self) -> Any:
        with self.frames() as environment:
            return environment.observation_spec()

    def timesteps(self) -> Iterator[dm_env.TimeStep]:
        """What `make` gives under the fixed random actions."""
        with make(self.game, recipe=self.recipe, seed=self.seed) as environment:
            for number in range(self.steps + 1):
                yield environment.step(synthetic.action_in(environment.action_spec(), self.seed, number))

    def with_game(self, game: Game) -> Configuration:
        """A Gymnasium id brings its settings. A function keeps its own as it plays, and is not called here."""
        recipe = self.recipe if is_function(game) else as_played(game, self.recipe)
        return dataclasses.replace(self, game=game if callable(game) else game_label(game), recipe=recipe)

    def with_pipeline(self, pipeline: Pipeline) -> Configuration:
        """A recipe takes the place of the whole recipe, and a processor that of its stages."""
        is_whole = isinstance(pipeline, recipes.Recipe)
        recipe: Any = pipeline if is_whole else self.recipe.replace(pipeline=_builder(pipeline))
        return dataclasses.replace(self, recipe=recipe)


def configure(
    pipeline: Pipeline | None = None,
    *,
    game: Game = "pong",
    recipe: str | recipes.Recipe = "dqn_zoo",
    seed: int = 1,
    steps: int = 100,
    **overrides: Any,
) -> Configuration:
    """Checks the arguments that `record`, `show` and the pytest fixture share."""
    if isinstance(pipeline, recipes.Recipe):
        recipe = pipeline
    elif pipeline is not None:
        overrides["pipeline"] = _builder(pipeline)
    seed, steps = checks.integer("seed", seed, 0), checks.integer("steps", steps, 1, MAX_STEPS)
    return Configuration(game, recipes.get(recipe, **overrides), seed, steps).with_game(game)


def _builder(pipeline: Any) -> Callable[[], processors.Processor]:
    """Returns a function that builds `pipeline`. A callable that needs no timestep is such a function already."""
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
    base = built_in_base(recipe)
    changes = recipe.without_code().differences(base or recipes.Recipe())
    if base is None and recipe.name != recipes.Recipe.name:
        changes = {"name": recipe.name} | changes
    return base.name if base else None, {field: parts.to_data(value) for field, value in changes.items()}


def recipe_with(name: str | None, settings: dict[str, Any]) -> recipes.Recipe:
    """Reverses `changed_settings`. It starts from the present built-in recipe, so a change to that is noticed."""
    base = recipes.Recipe() if name is None else BUILT_IN[checks.choice("recipe", name, BUILT_IN)]
    return base.with_differences(settings)


def without_episodes(recipe: recipes.Recipe) -> recipes.Recipe:
    """A recipe with only those of the wrappers that do not start or end episodes."""
    wrappers = [wrapper for wrapper in recipe.wrappers if not isinstance(wrapper, _OF_EPISODES)]
    return recipes.Recipe(max_episode_frames=None, wrappers=wrappers)


def own_wrappers(recipe: recipes.Recipe) -> list[str]:
    return [processors.stage_name(wrapper) for wrapper in recipe.wrappers if not parts.is_data(wrapper)]


def describe_recipe(recipe: recipes.Recipe) -> str:
    name, settings = changed_settings(recipe)
    changes = [
        f"other {field}" if field in ("stages", "wrappers") else f"{field}={parts.plain(value)!r}"
        for field, value in settings.items()
    ]
    changes += ["your own pipeline" if recipe.pipeline else "your own code"] * recipe.has_code()
    return f"{name} with {', '.join(changes)}" if name and changes else recipe.name
