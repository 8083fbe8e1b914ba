"""One whole game as a job. Its result does not depend on where, when or after what it runs."""

from __future__ import annotations

import random
import sys
import traceback
import zlib
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ... import recipes
from ..loop import GameResult, play

if TYPE_CHECKING:
    from .contestants import Contestant

# How often a job is tried when its process dies. One that raises is not tried again.
MAX_ATTEMPTS = 4


class Job(NamedTuple):
    game: str
    seed: int
    episode: int


def play_job(contestant: Contestant, recipe: recipes.Recipe, job: Job) -> GameResult:
    # Hashed together, so that seed 1's second episode is not seed 2's first.
    entropy = np.random.SeedSequence([zlib.crc32(job.game.encode()), job.seed, job.episode])
    game_seed, agent_seed, global_seed = entropy.generate_state(3).tolist()
    with recipe.environment(job.game, game_seed) as raw_environment:
        try:
            contestant.prepare()
            for _ in range(2):  # Again if building the agent imported torch, which was not seeded then.
                had_torch = "torch" in sys.modules
                _seed_global_generators(global_seed)
                agent, environment = contestant.enter(raw_environment, job.game, recipe, agent_seed)
                if had_torch == ("torch" in sys.modules):
                    break
            return next(play(agent, environment))
        except (Exception, SystemExit) as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            raise RuntimeError(
                f"agent {contestant.label} failed in {job.game}, seed {job.seed}, episode {job.episode}: "
                f"{type(error).__name__}: {error} ({place.filename}, line {place.lineno}){contestant.advice(error)}"
            ) from error


def _seed_global_generators(seed: int) -> None:
    """For agents that ignore the seed they are offered. Jobs run in workers, so the caller's are untouched."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
        torch.set_num_threads(1)  # The order of a sum, and so an action, can depend on the number of threads.
