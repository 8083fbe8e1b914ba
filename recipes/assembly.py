"""Puts a recipe's wrappers and pipeline around a game."""

from __future__ import annotations

import copy
import inspect
import weakref
from collections.abc import Iterable
from typing import Any

import dm_env

from .. import environments, processors
from ..environments.wrappers.lives import MarkResumed
from ..processors.sequential import flatten
from ..processors.stage import is_built_in
from . import shorthand
from .wrapper_declarations import Context

# The environment that runs each stage, by the stage's id. A user's function may hand out the same stages again, and
# two games would then mix their frames.
_IN_USE: weakref.WeakValueDictionary[int, dm_env.Environment] = weakref.WeakValueDictionary()


def add_wrappers(recipe: Any, environment: dm_env.Environment, seed: int | None = None) -> dm_env.Environment:
    """Puts the recipe's wrappers, innermost first, around an environment that gives every frame."""
    meanings, declared = getattr(environment, "action_meanings", ()), recipe.wrappers
    stages = list(flatten(recipe.processor(), open_subclasses=True))
    fire = meanings.index("FIRE") if recipe.fire_reset and "FIRE" in meanings else None
    for declaration in shorthand.wrappers(recipe) if declared is None else declared:
        environment = declaration.wrap(environment, Context(_repeat_in(stages), fire, seed))
    if recipe.max_episode_frames is not None and recipe.cap_from == "first":
        environment = environments.FrameCap(environment, recipe.max_episode_frames)
    if any(isinstance(stage, processors.FrameStackAcrossLives) for stage in stages):
        environment = MarkResumed(environment)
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
    return _repeat_in(flatten(recipe.processor(), open_subclasses=True))


def _repeat_in(stages: Iterable[processors.Processor]) -> tuple[int, int]:
    return next(((s.num_repeats, s.num_kept_frames) for s in stages if isinstance(s, processors.ActionRepeat)), (1, 1))
