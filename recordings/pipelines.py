"""Any pipeline on the frames of a playback."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from typing import Any

import dm_env

from .. import environments, processors, recipes
from .._internal import files
from ..environments.wrappers.observe import ObserveFrames
from ..processors.stack import Resumed
from ..recipes import making, parts
from .playback import Playback

Pipeline = recipes.Recipe | files.Path | Callable[[], processors.Processor] | None


def as_recipe(pipeline: Pipeline, recorded: recipes.Recipe) -> recipes.Recipe:
    if pipeline is None:
        return recorded
    if not isinstance(pipeline, str | os.PathLike | recipes.Recipe):
        return recipes.Recipe(pipeline=pipeline, wrappers=_observers(recorded), observe=recorded.observe)
    recipe = recipes.get(pipeline)
    if not all(map(parts.is_data, recipe.wrappers or ())):
        raise ValueError(f"{recipe.name} has the user's own wrappers, and a replay runs only stages: leave them out")
    return recipe


def _observers(recipe: recipes.Recipe) -> list[recipes.Observe]:
    return [wrapper for wrapper in recipe.wrappers or () if isinstance(wrapper, recipes.Observe)]


def around(playback: Playback, recipe: recipes.Recipe) -> dm_env.Environment:
    """The stages of `recipe`, and what it observes, on the playback's frames."""
    frames: dm_env.Environment = playback
    for observer in _observers(recipe):
        frames = ObserveFrames(frames, observer.names)
    try:
        return making.with_pipeline(_AsRecorded(frames, playback), recipe)
    except (ValueError, TypeError) as error:  # The stages may be those of a damaged file.
        raise ValueError(f"the pipeline does not fit the frames of {playback.name}: {error}") from error


def steps(playback: Playback, environment: dm_env.Environment) -> Iterator[tuple[dm_env.TimeStep, int | None]]:
    goes_on = playback.find_episode()
    while goes_on:
        timestep = dm_env.TimeStep(*environment.reset())
        while not timestep.last():
            action = playback.next_action
            yield timestep, action
            timestep = environment.step(action)
        goes_on = playback.find_episode()  # First, so that the game's last timestep comes only after all its checks.
        yield timestep, None


class _AsRecorded(environments.Wrapper):
    """Gives each frame its own action, which under another repeat is not always that of the step."""

    given_seed = 0  # Stages that draw random numbers draw the same ones in every replay.

    def __init__(self, frames: dm_env.Environment, playback: Playback) -> None:
        super().__init__(frames)
        self._playback, self._has_begun = playback, False

    def reset(self) -> dm_env.TimeStep:
        first, resumed, self._has_begun = self.environment.reset(), self._has_begun, True
        return Resumed(*first) if resumed else first

    def step(self, action: Any) -> dm_env.TimeStep:
        return self.environment.step(self._playback.next_action)
