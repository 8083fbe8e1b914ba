"""The cost of saving and restoring, in bare steps of four frames.

Usage: python benchmarks/states.py [RECIPE]
"""

import functools
import json
import statistics
import sys
from collections.abc import Callable

import ale_py
import numpy as np
from timing import GAMES, timed

import framestep

ROUNDS, NUM_STATES = 7, 40


def measure(game: str, recipe: str) -> dict[str, float]:
    env, rng = framestep.make(game, recipe=recipe, seed=1), np.random.default_rng(0)
    bare = ale_py.ALEInterface()
    bare.loadROM(ale_py.roms.get_rom_path(game))
    env.reset()

    def step() -> None:
        env.step(rng.integers(env.action_spec().num_values))

    def bare_step(_: int) -> None:
        for _ in range(4):
            bare.act(1)
        if bare.game_over():
            bare.reset_game()

    def expand(index: int) -> None:
        """Each round starts from another state than the last, and makes a new one."""
        env.set_state(archive[index])
        step()
        archive[index] = env.get_state()

    def expand_root(_: int) -> None:
        env.set_state(archive[0])
        step()
        env.get_state()

    def median_seconds(work: Callable[[int], None]) -> float:
        return statistics.median(timed(functools.partial(work, index))() for index in range(NUM_STATES))

    def save_after_play() -> float:
        for _ in range(rng.integers(32, 64)):
            step()
        return timed(env.get_state)()

    def first_save() -> float:
        fresh = framestep.make(game, recipe=recipe, seed=1)
        fresh.reset()
        for _ in range(rng.integers(128, 256)):
            fresh.step(0)
        return timed(fresh.get_state)()

    archive = []
    for _ in range(NUM_STATES):
        for _ in range(5):
            step()
        archive.append(env.get_state())
    rows = []
    for _ in range(ROUNDS):
        unit = median_seconds(bare_step)
        seconds = {
            "round, same root": median_seconds(expand_root),
            "round, one path": median_seconds(lambda _: expand(0)),
            "round, archive": median_seconds(expand),
            "save after play": statistics.fmean(save_after_play() for _ in range(3)),
            "first save": statistics.fmean(first_save() for _ in range(3)),
        }
        rows.append({name: value / unit for name, value in seconds.items()})
    sizes = {"KB": max(len(json.dumps(state)) for state in archive) / 1000}
    return {name: statistics.median(row[name] for row in rows) for name in rows[0]} | sizes


def main(recipe: str = "gymnasium") -> None:
    for game in GAMES:
        print(f"{game:10}", "   ".join(f"{name} {value:.1f}" for name, value in measure(game, recipe).items()))


if __name__ == "__main__":
    main(*sys.argv[1:])
