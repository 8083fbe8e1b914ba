"""A DQN run that can be stopped, or killed, and taken up again."""

from __future__ import annotations

import contextlib
import os
import pathlib
import signal
import statistics
import threading
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import tqdm

from ... import environments, processors, recipes
from ..._internal import checks, imports
from ...environments.emulator.state_format import EmulatorMismatchError
from ...environments.sources import game_label, is_function
from ...processors.stage import walk
from ...recipes.lookup import built_in_base
from ...recipes.recipe import has_code
from ...recipes.recorded import recorded, skipping_unrecorded_games
from ..labels import pipeline_hash
from ..score_overflow import warn_if_overflowed
from . import checkpoints
from .run_folder import RESUME_FILE, RunFolder, TrainingGame
from .settings import DQNSettings

if TYPE_CHECKING:
    from .agent import DQNAgent

_DISCOUNT = 0.99
_GAMES_IN_PROGRESS_MEAN = 30


def train(
    game: str,
    output_dir: str | os.PathLike[str],
    *,
    recipe: str | recipes.Recipe = "dqn_zoo",
    settings: DQNSettings | None = None,
    seed: int = 1,
    device: str | None = None,
    progress: bool = True,
    record: str | os.PathLike[str] | None = None,
    **overrides: Any,
) -> list[TrainingGame]:
    """Trains DQN, or goes on with the run in `output_dir`. Ctrl-C and SIGTERM take effect after a checkpoint is saved.

    Args:
        game: The game's name.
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
    if (saved := pathlib.Path(output_dir, RESUME_FILE)).is_file():
        recipe = checkpoints.describe(saved).with_trained_cap(recipes.get(recipe))
    recipe = recipes.get(recipe, **overrides)
    if recipe.observe:
        raise ValueError(f"DQN learns from pictures alone, got observe={recipe.observe}: leave that out")
    base, own_code = built_in_base(recipe) or recipes.Recipe(), has_code(recipe)
    lacks_discount = (
        "additional_discount" not in overrides and recipe.additional_discount == base.additional_discount == 1
    )
    if lacks_discount and not own_code:
        recipe = recipe.replace(additional_discount=_DISCOUNT)
    processor = recipe.processor()
    processors.reseed(processor, seed)
    # A recipe with the user's code is passed in again at loading, and must then give the same golden hash.
    # So the discount is added to the pipeline, and not to the recipe.
    stages = walk(processor)
    if (
        own_code
        and "additional_discount" not in overrides
        and not any(isinstance(s, processors.ScaleDiscount) and s.factor != 1 for s in stages)
    ):
        processor = processors.Sequential(processor, processors.ScaleDiscount(_DISCOUNT))
    processor.get_state()  # A stage that cannot be saved should fail now, and not at the first checkpoint.
    torch.set_num_threads(settings.threads)

    with recorded(recipe.environment(game, seed), recipe, record) as environment:
        observation_spec, num_actions = environment.observation_spec(), environment.action_spec().num_values
        agent = DQNAgent(processor, observation_spec, num_actions, settings, seed=seed, device=device)
        description = checkpoints.Description(
            game=environments.game_name(game),
            recipe=recipe,
            golden_hash=pipeline_hash(recipe),
            seed=seed,
            settings=settings,
            own_code=own_code,
        )
        with RunFolder(output_dir, description) as folder:
            return _run(agent, environment, folder, settings, progress)


def _run(
    agent: DQNAgent, environment: Any, folder: RunFolder, settings: DQNSettings, progress: bool
) -> list[TrainingGame]:
    games: list[TrainingGame] = []
    if folder.has_run():
        games = folder.restore(agent, _ResumedGame(agent, environment))
    else:
        agent.step(environment.reset())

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
                if ended := _play_frame(agent, environment):
                    games.append(TrainingGame(agent.steps, ended.score, ended.frames))
                    recent = statistics.fmean(game.score for game in games[-_GAMES_IN_PROGRESS_MEAN:])
                    bar.set_postfix(games=len(games), score=recent, epsilon=agent.epsilon, refresh=False)
                if agent.steps > steps_before:
                    bar.update()
            folder.save(agent, environment, games)
    return games


class _ResumedGame:
    """Takes a run's saved game. One that this ale-py cannot restore is not worth losing the run for."""

    def __init__(self, agent: DQNAgent, environment: Any) -> None:
        self._agent, self._environment = agent, environment

    def set_state(self, state: dict[str, Any]) -> None:
        try:
            with skipping_unrecorded_games():
                self._environment.set_state(state)
        except EmulatorMismatchError as error:
            kept = "the run keeps its network, optimizer and replay, but starts a new game"
            warnings.warn(f"{kept}, since {error}", RuntimeWarning, stacklevel=1)
            self._agent.step(self._environment.reset())


def _play_frame(agent: DQNAgent, environment: Any) -> environments.Tally | None:
    """Plays one frame, and returns the tally of the game that it ended, if any.

    `run_loop` would do, but it starts with a reset and keeps state that a checkpoint cannot reach.
    """
    tally, between_lives = environment.tally, environment.ending is environments.Ending.LIFE_LOST
    score = tally.score
    timestep = environment.step(agent.action)  # After LAST this starts the next episode.
    warn_if_overflowed(score, tally.score)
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
