"""One episode, which is a whole game. Its result does not depend on where, when or after what it is played."""

from __future__ import annotations

import contextlib
import dataclasses
import operator
import pathlib
import sys
import tempfile
import traceback
import warnings
import zlib
from collections.abc import Generator
from typing import Any, NamedTuple

import dm_env
import numpy as np

from ... import recipes
from ...environments.sources import Game
from ...processors import structures, synthetic
from ...recipes.making import with_pipeline
from ...recipes.recorded import recorded
from ..loop import GameResult, Referee
from .builders import Builder
from .generators import seeded
from .score_file import Checksum, Names

_STEPS_BETWEEN_OBSERVATIONS = 64  # Adding each one to the checksum would slow play by a tenth.


@dataclasses.dataclass(frozen=True, eq=False)
class Entry:
    """One run in one game: who plays, under which recipe, and under which names in the score file."""

    builder: Builder
    game: str
    source: Game  # What `game` is the label of.
    recipe: recipes.Recipe
    names: Names


class Job(NamedTuple):
    game: str
    seed: int
    episode: int
    place: int = 0  # Among its entry's episodes, in the order of play.
    is_recorded: bool = False
    stop_after: int | None = None  # Steps, if only the start is to be played.

    def __str__(self) -> str:
        return f"{self.game}, seed {self.seed}, episode {self.episode}"


class Outcome(NamedTuple):
    """All that the caller gets from a worker, which may be on another machine."""

    result: GameResult | None  # None if the job has stopped it.
    checksum: Checksum
    recording: tuple[str, bytes] | None  # A file's name and content.


Task = tuple[Entry, Job]
# What every way of running tasks gives: those that have finished since it last did, by their index.
Batches = Generator[dict[int, Outcome], None, None]


class Seeds(NamedTuple):
    game: int
    agent: int
    global_generators: int


def seeds_of(game: str, seed: int, episode: int) -> Seeds:
    """They are hashed together, so that seed 1's second episode is not seed 2's first."""
    return Seeds(*np.random.SeedSequence([zlib.crc32(game.encode()), seed, episode]).generate_state(3).tolist())


class Episode:
    """A job's environment, which keeps a checksum of the play. A life may end before the episode `is_over`."""

    def __init__(self, source: Game, recipe: recipes.Recipe, job: Job) -> None:
        self.seeds = seeds_of(job.game, job.seed, job.episode)
        self._recipe, self._stop_after = recipe, job.stop_after
        self._checksums = [0]  # After each step.
        with contextlib.ExitStack() as cleanup, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # `evaluate` has built this environment once, and shown its warnings.
            self._folder = cleanup.enter_context(tempfile.TemporaryDirectory()) if job.is_recorded else None
            self.frames = recorded(recipe.environment(source, self.seeds.game), recipe, self._folder)
            cleanup.enter_context(self.frames)
            self.close = cleanup.pop_all().close

    def begin(self, with_frames: bool) -> None:
        self._referee = Referee(self.frames if with_frames else with_pipeline(self.frames, self._recipe))

    def reset(self) -> dm_env.TimeStep:
        return self._referee.reset()

    def step(self, action: Any) -> dm_env.TimeStep:
        timestep = self._referee.step(action)
        checksum = zlib.crc32(f"{_numbers_in(action)} {float(timestep.reward)}".encode(), self._checksums[-1])
        if len(self._checksums) % _STEPS_BETWEEN_OBSERVATIONS == 1:
            with contextlib.suppress(TypeError):  # A user's game may show objects, which have no bytes to compare.
                checksum = synthetic.checksum(timestep, checksum)
        self._checksums.append(checksum)
        return timestep

    @property
    def is_over(self) -> bool:
        return self._referee.result is not None or len(self._checksums) - 1 == self._stop_after

    def outcome(self) -> Outcome:
        half, recording = len(self._checksums) // 2, None
        if self._folder:
            path = max(pathlib.Path(self._folder).iterdir())  # A planner's trials come before it.
            recording = path.name, path.read_bytes()
        return Outcome(self._referee.result, Checksum(half, self._checksums[half], self._checksums[-1]), recording)


def _numbers_in(action: Any) -> Any:
    try:
        return operator.index(action)
    except TypeError:
        return [leaf.tolist() if hasattr(leaf, "tolist") else leaf for _, leaf in structures.leaves(action)]


def play(task: Task) -> Outcome:
    """Lets a new agent play one episode."""
    entry, job = task
    builder, global_seed = entry.builder, seeds_of(job.game, job.seed, job.episode).global_generators
    with contextlib.ExitStack() as restore:
        restore.enter_context(seeded(global_seed))  # A user's game or wrapper may draw from them.
        episode = restore.enter_context(contextlib.closing(Episode(entry.source, entry.recipe, job)))
        try:
            builder.load()
            for _ in range(2):  # Again if building the agent imported torch, which was not seeded then.
                torch = sys.modules.get("torch")
                restore.enter_context(seeded(global_seed))
                if torch:  # The order of a sum, and so an action, can depend on the number of threads.
                    restore.callback(torch.set_num_threads, torch.get_num_threads())
                    torch.set_num_threads(1)
                agent = builder.build(episode.frames, job.game, entry.recipe, episode.seeds.agent)
                if torch is sys.modules.get("torch"):
                    break
            episode.begin(builder.takes_frames)
            while not episode.is_over:
                agent.reset()
                timestep = episode.reset()
                action = agent.step(timestep)
                while not (timestep.last() or episode.is_over):
                    timestep = episode.step(action)
                    action = agent.step(timestep)
        except (Exception, SystemExit) as error:
            raise failure(builder, str(job), error) from error
        return episode.outcome()


def failure(builder: Builder, where: str, error: BaseException) -> RuntimeError:
    place = traceback.extract_tb(error.__traceback__)[-1]
    return RuntimeError(
        f"agent {builder.label} failed in {where}: "
        f"{type(error).__name__}: {error} ({place.filename}, line {place.lineno}){builder.advice(error)}"
    )
