"""Each recipe's steps beside a bare emulator that plays the same frames. Resets are left out on both sides."""

from __future__ import annotations

import statistics
import time

import ale_py
from ale_py import roms
from emulators import RANDOM
from timing import over_games

import framestep
from framestep import recipes


def share(game: str, recipe: str, ale: ale_py.ALEInterface, rounds: int = 40, steps: int = 8) -> float:
    ratios = []
    with framestep.make(game, recipe=recipe, seed=1) as env:
        buttons = [getattr(ale_py.Action, name).value for name in env.action_meanings]
        env.reset()
        while len(ratios) < rounds:
            ale.restoreState(env.ale.cloneState())
            actions = RANDOM.integers(len(buttons), size=steps).tolist()
            start = time.perf_counter()
            ended = any(env.step(action).last() for action in actions)
            middle = time.perf_counter()
            if ended:
                env.reset()
                continue
            for action in actions:
                for _ in range(4):
                    ale.act(buttons[action])
            ratios.append((time.perf_counter() - middle) / (middle - start))
    return statistics.median(ratios)


def shares(game: str) -> dict[str, float]:
    ale = ale_py.ALEInterface()
    ale.setFloat("repeat_action_probability", 0)
    ale.loadROM(roms.get_rom_path(game))
    return {recipe: share(game, recipe, ale) for recipe in recipes.names()}


if __name__ == "__main__":
    over_games("Fraction of the bare emulator's speed", shares)
