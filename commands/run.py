"""Usage: framestep run [--environment_name=pong] [--num_episodes=1] [--recipe=dqn_zoo]

Plays whole games with the random agent, and prints each raw score, the speed, and which parts the engine plays.
For a game of your own, give --environment_name=module:function.
"""

from __future__ import annotations

import itertools
import time

import dm_env
import tqdm
from absl import flags as absl_flags

from .. import agents, flags, processors
from ..environments._engine.report import explain
from ..environments.sources import game_label
from ..recipes.making import make
from . import refuse_arguments

SHARED_FLAGS = ("environment_name", "seed", *flags.RECIPE_FLAGS)


def define_flags() -> None:
    absl_flags.DEFINE_integer("num_episodes", 1, "Whole games to play.", lower_bound=1, upper_bound=10**9)
    absl_flags.DEFINE_string("record", None, "A folder for recordings of the games.")


def main(arguments: list[str]) -> int:
    refuse_arguments(arguments)
    recipe, seed, num_episodes = flags.recipe_from_flags(), flags.FLAGS.seed, flags.FLAGS.num_episodes
    game, variant = game_label(flags.FLAGS.environment_name), processors.kernel_variant()
    with (
        make(flags.FLAGS.environment_name, recipe=recipe, seed=seed, record=flags.FLAGS.record) as environment,
        tqdm.tqdm(desc=f"{game}, {recipe.name}", unit=" steps", leave=False) as progress,
    ):
        steps = 0

        def count_step(timestep: dm_env.TimeStep) -> dm_env.TimeStep:
            nonlocal steps
            steps += not timestep.first()
            progress.update()
            return timestep

        agent = agents.RandomAgent(environment.action_spec(), seed, processor=count_step)
        start = time.perf_counter()
        for number, result in enumerate(itertools.islice(agents.play(agent, environment), num_episodes), 1):
            progress.write(f"episode {number}: score {round(result.score, 3):.12g} in {result.frames} frames")
        seconds = time.perf_counter() - start
        progress.write(explain(environment).summary())
    print(f"{steps / seconds:.0f} steps per second ({steps} steps), kernels: {variant}")
    return 0
