"""A vector environment's speed and memory by its size, and its memory over time. Needs Linux."""

from __future__ import annotations

import contextlib
import gc

import psutil
from emulators import bare_processes, stepping
from timing import speeds

import framestep

GAME, RECIPE, STEPS_PER_ROUND = "ms_pacman", "envpool", 2560


def megabytes() -> float:
    """Of this process and its children, with each shared page counted once."""
    gc.collect()
    me = psutil.Process()
    return sum(process.memory_full_info().pss for process in (me, *me.children())) / 1e6


def by_size(num_envs: int) -> None:
    before = megabytes()
    with contextlib.ExitStack() as stack:
        envs = stack.enter_context(contextlib.closing(framestep.make_vector(GAME, num_envs, recipe=RECIPE)))
        envs.reset()
        ours = stepping(envs.step, GAME, STEPS_PER_ROUND // num_envs, num_envs)
        ours()
        used = megabytes() - before
        share = speeds({"bare": bare_processes(stack, GAME, STEPS_PER_ROUND, envs.num_workers), "ours": ours}, 9)
        speed = f"{share['ours']:.2f} of the bare emulator, {STEPS_PER_ROUND / ours():.0f} steps per second"
        print(f"{num_envs:4} environments: {speed}, {used:.0f} MB, {used / num_envs:.1f} MB each", flush=True)


def over_time(num_envs: int = 16, steps: int = 250_000, readings: int = 5) -> None:
    with contextlib.closing(framestep.make_vector(GAME, num_envs, recipe=RECIPE)) as envs:
        envs.reset()
        play = stepping(envs.step, GAME, steps // readings // num_envs, num_envs)
        for reading in range(1, readings + 1):
            play()
            print(f"after {steps // readings * reading:9,} steps: {megabytes():.1f} MB", flush=True)


if __name__ == "__main__":
    framestep.make(GAME).close()  # So that imports count towards no size.
    for size in 16, 64, 256:
        by_size(size)
    over_time()
