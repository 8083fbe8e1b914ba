"""One whole game as a job. Its result does not depend on where, when or after what it runs."""

from __future__ import annotations

import contextlib
import dataclasses
import pathlib
import random
import sys
import tempfile
import traceback
import warnings
import zlib
from collections.abc import Generator, Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ... import recipes
from ...environments.sources import Game
from ...recipes.making import with_pipeline
from ...recipes.recorded import recorded
from ..loop import GameResult, play
from ..score_overflow import ScoreOverflowWarning

if TYPE_CHECKING:
    from .agent_builders import AgentBuilder

# How often a job is tried when its process dies. One that raises is not tried again.
MAX_ATTEMPTS = 4


class Job(NamedTuple):
    game: str
    seed: int
    episode: int

    def __str__(self) -> str:
        return f"{self.game}, seed {self.seed}, episode {self.episode}"


class Outcome(NamedTuple):
    """A job's result, with all that the caller is to get from a worker, which may be on another machine."""

    result: GameResult
    overflows: list[str]  # Warnings about the score.
    recordings: dict[str, bytes]  # By the file's name.


@dataclasses.dataclass(frozen=True, eq=False)
class Entry:
    """One run of one algorithm: who plays, under which recipe, and under which names in the score file."""

    builder: AgentBuilder
    recipe: recipes.Recipe
    algorithm: str
    run: str
    only_game: str | None = None
    functions: Mapping[str, Game] = dataclasses.field(default_factory=dict)  # What builds other games than Atari's.
    is_recorded: bool = False

    def play(self, job: Job) -> Outcome:
        with warnings.catch_warnings(record=True) as caught, contextlib.ExitStack() as cleanup:
            warnings.simplefilter("always", ScoreOverflowWarning)
            folder = pathlib.Path(cleanup.enter_context(tempfile.TemporaryDirectory())) if self.is_recorded else None
            result = play_job(self.builder, self.recipe, job, self.functions.get(job.game), folder)
            recordings = {path.name: path.read_bytes() for path in folder.iterdir()} if folder else {}
        overflows = []
        for warning in caught:
            if warning.category is ScoreOverflowWarning:
                overflows.append(str(warning.message))
            else:
                warnings.showwarning(warning.message, warning.category, warning.filename, warning.lineno)
        return Outcome(result, overflows, recordings)


Task = tuple[Entry, Job]
# What every way of running tasks gives: those that have finished since it last did.
Batches = Generator[dict[Task, Outcome], None, None]


def play_job(
    builder: AgentBuilder,
    recipe: recipes.Recipe,
    job: Job,
    function: Game | None = None,
    record: pathlib.Path | None = None,
) -> GameResult:
    # Hashed together, so that seed 1's second episode is not seed 2's first.
    entropy = np.random.SeedSequence([zlib.crc32(job.game.encode()), job.seed, job.episode])
    game_seed, agent_seed, global_seed = entropy.generate_state(3).tolist()
    with contextlib.ExitStack() as restore:
        restore.enter_context(_seeded_global_generators(global_seed))  # A user's game or wrapper may draw from them.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # `evaluate` has built this environment once, and shown its warnings.
            frames = restore.enter_context(
                recorded(recipe.environment(function or job.game, game_seed), recipe, record)
            )
        try:
            builder.prepare()
            for _ in range(2):  # Again if building the agent imported torch, which was not seeded then.
                had_torch = "torch" in sys.modules
                restore.enter_context(_seeded_global_generators(global_seed))
                agent = builder.build(frames, job.game, recipe, agent_seed)
                if had_torch == ("torch" in sys.modules):
                    break
            return next(play(agent, frames if builder.takes_frames else with_pipeline(frames, recipe)))
        except (Exception, SystemExit) as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            raise RuntimeError(
                f"agent {builder.label} failed in {job}: "
                f"{type(error).__name__}: {error} ({place.filename}, line {place.lineno}){builder.advice(error)}"
            ) from error


@contextlib.contextmanager
def _seeded_global_generators(seed: int) -> Iterator[None]:
    """For agents that ignore the seed they are offered. The job may run in the caller's process, so all is put back."""
    with contextlib.ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        if torch := sys.modules.get("torch"):
            gpus_in_use = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()
            restore.enter_context(torch.random.fork_rng(gpus_in_use))
            restore.callback(torch.set_num_threads, torch.get_num_threads())
            torch.manual_seed(seed)
            torch.set_num_threads(1)  # The order of a sum, and so an action, can depend on the number of threads.
        yield
