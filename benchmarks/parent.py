"""The time that a vector environment takes in the calling process, and how many cores that process can feed.

The games cost nothing here, but their observations and info have the usual size. The time is the parent's own CPU
time, so workers that outnumber the cores do not count against it.
"""

from __future__ import annotations

import contextlib
import statistics
import sys
import time
from collections.abc import Callable

import gymnasium
import numpy as np
from emulators import stepping
from timing import GAMES

import framestep
from framestep.environments import VectorEnvironment

# Environments and workers.
SIZES = (16, 2), (1024, 2), (64, 8), (256, 32), (512, 64), (1024, 64)


class FreeGame(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 255, (4, 84, 84), np.uint8)
    action_space = gymnasium.spaces.Discrete(6)
    picture = np.ones((4, 84, 84), np.uint8)

    def __init__(self, game: str) -> None:
        pass

    def reset(self, *, seed=None, options=None):
        return self.picture, self.step(0)[-1]

    def step(self, action):
        return self.picture, 0.0, False, False, {"lives": 1, "discount": 1.0, "raw_reward": 0.0}


def seconds_of_a_real_step(steps: int = 500) -> float:
    seconds = []
    for game in GAMES:
        with contextlib.closing(framestep.make(game, recipe="envpool")) as env:
            env.reset()
            seconds.append(stepping(env.step, game, steps)() / steps)
    return statistics.geometric_mean(seconds)


def own_seconds(work: Callable[[], object], calls: int = 10, rounds: int = 9) -> float:
    """The median CPU time of one call, after a warm-up."""
    seconds = []
    for _ in range(rounds + 1):
        start = time.thread_time()
        for _ in range(calls):
            work()
        seconds.append((time.thread_time() - start) / calls)
    return statistics.median(seconds[1:])


def parents_seconds(num_envs: int, num_workers: int, batch_size: int | None) -> float:
    """For `num_envs` steps of a game."""
    envs = VectorEnvironment(FreeGame, ["free"] * num_envs, num_workers, "NextStep", batch_size=batch_size)
    with contextlib.closing(envs):
        actions, latest = np.zeros(envs.batch_size, np.int64), envs.reset()

        def step() -> None:
            nonlocal latest
            latest = envs.step(actions, latest[-1].get("env_id"))

        return own_seconds(step) * num_envs / envs.batch_size


def main(sizes: list[tuple[int, ...]]) -> None:
    real = seconds_of_a_real_step()
    print(f"A real step takes {real * 1e6:.0f} µs. The parent's time for one step of all, and the cores it can feed:")
    for num_envs, num_workers in sizes:
        line = f"{num_envs:5} environments, {num_workers:2} workers"
        for mode, batch_size in ("sync", None), ("async", num_envs // 2):
            seconds = parents_seconds(num_envs, num_workers, batch_size)
            line += f"   {mode}: {seconds * 1e6:5.0f} µs, {real * num_envs / seconds:4.0f} cores"
        print(line, flush=True)


if __name__ == "__main__":
    main([tuple(map(int, size.split(","))) for size in sys.argv[1:]] or list(SIZES))  # Such as 512,64.
