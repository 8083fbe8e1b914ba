"""Puts a recorder around a recipe's game."""

from __future__ import annotations

from typing import Any

import dm_env

from .. import environments
from .._internal import files
from ..environments.recorder.recorder import Recorder, skipping_unrecorded_games
from ..environments.recorder.tape import Setup
from . import assembly, parts
from .recipe import Recipe, has_code, without_code
from .wrapper_declarations import Observe

__all__ = ["recorded", "skipping_unrecorded_games"]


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
    if own := [wrapper for wrapper in recipe.wrappers or () if not parts.is_data(wrapper)]:
        raise ValueError(
            f"record= cannot replay the recipe's own wrapper {getattr(own[0], '__name__', own[0])!s:.100}, which is "
            "code: write it as a stage, or take it out of the recipe and put it around the environment that records"
        )
    observers = [isinstance(wrapper, Observe) for wrapper in recipe.wrappers or ()]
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
    return Setup(
        game.game,
        without_code(recipe).to_dict(),
        has_code(recipe),
        assembly.repeat_of(recipe.processor())[0],
        list(game.buttons.values()),
        game.ale.getInt("max_num_frames_per_episode"),
    )
