"""Recorded games: finding them in a folder, and playing them again."""

from __future__ import annotations

import contextlib
import functools
import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import ale_py
import tqdm

from .. import processors, recipes
from .._internal import checks, files, processes
from ..environments import tally
from ..environments.recorder.tape import SUFFIX, Tape, require_size
from ..recipes import parts
from . import playback

Pipeline = recipes.Recipe | files.Path | Callable[[], processors.Processor] | None

_FRAMES_WORTH_A_WORKER = 5_000  # Fewer are played in the time that a worker takes to start.


class Game:
    """One recorded game, as `load` gives it.

    Attributes:
        game: The game's name.
        frames: Its emulator frames, with the no-ops and presses.
        finished: False if a reset or `close()` came before the game's end.
        recipe: The recipe that it was played under, without any stages of the user's own.
        action_meanings: The name of each action, which depends on the game and on the recipe's `full_action_space`.
        seed: The seed with which a new environment plays this game first. None for a later game, or a random seed.
        row: The cells of its row in a score file, by column, if `evaluate` has recorded it. Otherwise None.
        path: Its file.
    """

    def __init__(self, path: files.Path) -> None:
        self.path = files.user_path(path)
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
        self.game, self.frames, self.finished = tape.setup.game, len(tape.buttons), tape.finished
        self.seed, self.row = tape.seed, tape.row
        self.action_meanings = tuple(ale_py.Action(button).name for button in tape.setup.actions)
        self._has_own_stages, self._score = tape.setup.own_stages, tape.score
        if self._score is None and self.game not in tally.WRAPS_AT | tally.STOPS_AT:
            self._score = tape.raw_return

    @property
    def score(self) -> float:
        """The game's true score, as the file states it. If the file does not, the game is played once to find it."""
        if self._score is None:
            frames = play_back(self)
            frames.play_to_end()
            self._score = frames.tally.score
        return self._score

    def steps(self, pipeline: Pipeline = None, *, whole_games: bool = False) -> Iterator[playback.Step]:
        """Plays the game again, over all its lives. A replay that leaves the recording raises a `ValueError`.

        Args:
            pipeline: A recipe, its name, or a function that builds a processor. The same frames then go through those
                stages, while no-ops, lives and the frame limit stay as recorded. By default it is what the agent saw.
            whole_games: A lost life ends no episode, and the frames between lives go through the pipeline too.

        Returns:
            Each timestep, with the action that was taken on it. That is None after a LAST.
        """
        return _steps(self, recipe_for(self, pipeline), checks.boolean("whole_games", whole_games))

    def __repr__(self) -> str:
        score = "" if self._score is None else f", score={self._score}"
        unfinished = "" if self.finished else ", finished=False"
        return f"Game({self.game!r}{score}, frames={self.frames}{unfinished})"


@functools.lru_cache(maxsize=16)
def _recipe(text: str) -> recipes.Recipe:
    """A folder's games mostly share one recipe."""
    try:
        return recipes.Recipe.from_dict(json.loads(text))
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError(f"has a recipe that this framestep cannot read ({error!s:.300})") from error


def load(path: files.Path, *, unfinished: bool = False, skip_damaged: bool = False) -> list[Game]:
    """Reads recorded games, and runs no code.

    Args:
        path: A folder, which is searched with its subfolders, or one game's file.
        unfinished: Also gives the games that a reset or `close()` cut short. Their last step becomes a truncation.
        skip_damaged: Leaves out the files that cannot be read. By default they raise a `ValueError`.

    Returns:
        The games, in the order of their files' names. For the games of one environment, that is the order of play.
    """
    games, problems = search(path)
    if problems and not skip_damaged:
        others = f". {len(problems) - 1:,} more cannot be read either" if problems[1:] else ""
        advice = f". To load the other {len(games):,}, pass skip_damaged=True" if games else ""
        raise ValueError(problems[0] + others + advice)
    return [game for game in games if game.finished or unfinished]


def search(path: files.Path) -> tuple[list[Game], list[str]]:
    """The games at `path`, and what is wrong with each file that cannot be read."""
    path = files.user_path(path)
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
    if pipeline is None:
        return game.recipe
    if not isinstance(pipeline, str | os.PathLike | recipes.Recipe):
        return recipes.Recipe(pipeline=pipeline, wrappers=playback.observers(game.recipe), observe=game.recipe.observe)
    recipe = recipes.get(pipeline)
    if not all(map(parts.is_data, recipe.wrappers)):
        raise ValueError(f"{recipe.name} has the user's own wrappers, and a replay runs only stages: leave them out")
    return recipe


def tape_of(game: Game) -> Tape:
    """A game keeps its file's content, which is far smaller."""
    return Tape.unpack(game._packed)


def play_back(game: Game, whole_game: bool = False) -> playback.Playback:
    return playback.Playback(tape_of(game), game.recipe, str(game.path), whole_game)


def _steps(game: Game, recipe: recipes.Recipe, whole_game: bool) -> Iterator[playback.Step]:
    frames = play_back(game, whole_game)
    yield from playback.steps(frames, playback.with_pipeline(frames, recipe))


def each_game(work: Callable[[Game], Any], games: Sequence[Game], num_workers: int | None) -> Iterator[Any]:
    """Yields `work(game)` for each game in order, from workers if they are worth it."""
    frames = sum(game.frames for game in games)
    count = processes.worker_count(num_workers, len(games))
    if num_workers is None:
        count = min(count, frames // _FRAMES_WORTH_A_WORKER)
        count = count if count > 1 else 0
    results = processes.in_order(work, games, count, name=lambda game: str(game.path))
    with contextlib.closing(results), progress_bar("replaying", frames) as bar:
        for game, result in zip(games, results, strict=True):
            bar.update(game.frames)
            yield result


def progress_bar(activity: str, frames: int) -> tqdm.tqdm:
    """It shows only on a terminal."""
    return tqdm.tqdm(desc=activity, total=frames, unit=" frames", unit_scale=True, leave=False, disable=None)
