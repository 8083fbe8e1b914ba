"""Environments from a game and a recipe. `framestep` exports these functions."""

from __future__ import annotations

import dataclasses
import os
from typing import Any

from dm_env import specs
from gymnasium import wrappers

from .. import environments, registration
from .._internal import checks, files, imports
from ..environments.base import closed_on_error
from ..environments.sources import Game
from . import assembly
from .lookup import get
from .recipe import Recipe, has_code
from .recorded import recorded

_FRAMES_PER_SECOND = 60
_RENDERING_WRAPPERS: dict[str, Any] = {"rgb_array_list": wrappers.RenderCollection, "human": wrappers.HumanRendering}
_RENDER_MODES = ["rgb_array", *_RENDERING_WRAPPERS]


def make(
    game: Game,
    *,
    recipe: str | Recipe = "dqn_zoo",
    seed: int | None = None,
    record: files.Path | None = None,
    **overrides: Any,
) -> Any:
    """Builds a game as a dm_env environment.

    Args:
        game: An Atari game's name or id, or a function that builds a Gymnasium or dm_env environment, also as
            `module:function`.
        recipe: A recipe, or its name.
        seed: Seeds the game and its no-op starts. None takes a random seed.
        record: A folder, which gets a small file for each whole game. `framestep.recordings.load` reads them.
        **overrides: Replace the recipe's fields.

    Returns:
        A `ProcessedEnvironment`, whose step is one repeat. With `observe=`, it is inside an `Observe`.
    """
    if "render_mode" in overrides:
        raise ValueError(f"make has no render_mode={overrides['render_mode']!r}: call render(), or use make_gymnasium")
    recipe = get(recipe, **overrides)
    with closed_on_error(recorded(recipe.environment(game, seed), recipe, record)) as frames:
        return with_pipeline(frames, recipe)


def make_gymnasium(
    game: Game,
    *,
    recipe: str | Recipe = "dqn_zoo",
    render_mode: str | None = None,
    episode_statistics: bool = False,
    ram: bool = False,
    record: files.Path | None = None,
    **overrides: Any,
) -> Any:
    """`make` as a Gymnasium environment. `reset(seed=s)` gives the run of `make(..., seed=s)`.

    Args:
        render_mode: None, "rgb_array", "rgb_array_list", or "human" for a window.
        episode_statistics: Adds `info["episode"]` at the end of each whole game, with its raw score.
        ram: Adds the console's 128 bytes as `info["ram"]`.

    Returns:
        A `ToGymnasium`, which for "rgb_array_list" and "human" is inside Gymnasium's own wrapper for that mode.
    """
    chosen = unseeded(recipe, overrides)
    if render_mode is not None and checks.choice("render_mode", render_mode, _RENDER_MODES) == "human":
        imports.require("pygame", extra="window")
    options: dict[str, Any] = {"episode_statistics": episode_statistics, "ram": ram}
    options["render_mode"] = render_mode and "rgb_array"
    with closed_on_error(make(game, recipe=chosen, record=record)) as environment:
        env = environments.ToGymnasium(environment, **options)
    if record is not None:
        options["record"] = os.fspath(record)
    env.metadata["render_fps"] = steps_per_second(chosen)
    spec = registration.spec_of(game)
    env.spec = dataclasses.replace(spec, kwargs={**spec.kwargs, **for_spec(chosen, recipe, overrides), **options})
    return _RENDERING_WRAPPERS[render_mode](env) if render_mode in _RENDERING_WRAPPERS else env


# `gymnasium.make` reads an entry point's modes here.
vars(make_gymnasium)["metadata"] = {**environments.ToGymnasium.metadata, "render_modes": _RENDER_MODES}


def with_pipeline(frames: Any, recipe: Recipe) -> Any:
    """Puts the recipe's pipeline around `frames`, which has the recipe's wrappers already."""
    try:
        return assembly.add_pipeline(recipe, frames, recipe.processor())
    except ValueError as error:
        match frames.observation_spec():
            case (specs.Array(shape=() | (_,)), _):
                raise ValueError(
                    f"{error}. This game gives no pictures: put gymnasium.wrappers.AddRenderObservation around it, "
                    "or list stages that take what it gives"
                ) from error
        raise


def steps_per_second(recipe: Recipe) -> int:
    """The rate at which a game's steps play at the console's speed."""
    return max(1, round(_FRAMES_PER_SECOND / assembly.repeat_of(recipe.processor())[0]))


def for_spec(chosen: Recipe, recipe: Any, overrides: dict[str, Any]) -> dict[str, Any]:
    """The arguments that give the `chosen` recipe again, as data where possible, since a spec goes through JSON."""
    if not has_code(chosen):
        return {"recipe": chosen.to_dict()}
    return {"recipe": recipe, **overrides} if isinstance(recipe, str) and ":" in recipe else {"recipe": chosen}


def unseeded(recipe: str | Recipe, overrides: dict[str, Any]) -> Recipe:
    if "seed" in overrides:
        raise ValueError(f"a Gymnasium environment is seeded by reset(seed={overrides['seed']!r})")
    return get(recipe, **overrides)
