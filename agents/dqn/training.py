"""A DQN run that can be stopped, or killed, and taken up again."""

from __future__ import annotations

import contextlib
import dataclasses
import pathlib
import signal
import statistics
import threading
import warnings
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import tqdm

from ... import environments, processors, recipes
from ..._internal import checks, files, imports
from ...environments.emulator.state_format import EmulatorMismatchError
from ...environments.sources import game_label, is_function
from ...processors.stage import walk
from ...recipes.catalog import built_in_base
from ...recipes.making import as_played
from ...recipes.recorded import recorded, skipping_unrecorded_games
from .. import curves, figures
from ..labels import as_text, csv_line, recipe_label
from . import checkpoints
from .settings import OF_THE_MACHINE, DQNSettings, name_in_training

if TYPE_CHECKING:
    from .agent import DQNAgent

_RESUME_FILE, _SCORES_FILE, _CURVE_FILE = "resume.npz", "scores.csv", "learning_curve.png"
_DERIVED_FILES = (checkpoints.FILE_NAME, _SCORES_FILE, _CURVE_FILE)
_SCORES_VERSION = 3  # That of `evaluate`'s files with the same labels, since reports read both alike.
# The settings that may differ when a run goes on.
_CHANGEABLE = ("steps", "evaluation_epsilon", *OF_THE_MACHINE)
_DISCOUNT = 0.99
_GAMES_IN_PROGRESS_MEAN = 30
_CURVE_POINTS = 40


class TrainingGame(NamedTuple):
    """A whole game: the agent's step count at its end, its raw score and its length."""

    step: int
    score: float
    frames: int


def train(
    game: str,
    output_dir: files.Path,
    *,
    recipe: str | recipes.Recipe = "dqn_zoo",
    settings: DQNSettings | None = None,
    seed: int = 1,
    device: str | None = None,
    progress: bool = True,
    record: files.Path | None = None,
    **overrides: Any,
) -> list[TrainingGame]:
    """Trains DQN, or goes on with the run in `output_dir`. Ctrl-C and SIGTERM take effect after a checkpoint is saved.

    Args:
        game: The game's name, or a Gymnasium id, whose sticky actions are then played.
        output_dir: The run's folder, for its scores, learning curve and checkpoints.
        recipe: The protocol. One that does not discount gets `additional_discount=0.99`, unless `overrides` give one.
        settings: The agent's settings. By default they are the preset "small".
        seed: Seeds the game and the agent.
        device: "cpu", "cuda" or "cuda:N". None takes a GPU when there is one.
        progress: Whether to show a progress bar.
        record: A folder for a recording of each whole game.
        **overrides: New values of the recipe's fields.

    Returns:
        The `step`, `score` and `frames` of every game that the run has played so far.
    """
    torch = imports.require("torch", extra="train")
    imports.require("matplotlib", extra="train")
    from .agent import DQNAgent

    if is_function(game):
        raise ValueError(
            f"train needs an Atari game's name, since it saves the game to resume it, got {game_label(game)}: "
            "for another game, let agents.DQNAgent play it in agents.run_loop"
        )
    settings = settings or DQNSettings()
    seed = checks.integer("seed", seed, 0)
    path = files.user_path(output_dir)
    recipe, game = as_played(game, recipe, **overrides), environments.game_name(game)
    if recipe.observe:
        raise ValueError(f"DQN learns from images alone, got observe={recipe.observe}: leave that out")
    if (path / _RESUME_FILE).is_file():
        recipe = checkpoints.describe(path / _RESUME_FILE).as_meant(recipe, overrides)
    recipe, processor = _with_discount(recipe, overrides)
    torch.set_num_threads(settings.threads)

    description = checkpoints.of_new_run(game, recipe, seed, settings)
    with recorded(recipe.environment(game, seed), recipe, record) as environment:
        observation_spec, num_actions = environment.observation_spec(), environment.action_spec().num_values
        agent = DQNAgent(processor, observation_spec, num_actions, settings, seed=seed, device=device)
        with _locked(path):
            run = _Run(path, description, agent, environment)
            run.start()
            run.play(progress)
            return run.games


def _with_discount(
    recipe: recipes.Recipe, overrides: Mapping[str, Any]
) -> tuple[recipes.Recipe, processors.Sequential]:
    """The recipe, and the pipeline to learn from. It discounts, unless the user has said that it should not."""
    is_chosen = "additional_discount" in overrides
    if not recipe.has_code():
        base = built_in_base(recipe) or recipes.Recipe()
        if not is_chosen and recipe.additional_discount == base.additional_discount == 1:
            recipe = recipe.replace(additional_discount=_DISCOUNT)
        return recipe, recipe.processor()
    # A recipe with the user's code is named again at loading, and must then play the same. So it stays as it is.
    processor = recipe.processor()
    if is_chosen or any(isinstance(stage, processors.ScaleDiscount) and stage.factor != 1 for stage in walk(processor)):
        return recipe, processor
    return recipe, processors.Sequential(processor, processors.ScaleDiscount(_DISCOUNT))


@contextlib.contextmanager
def _locked(path: pathlib.Path) -> Iterator[None]:
    if path.exists() and not path.is_dir():
        raise NotADirectoryError(f"output_dir {path} is a file: name a folder")
    path.mkdir(parents=True, exist_ok=True)
    filelock = imports.require("filelock", extra="train")
    try:
        lock = filelock.FileLock(path / ".lock").acquire(timeout=0)
    except filelock.Timeout:
        raise RuntimeError(f"another run is training in {path}: stop it, or choose another output_dir") from None
    with lock:
        # A save that was killed leaves its unfinished file, which can be large.
        for name in (_RESUME_FILE, *_DERIVED_FILES):
            for partial in path.glob(f".{name}.*.partial"):
                partial.unlink()
        yield


class _Run:
    """An agent, its game and their folder. Only resume.npz is read back: the other files follow from it."""

    def __init__(
        self, path: pathlib.Path, description: checkpoints.Description, agent: DQNAgent, environment: Any
    ) -> None:
        self.games: list[TrainingGame] = []
        self._path, self._description, self._agent, self._environment = path, description, agent, environment
        self._recipe_label = recipe_label(description.recipe)

    def start(self) -> None:
        if (self._path / _RESUME_FILE).exists():
            self._restore()
        elif results := [name for name in _DERIVED_FILES if (self._path / name).exists()]:
            raise FileExistsError(
                f"{self._path} holds {results[0]} but no {_RESUME_FILE} to go on from: choose another output_dir"
            )
        else:
            self._agent.step(self._environment.reset())
            for part in self._agent.processor, self._environment:
                part.get_state()  # What cannot be saved should fail now, and not at the first checkpoint.

    def play(self, progress: bool) -> None:
        agent, settings = self._agent, self._description.settings
        bar = tqdm.tqdm(
            desc=f"DQN on {agent.device}",
            initial=agent.steps,
            total=settings.steps,
            unit="step",
            mininterval=1,
            disable=not progress,
        )
        with _deferred_signals() as signals, bar:
            while agent.steps < settings.steps and not signals:
                next_checkpoint = (agent.steps // settings.checkpoint_every + 1) * settings.checkpoint_every
                while agent.steps < min(next_checkpoint, settings.steps) and not signals:
                    steps_before = agent.steps
                    if ended := _play_frame(agent, self._environment):
                        self.games.append(TrainingGame(agent.steps, ended.score, ended.frames))
                        recent = statistics.fmean(game.score for game in self.games[-_GAMES_IN_PROGRESS_MEAN:])
                        bar.set_postfix(games=len(self.games), score=recent, epsilon=agent.epsilon, refresh=False)
                    if agent.steps > steps_before:
                        bar.update()
                self._save()

    def _save(self) -> None:
        members = {**self._agent.get_state(), "environment": self._environment.get_state(), "games": self.games}
        self._description = dataclasses.replace(
            self._description, steps=self._agent.steps, weights_hash=checkpoints.hash_weights(members["network"])
        )
        checkpoints.write(self._path / _RESUME_FILE, self._description, members)
        self._write_derived(members["network"])

    def _restore(self) -> None:
        with checkpoints.read(self._path / _RESUME_FILE) as (saved, members):
            self._check_same_run(saved)
            self._agent.set_state(members)
            try:
                with skipping_unrecorded_games():
                    self._environment.set_state(members["environment"])
            except EmulatorMismatchError as error:  # An unfinished game is not worth losing the run for.
                kept = "the run keeps its network, optimizer and replay, but starts a new game"
                warnings.warn(f"{kept}, since {error}", RuntimeWarning, stacklevel=1)
                self._agent.step(self._environment.reset())
            self.games = [TrainingGame(*row) for row in members["games"]]
            network = members["network"]
        self._description = dataclasses.replace(
            self._description, steps=saved.steps, weights_hash=saved.weights_hash, first_version=saved.first_version
        )
        # The run may have been killed after it replaced resume.npz and before the files that follow it.
        self._write_derived(network)

    def _check_same_run(self, saved: checkpoints.Description) -> None:
        ours = self._description
        was, now = _identity(saved), _identity(ours)
        changes = [f"{name}={was[name]!r:.80}, not {now[name]!r:.80}" for name in was if was[name] != now[name]]
        recipe = ours.recipe.without_code()
        for name in saved.recipe.differences(recipe):
            changes.append(f"{name}={getattr(saved.recipe, name)!r:.80}, not {getattr(recipe, name)!r:.80}")
        if not changes and saved.own_code and (change := saved.change_in_code(ours)):
            changes.append(f"other code ({change})")
        if changes:
            shown = "; ".join(changes[:4]) + ("; and more" if len(changes) > 4 else "")
            raise ValueError(
                f"{self._path} holds a run with {shown}. Repeat its arguments to go on with it, "
                "or choose another output_dir"
            )
        if saved.steps > ours.settings.steps:
            raise ValueError(
                f"the run in {self._path} is at step {saved.steps}, past steps={ours.settings.steps}: "
                "ask for more steps, or choose another output_dir"
            )

    def _write_derived(self, network: Any) -> None:
        run = self._description
        checkpoints.write(self._path / checkpoints.FILE_NAME, run, {"network": network})
        names = as_text(self._recipe_label), name_in_training(run.settings), run.seed, _SCORES_VERSION
        with files.atomic_write(self._path / _SCORES_FILE, "w") as file:
            file.write(
                csv_line(["game", "seed", *TrainingGame._fields, "recipe", "algorithm", "run", "format_version"])
            )
            for step, score, frames in self.games:
                file.write(csv_line([run.game, run.seed, step, round(score), frames, *names]))
        _draw_curve(self._path / _CURVE_FILE, self.games, run)


def _identity(run: checkpoints.Description) -> dict[str, Any]:
    """What makes two runs the same run, beside the recipe's settings, by the names that a user gives them."""
    settings = {name: value for name, value in vars(run.settings).items() if name not in _CHANGEABLE}
    return {"game": run.game, "seed": run.seed, "recipe": run.recipe.name, "own code": run.own_code, **settings}


def _draw_curve(path: pathlib.Path, games: list[TrainingGame], run: checkpoints.Description) -> None:
    window = curves.round_window(games[-1].step / _CURVE_POINTS) if len(games) > 2 * _CURVE_POINTS else None
    rows = [(game.step, game.score) for game in games]
    steps, scores = curves.at_points({"the run": rows}, window) if rows else (np.empty(0), np.empty((0, 1)))
    notes = [
        f"Seed {run.seed} under the recipe {run.recipe.name}, with exploration, after {run.steps:,} steps.",
        f"Each point is the mean over {window:,} steps." if window else "Each point is a whole game.",
    ]
    figures.draw_curves(path, {"DQN": figures.Learner(steps, {run.game: scores})}, notes)


def _play_frame(agent: DQNAgent, environment: Any) -> environments.Tally | None:
    """Plays one frame, and returns the tally of the game that it ended, if any.

    `run_loop` would do, but it starts with a reset and keeps state that a checkpoint cannot reach.
    """
    tally, between_lives = environment.tally, environment.ending is environments.Ending.LIFE_LOST
    timestep = environment.step(agent.action)  # After LAST this starts the next episode.
    agent.step(timestep)
    if timestep.last() and environment.ending.ends_game:
        return tally
    # With lives as episodes, a game can also end in the frames that open the next life.
    return tally if between_lives and environment.tally is not tally else None


@contextlib.contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Holds Ctrl-C and SIGTERM back until the block ends, and lists them. A second one acts at once.

    An exception in the middle of an update would leave a state that no unbroken run passes through.
    """
    received: list[int] = []
    previous: dict[int, Any] = {}

    def restore_handlers() -> None:
        for number, handler in previous.items():
            signal.signal(number, handler)

    def hold(number: int, _frame: Any) -> None:
        received.append(number)
        restore_handlers()

    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                previous[number] = signal.signal(number, hold)
    try:
        yield received
    finally:
        restore_handlers()
    if received:
        signal.raise_signal(received[0])
