"""Recorded games: finding them in a folder, and their steps through a pipeline."""

from __future__ import annotations

import contextlib
import functools
import json
import pathlib
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import ale_py
import dm_env

from .. import recipes
from .._internal import files
from ..environments.recorder.tape import SUFFIX, Tape, require_size
from . import pipelines, playback
from .pipelines import Pipeline


class Game:
    """One recorded game, as `load` gives it.

    Attributes:
        game: The game's name.
        score: The sum of its raw rewards, as the file states it. A replay to the end checks it.
        frames: Its emulator frames, with the no-ops and presses.
        finished: False if a reset or `close()` came before the game's end.
        recipe: The recipe that it was played under, without any stages of the user's own.
        action_meanings: The name of each action, which depends on the game and on the recipe's `full_action_space`.
        path: Its file.
    """

    def __init__(self, path: files.Path) -> None:
        self.path = pathlib.Path(path)
        try:
            if not self.path.is_file():  # Opening a pipe would wait for ever.
                raise ValueError("is not a file")
            require_size(self.path.stat().st_size)
            self._packed = self.path.read_bytes()
            tape = Tape.unpack(self._packed)
            if not tape.has_steps():
                raise ValueError("is damaged (it has no step)")
            self.recipe = _recipe(json.dumps(tape.setup.recipe))
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{path} {error}") from error
        self.game, self.score, self.frames = tape.setup.game, tape.score, len(tape.buttons)
        self.finished, self._has_own_stages = tape.finished, tape.setup.own_stages
        self.action_meanings = tuple(ale_py.Action(button).name for button in tape.setup.actions)

    def steps(self, pipeline: Pipeline = None) -> Iterator[tuple[dm_env.TimeStep, int | None]]:
        """Plays the game again, over all its lives. A replay that leaves the recording raises a `ValueError`.

        Args:
            pipeline: A recipe, its name, or a function that builds a processor. The same frames then go through those
                stages, while no-ops, lives and the cap stay as recorded. By default it is what the agent saw.

        Returns:
            Each timestep, with the action that was taken on it. That is None after a LAST.
        """
        return _steps(self, recipe_for(self, pipeline))

    def __repr__(self) -> str:
        unfinished = "" if self.finished else ", finished=False"
        return f"Game({self.game!r}, score={self.score}, frames={self.frames}{unfinished})"


def load(path: files.Path, *, unfinished: bool = False) -> list[Game]:
    """Reads recorded games, and runs no code. A damaged file among others is left out, with a warning.

    Args:
        path: A folder, which is searched with its subfolders, or one game's file.
        unfinished: Also gives the games that a reset or `close()` cut short. Their last frame becomes a truncation.

    Returns:
        The games, in the order of their files' names. For the games of one environment, that is the order of play.
    """
    games, problems = search(path)
    if problems and not games:
        others = f". The other {len(problems) - 1:,} files cannot be read either" if problems[1:] else ""
        raise ValueError(problems[0] + others)
    for problem in problems:
        warnings.warn(f"left out a game: {problem}", stacklevel=2)
    return [game for game in games if game.finished or unfinished]


def search(path: files.Path) -> tuple[list[Game], list[str]]:
    """The games at `path`, and what is wrong with each file that cannot be read."""
    path = pathlib.Path(path)
    if not path.exists():
        raise FileNotFoundError(f"there is no {path}: name the folder that record= was given")
    games, problems = [], []
    for file in sorted(path.rglob(f"[!.]*{SUFFIX}")) if path.is_dir() else [path]:
        try:
            games.append(Game(file))
        except (ValueError, OSError) as error:
            problems.append(str(error))
    return games, problems


def checked_games(games: Any) -> list[Game]:
    listed = list(games) if isinstance(games, Iterable) else [games]
    if not all(isinstance(game, Game) for game in listed):
        raise TypeError(f"expected the games that recordings.load(folder) gives, got {games!r:.100}")
    if not listed:
        raise ValueError("there are no games. For those that were cut short, use load(folder, unfinished=True)")
    return listed


def recipe_for(game: Game, pipeline: Pipeline) -> recipes.Recipe:
    """A recipe that has the stages that `pipeline` stands for."""
    if pipeline is None and game._has_own_stages:
        raise ValueError(
            f"{game.path} was played through the user's own stages, which are code and are not stored: "
            "pass pipeline=, as a recipe or a function that builds them"
        )
    return pipelines.as_recipe(pipeline, game.recipe)


def playing(game: Game) -> contextlib.AbstractContextManager[playback.Playback]:
    return playback.playing(Tape.unpack(game._packed), game.recipe, str(game.path))


def _steps(game: Game, recipe: recipes.Recipe) -> Iterator[tuple[dm_env.TimeStep, int | None]]:
    with playing(game) as frames:
        yield from pipelines.steps(frames, pipelines.around(frames, recipe))


@functools.lru_cache(maxsize=16)
def _recipe(text: str) -> recipes.Recipe:
    """A folder's games mostly share one recipe."""
    try:
        return recipes.Recipe.from_dict(json.loads(text))
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError(f"has a recipe that this framestep cannot read ({error!s:.300})") from error
