"""Usage: framestep run [--environment_name=pong] [--num_episodes=1] [--recipe=dqn_zoo]

Plays whole games with the random agent, and prints each raw score, the speed and the kernels in use.
"""

from __future__ import annotations

import itertools
import time

import dm_env
import tqdm
from absl import flags as absl_flags

from .. import agents, environments, flags, processors
from . import refuse_arguments

SHARED_FLAGS = ("environment_name", "seed", *flags.RECIPE_FLAGS)


def define_flags() -> None:
    absl_flags.DEFINE_integer("num_episodes", 1, "Whole games to play.", lower_bound=1, upper_bound=10**9)


def main(arguments: list[str]) -> int:
    refuse_arguments(arguments)
    recipe, seed, num_episodes = flags.recipe_from_flags(), flags.FLAGS.seed, flags.FLAGS.num_episodes
    game, variant = environments.game_name(flags.FLAGS.environment_name), processors.kernel_variant()
    with recipe.environment(game, seed) as environment:
        # Settings that do not fit the game's frames should fail before a progress bar is drawn.
        processors.output_spec(recipe.processor(), environment.observation_spec())
        with tqdm.tqdm(desc=f"{game}, {recipe.name}", unit=" steps", leave=False) as progress:
            steps = 0

            def count_step(timestep: dm_env.TimeStep) -> dm_env.TimeStep:
                nonlocal steps
                steps += not timestep.first()
                progress.update()
                return timestep

            processor = processors.Sequential(recipe.processor(), count_step)
            processors.reseed(processor, seed)
            agent = agents.RandomAgent(environment.action_spec().num_values, seed, processor=processor)
            start = time.perf_counter()
            for number, result in enumerate(itertools.islice(agents.play(agent, environment), num_episodes), 1):
                progress.write(f"episode {number}: score {result.score:.0f} in {result.frames} frames")
            seconds = time.perf_counter() - start
    print(f"{steps / seconds:.0f} steps per second ({steps} steps), kernels: {variant}")
    return 0
