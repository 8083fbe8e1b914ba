"""Loads a recipe's game, and puts its wrappers and its pipeline around it."""

from __future__ import annotations

import inspect
import weakref
from collections.abc import Sequence
from typing import Any

import dm_env

from .. import environments, processors
from ..environments import sources
from ..environments.wrappers.lives import MarkResumed
from ..processors.specs import map_structure
from ..processors.stage import copied, is_built_in, stage_name, walk
from . import own_games, own_wrappers, parts, shorthand
from .fields import RecipeFields
from .wrapper_declarations import Context, Fire, Lives, Noops

# The environment that runs each stage, by the stage's id. A user's function may hand out the same stages again, and
# two games would then mix their frames.
_IN_USE: weakref.WeakValueDictionary[int, dm_env.Environment] = weakref.WeakValueDictionary()


def load_game(recipe: RecipeFields, game: sources.Game, seed: int | None) -> dm_env.Environment:
    """The game, with the cap if that counts from its reset."""
    if sources.is_function(game):
        return own_games.build(recipe, game, seed)
    cap = recipe.max_episode_frames if recipe.cap_from == "reset" else None
    emulator = environments.GymAtari(
        game,  # type: ignore[arg-type]
        seed,
        sticky_actions=recipe.sticky_actions,
        full_action_space=recipe.full_action_space,
        max_episode_frames=cap if recipe.cap_counts_reset else None,
        mode=recipe.mode,
        difficulty=recipe.difficulty,
        seeding=recipe.seeding,
    )
    return emulator if cap is None or recipe.cap_counts_reset else environments.FrameCap(emulator, cap)


def add_wrappers(
    recipe: RecipeFields, environment: dm_env.Environment, pipeline: processors.Sequential, seed: int | None = None
) -> dm_env.Environment:
    """Puts the recipe's wrappers, innermost first, around a game that gives every frame. `pipeline` is only read."""
    wrappers = shorthand.wrappers(recipe)
    repeat = repeat_of(pipeline)
    for wrapper in wrappers:
        meanings = getattr(environment, "action_meanings", ())
        fire = meanings.index("FIRE") if recipe.fire_reset and "FIRE" in meanings else None
        if parts.is_data(wrapper):
            environment = wrapper.wrap(environment, Context(repeat, fire, seed))
        else:
            environment = own_wrappers.wrap(wrapper, environment)
    if _count_repeats(wrappers):
        _refuse_unstated_repeat(pipeline, environment.observation_spec())
    if recipe.max_episode_frames is not None and recipe.cap_from == "first":
        environment = environments.FrameCap(environment, recipe.max_episode_frames)
    if any(isinstance(stage, processors.FrameStackAcrossLives) for stage in walk(pipeline)):
        environment = MarkResumed(environment)
    return environment


def add_pipeline(recipe: RecipeFields, frames: dm_env.Environment, pipeline: processors.Sequential) -> Any:
    """Puts `pipeline` around `frames`, which has the recipe's wrappers already, and `observe` around that."""
    if any(id(stage) in _IN_USE for stage in walk(pipeline)):
        pipeline = copied(pipeline)
    environment = environments.ProcessedEnvironment(frames, pipeline)
    stateful = (stage for stage in walk(pipeline) if hasattr(stage, "reset") or not is_built_in(stage))
    _IN_USE.update({id(stage): environment for stage in stateful if not inspect.isfunction(stage)})
    return environments.Observe(environment, recipe.observe) if recipe.observe else environment


def repeat_of(pipeline: processors.Processor) -> tuple[int, int]:
    """How many frames a pipeline repeats and pools, as `ActionRepeat` or a user's own stage states it."""
    stage: Any = next(filter(_states_a_repeat, walk(pipeline)), None)
    return (1, 1) if stage is None else (stage.num_repeats, stage.num_kept_frames)


def _states_a_repeat(stage: processors.Processor) -> bool:
    return hasattr(stage, "num_repeats") and hasattr(stage, "num_kept_frames")


def _count_repeats(wrappers: Sequence[Any]) -> bool:
    """Whether any of `wrappers` plays or counts whole repeats, and so must know how long one is."""
    return any(
        (isinstance(wrapper, Noops) and wrapper.unit == "repeat")
        or (isinstance(wrapper, Fire) and wrapper.style != "one_frame")
        or (isinstance(wrapper, Lives) and wrapper.summary != "frame")
        for wrapper in wrappers
    )


def _refuse_unstated_repeat(pipeline: processors.Sequential, observation_spec: Any) -> None:
    """Only a trial can tell that a user's stage repeats: it gives None for the frame after FIRST."""
    own = [stage for stage in walk(pipeline) if not is_built_in(stage)]
    if not own or any(map(_states_a_repeat, walk(pipeline))):
        return
    blank, trial = map_structure(lambda spec: spec.generate_value(), observation_spec), copied(pipeline)
    processors.reseed(trial, 0)
    if trial(dm_env.restart(blank)) is not None and trial(dm_env.transition(0.0, blank)) is None:
        raise ValueError(
            f"the stage {' or '.join(map(stage_name, own))} repeats actions, and the recipe's wrappers must know for "
            "how long: give it the attributes num_repeats and num_kept_frames, as ActionRepeat has them"
        )
