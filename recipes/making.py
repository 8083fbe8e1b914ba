"""Environments from a game and a recipe. `framestep` exports these functions."""

from __future__ import annotations

import dataclasses
from typing import Any

from gymnasium import wrappers

from .. import environments, registration
from .._internal import checks, extras
from . import assembly
from .lookup import get
from .recipe import Recipe

_FRAMES_PER_SECOND = 60
_RENDERING_WRAPPERS: dict[str, Any] = {"rgb_array_list": wrappers.RenderCollection, "human": wrappers.HumanRendering}
_RENDER_MODES = ["rgb_array", *_RENDERING_WRAPPERS]


def make(
    game: str, *, recipe: str | Recipe = "dqn_zoo", seed: int | None = None, **overrides: Any
) -> environments.ProcessedEnvironment:
    """Builds a game as a dm_env environment.

    Args:
        game: The game's name, or an id that Gymnasium has for it.
        recipe: A recipe, or its name.
        seed: Seeds the game and its no-op starts. None takes a random seed.
        **overrides: Replace the recipe's fields.

    Returns:
        An environment whose step is one repeat, and whose timesteps have been through the recipe's pipeline.
    """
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
) -> Any:
    """`make` as a Gymnasium environment. `reset(seed=s)` gives the run of `make(..., seed=s)`.

    Args:
        game: The game's name, or an id that Gymnasium has for it.
        recipe: A recipe, or its name.
        render_mode: None, "rgb_array", "rgb_array_list", or "human" for a window.
        episode_statistics: Adds `info["episode"]` at the end of each whole game, with its raw score.
        ram: Adds the console's 128 bytes as `info["ram"]`.
        **overrides: Replace the recipe's fields.

    Returns:
        A `ToGymnasium`, which for "rgb_array_list" and "human" is inside Gymnasium's own wrapper for that mode.
    """
    recipe = unseeded(recipe, overrides)
    if render_mode is not None and checks.choice("render_mode", render_mode, _RENDER_MODES) == "human":
        extras.require("pygame", extra="window")
    options: dict[str, Any] = {"episode_statistics": episode_statistics, "ram": ram}
    options["render_mode"] = render_mode and "rgb_array"
    env = environments.ToGymnasium(make(game, recipe=recipe), **options)
    env.metadata["render_fps"] = steps_per_second(recipe)
    spec = registration.spec_of(game)
    env.spec = dataclasses.replace(spec, kwargs={**spec.kwargs, "recipe": recipe, **options})
    return _RENDERING_WRAPPERS[render_mode](env) if render_mode in _RENDERING_WRAPPERS else env


# `gymnasium.make` reads an entry point's modes here.
vars(make_gymnasium)["metadata"] = {**environments.ToGymnasium.metadata, "render_modes": _RENDER_MODES}


def steps_per_second(recipe: Recipe) -> int:
    """The rate at which a game's steps play at the console's speed."""
    return max(1, round(_FRAMES_PER_SECOND / assembly.action_repeat(recipe)[0]))


def unseeded(recipe: str | Recipe, overrides: dict[str, Any]) -> Recipe:
    if "seed" in overrides:
        raise ValueError(f"a Gymnasium environment is seeded by reset(seed={overrides['seed']!r})")
    return get(recipe, **overrides)
