"""`atari()` alone, on RGB frames: each kernel variant, a user's own composition, other frame sizes, and memory."""

from __future__ import annotations

import itertools
import os
import time
from collections.abc import Callable

import dm_env
import numpy as np
import psutil
from timing import Contender, over_games, speeds

from framestep import environments, processors
from framestep.processors._engine import kernels

RANDOM = np.random.default_rng(0)
FASTEST = processors.kernel_variant()


def own_composition() -> processors.Sequential:
    return processors.Sequential(
        processors.ZeroDiscountOnLifeLoss(),
        processors.SelectPicture(),
        processors.ActionRepeat(4, 2, short_repeat="black"),
        processors.MaxPool(),
        processors.Grayscale(),
        processors.Resize((84, 84)),
        processors.FrameStack(4),
        processors.ClipReward(1.0),
        processors.ScaleDiscount(0.99),
    )


def feeding(build: Callable[[], processors.Processor], frames: list[np.ndarray], variant: str = FASTEST) -> Contender:
    def contender() -> float:
        os.environ[kernels.ENVIRONMENT_VARIABLE] = variant
        kernels.kernel_variant.cache_clear()
        processor, seconds = build(), 0.0
        processor(dm_env.restart((frames[0], 1)))
        for frame in frames:
            timestep = dm_env.transition(0.0, (frame.copy(), 1))  # In the CPU's cache, as an emulator leaves it.
            seconds -= time.perf_counter()
            processor(timestep)
            seconds += time.perf_counter()
        return seconds

    return contender


def by_variant(frames: list[np.ndarray]) -> dict[str, float]:
    contenders = {name: feeding(processors.atari, frames, name) for name in reversed(kernels.variants())}
    return speeds(contenders | {f"own Sequential, {FASTEST}": feeding(own_composition, frames)}, 9)


def game_frames(game: str) -> list[np.ndarray]:
    environment = environments.GymAtari(game, 1)
    actions = RANDOM.integers(environment.action_spec().num_values, size=150).repeat(4)
    return [environment.step(action).observation[0] for action in actions]


def noise(count: int, scale: int = 1) -> list[np.ndarray]:
    return list(RANDOM.integers(256, size=(count, 210 * scale, 160 * scale, 3), dtype=np.uint8))


def megabytes_over_time(frames: list[np.ndarray], steps: int = 1_000_000, readings: int = 5) -> dict[str, float]:
    processor, megabytes = processors.atari(), {}
    episode = [dm_env.restart((frames[0], 1)), *(dm_env.transition(0.0, (frame, 1)) for frame in frames)]
    outputs = filter(None, map(processor, itertools.cycle(episode)))
    for step in range(1, steps + 1):
        next(outputs)
        if step % (steps // readings) == 0:
            megabytes[f"{step:,} steps"] = psutil.Process().memory_info().rss / 1e6
    return megabytes


def rounded(ratios: dict[str, float]) -> str:
    return ", ".join(f"{name} {ratio:.2f}" for name, ratio in ratios.items())


if __name__ == "__main__":
    over_games("Game frames, times the NumPy variant", lambda game: by_variant(game_frames(game)))
    print("\nNoise, times the NumPy variant:", rounded(by_variant(noise(600))))
    sizes = {f"{scale**2}x pixels": feeding(processors.atari, noise(40, scale)) for scale in (1, 2, 4, 8)}
    print("Noise, time by frame size:", rounded({name: 1 / speed for name, speed in speeds(sizes, 5).items()}))
    print("Memory in MB:", rounded(megabytes_over_time(game_frames("ms_pacman"))))
