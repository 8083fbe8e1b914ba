"""Puts a recorder around a recipe's game."""

from __future__ import annotations

import contextlib
from typing import Any

import dm_env

from .. import environments, processors
from .._internal import files, sandbox
from ..environments.recorder.recorder import Recorder, skipping_unrecorded_games
from ..environments.recorder.tape import Setup
from ..processors.stage import copied, is_built_in, stage_name, walk
from ..processors.structures import map_structure
from . import assembly, parts
from .declarations import Observe
from .recipe import Recipe

__all__ = ["recorded", "skipping_unrecorded_games"]

_TRIAL_FRAMES = 128


def recorded(frames: dm_env.Environment, recipe: Recipe, folder: files.Path | None) -> dm_env.Environment:
    """`frames`, which `recipe.environment` gave, with its games written into `folder` unless that is None."""
    if folder is None:
        return frames
    try:
        return Recorder(frames, _setup(frames, recipe), folder)
    except Exception:
        frames.close()
        raise


def _setup(frames: Any, recipe: Recipe) -> Setup:
    if own := [wrapper for wrapper in recipe.wrappers if not parts.is_data(wrapper)]:
        raise ValueError(
            f"record= cannot replay the recipe's own wrapper {getattr(own[0], '__name__', own[0])!s:.100}, which is "
            "code: write it as a stage, or take it out of the recipe and put it around the environment that records"
        )
    observers = [isinstance(wrapper, Observe) for wrapper in recipe.wrappers]
    if observers != sorted(observers):
        raise ValueError(
            "record= cannot replay what Observe adds during the no-ops and presses: put it last among the wrappers"
        )
    game = frames
    while isinstance(game, environments.Wrapper):
        game = game.environment
    if type(game) is not environments.GymAtari:
        raise ValueError(
            "record= needs an Atari game that is given by its name, since only such a game replays exactly: "
            "leave it out for a function that builds an environment"
        )
    pipeline = recipe.processor()
    _require_repeatable_steps(pipeline, frames.observation_spec())
    return Setup(
        game.game,
        recipe.without_code().to_dict(),
        recipe.has_code(),
        assembly.repeat_of(pipeline)[0],
        list(game.buttons.values()),
        game.ale.getInt("max_num_frames_per_episode"),
    )


def _require_repeatable_steps(pipeline: processors.Sequential, observation_spec: Any) -> None:
    """A recording holds frames, and the pipeline must make the same steps of them whenever it is given them."""
    own = [stage_name(stage) for stage in walk(pipeline) if not is_built_in(stage)]
    if not own:
        return
    blank, trial = map_structure(lambda spec: spec.generate_value(), observation_spec), copied(pipeline)
    with sandbox.without_trace(sandbox.reached_from(trial)):
        processors.reseed(trial, 0)
        is_repeatable = _step_types(trial, blank) == _step_types(trial, blank)
    if not is_repeatable:
        raise ValueError(
            f"record= cannot replay the stage {' or '.join(own)}, which made other steps of the same frames when it "
            "was given them twice: repeat the actions in your agent or around the environment, or leave out record="
        )


def _step_types(pipeline: processors.Sequential, frame: Any) -> list[Any]:
    """What comes out for each frame of an episode."""
    outputs: list[Any] = []
    with contextlib.suppress(Exception):  # A stage need not take blank frames.
        pipeline.reset()
        pipeline(dm_env.restart(frame))
        while len(outputs) < _TRIAL_FRAMES and dm_env.StepType.LAST not in outputs[-1:]:
            timestep = pipeline(dm_env.transition(0.0, frame))
            outputs.append(timestep and timestep.step_type)
    return outputs
