"""Puts the wrappers that a recipe's fields stand for around a game."""

from __future__ import annotations

import copy
import inspect
import weakref
from typing import Any

import dm_env

from .. import environments, processors
from ..processors.sequential import flatten
from ..processors.stage import is_built_in

# The environment that runs each stage, by the stage's id. A user's function may hand out the same stages again, and
# two games would then mix their frames.
_IN_USE: weakref.WeakValueDictionary[int, dm_env.Environment] = weakref.WeakValueDictionary()


def wrap(recipe: Any, environment: dm_env.Environment, seed: int | None = None) -> dm_env.Environment:
    """Puts the recipe's wrappers, innermost first, around an environment that gives every frame."""
    meanings = getattr(environment, "action_meanings", ())
    fire = recipe.fire_style if recipe.fire_reset and "FIRE" in meanings else None
    repeat = action_repeat(recipe)

    if recipe.episodic_life and recipe.life_check == "frame":
        environment = environments.EpisodicLife(environment)
    if fire == "before_noops":
        environment = environments.PressOnReset(environment, [meanings.index("FIRE")])
    if recipe.max_noops:
        environment = environments.RandomNoopsEnvironmentWrapper(
            environment,
            recipe.max_noops,
            recipe.min_noops,
            seed=seed,
            use_np_random=recipe.noop_generator == "np_random",
            already_played=int(bool(fire) and recipe.fire_counts_as_noop),
        )
    if fire == "after_noops":
        environment = environments.PressOnReset(environment, [meanings.index("FIRE")])
    if recipe.episodic_life and recipe.life_check == "repeat":
        environment = environments.EpisodicLife(environment, *repeat)
    if fire == "two_presses":
        environment = environments.PressOnReset(environment, [1, 2], *repeat)
    if recipe.max_episode_frames is not None and recipe.cap_from == "first":
        environment = environments.FrameCap(environment, recipe.max_episode_frames)
    return environment


def processed(recipe: Any, frames: dm_env.Environment) -> environments.ProcessedEnvironment:
    """Puts the recipe's pipeline around `frames`, which has the recipe's wrappers already."""
    pipeline = recipe.processor()
    if any(id(stage) in _IN_USE for stage in flatten(pipeline)):
        pipeline = copy.deepcopy(pipeline)
    environment = environments.ProcessedEnvironment(frames, pipeline)
    stateful = (stage for stage in flatten(pipeline) if hasattr(stage, "reset") or not is_built_in(stage))
    _IN_USE.update({id(stage): environment for stage in stateful if not inspect.isfunction(stage)})
    return environment


def action_repeat(recipe: Any) -> tuple[int, int]:
    """How many frames the recipe's pipeline, a user's own too, repeats and pools."""
    stages = flatten(recipe.processor(), open_subclasses=True)
    return next(((s.num_repeats, s.num_kept_frames) for s in stages if isinstance(s, processors.ActionRepeat)), (1, 1))
