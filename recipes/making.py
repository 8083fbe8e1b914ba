"""Environments from a game and a recipe. `framestep` exports these functions."""

from __future__ import annotations

from typing import Any

from gymnasium.envs.registration import EnvSpec

from .. import environments
from . import assembly
from .catalog import get
from .recipe import Recipe

_FRAMES_PER_SECOND = 60


def make(
    game: str, *, recipe: str | Recipe = "dqn_zoo", seed: int | None = None, **overrides: Any
) -> environments.ProcessedEnvironment:
    """`game` as a dm_env environment under `recipe`, with `overrides` replacing the recipe's fields."""
    if "render_mode" in overrides:
        raise ValueError(f"make has no render_mode={overrides['render_mode']!r}: call render(), or use make_gymnasium")
    recipe = get(recipe, **overrides)
    return assembly.processed(recipe, recipe.environment(game, seed))


def make_gymnasium(
    game: str,
    *,
    recipe: str | Recipe = "dqn_zoo",
    render_mode: str | None = None,
    episode_statistics: bool = False,
    ram: bool = False,
    **overrides: Any,
) -> environments.ToGymnasium:
    """`make` as a Gymnasium environment. `reset(seed=s)` gives the run of `make(..., seed=s)`."""
    recipe = unseeded(recipe, overrides)
    options: dict[str, Any] = {"render_mode": render_mode, "episode_statistics": episode_statistics, "ram": ram}
    env = environments.ToGymnasium(make(game, recipe=recipe), **options)
    env.metadata["render_fps"] = max(1, round(_FRAMES_PER_SECOND / assembly.action_repeat(recipe)[0]))
    game = environments.game_name(game)
    arguments = {"game": game, "recipe": recipe, **options}
    env.spec = EnvSpec(f"framestep/{game}", "framestep:make_gymnasium", kwargs=arguments, order_enforce=False)
    return env


def unseeded(recipe: str | Recipe, overrides: dict[str, Any]) -> Recipe:
    if "seed" in overrides:
        raise ValueError(f"a Gymnasium environment is seeded by reset(seed={overrides['seed']!r})")
    return get(recipe, **overrides)
