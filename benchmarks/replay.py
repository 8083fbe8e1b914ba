"""What `Replay(compress=True)` saves and costs: memory, the time of `sample`, and the speed of training.

python benchmarks/replay.py memory | sample | train
"""

from __future__ import annotations

import argparse
import functools
import statistics
import tracemalloc
from collections.abc import Callable

import dm_env
import numpy as np
import timing
from tqdm import tqdm

import framestep
from framestep import agents, processors, recipes
from framestep.agents.references import suites

GAMES = (*timing.GAMES, "yars_revenge")  # The last one packs worst.
STEPS = 1_000


def played(game: str) -> list[dm_env.TimeStep]:
    with framestep.make(game, seed=1) as environment:
        actions = np.random.default_rng(1).integers(environment.action_spec().num_values, size=STEPS)
        return [environment.step(action) for action in actions]


def filled(timesteps: list[dm_env.TimeStep], compress: bool, times: int = 1) -> agents.Replay:
    spec = dm_env.specs.Array(timesteps[0].observation.shape, np.uint8)
    replay = agents.Replay(times * STEPS, spec, processors.FrameStack(4), n_steps=3, compress=compress)
    for timestep in times * timesteps:
        replay.add(timestep, 0)
    return replay


def gigabytes_for_a_million(game: str) -> float:
    """Counts all that Python has allocated, and not only the packed bytes."""
    timesteps = played(game)
    filled(timesteps[:1], compress=True)  # For its imports.
    tracemalloc.start()
    replay = filled(timesteps, compress=True)
    replay.get_state()  # Packs the open block, whose size does not grow with the replay.
    used, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return used / len(replay) / 1000


def memory() -> None:
    gigabytes = {game: gigabytes_for_a_million(game) for game in tqdm(suites()["atari57"], leave=False, disable=None)}
    print(f"GB for a million steps of random play. The median of 57 games: {statistics.median(gigabytes.values()):.2f}")
    for game in sorted(gigabytes, key=gigabytes.__getitem__)[-5:]:
        print(f"{game:20}{gigabytes[game]:.2f}")


def sample() -> None:
    print(f"{'Milliseconds for sample(32)':30}{'plain':>8}{'packed':>8}")
    for game in GAMES:
        timesteps, rng = played(game), np.random.default_rng(0)
        replays = [filled(timesteps, compress, times=20) for compress in (False, True)]  # Larger than the caches.
        contenders = [timing.timed(functools.partial(replay.sample, 32, rng)) for replay in replays]
        rounds = [[contender() for contender in contenders] for _ in range(100)]
        print(f"{game:30}" + "".join(f"{1000 * seconds:8.2f}" for seconds in np.median(rounds, axis=0)))


def learner(game: str, preset: str, compress: bool) -> Callable[[], None]:
    """A DQN past its warm-up. Each call plays four steps and makes one update."""
    recipe = recipes.get("dqn_zoo")
    settings = agents.DQNSettings.preset(preset, warmup_steps=200, replay_capacity=10_000, compress_replay=compress)
    environment = recipe.environment(game, 1)
    spec, num_actions = environment.observation_spec(), environment.action_spec().num_values
    agent = agents.DQNAgent(recipe.processor(), spec, num_actions, settings, seed=1, device="cpu")

    def play(steps: int = settings.update_every) -> None:
        end = agent.steps + steps
        while agent.steps < end:
            agent.step(environment.step(agent.action))

    play(settings.warmup_steps)
    return play


def train() -> None:
    import torch

    torch.set_num_threads(agents.DQNSettings().threads)

    def measure(game: str) -> list[dict[str, float]]:
        speeds = {}
        for preset, rounds in ("small", 40), ("nature", 15):
            contenders = {str(compress): timing.timed(learner(game, preset, compress)) for compress in (False, True)}
            speeds[preset] = timing.speeds(contenders, rounds)["True"]
        return [speeds]

    timing.over_runs("Training with a packed replay, as a fraction of plain", measure)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (memory, sample, train)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts, nargs="?")
    chosen = parser.parse_args().part
    for name in [chosen] if chosen else parts:
        parts[name]()
