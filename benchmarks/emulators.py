"""The bare emulator, which is the limit, and contenders that step an environment."""

from __future__ import annotations

import contextlib
import functools
import multiprocessing
from collections.abc import Callable
from typing import Any

import ale_py
import numpy as np
from ale_py import roms
from timing import Contender, timed

ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
RANDOM = np.random.default_rng(0)


@functools.cache
def _loaded(game: str) -> tuple[ale_py.ALEInterface, list[int]]:
    ale = ale_py.ALEInterface()
    ale.setFloat("repeat_action_probability", 0)
    ale.loadROM(roms.get_rom_path(game))
    return ale, [action.value for action in ale.getMinimalActionSet()]


def emulate(game: str, steps: int) -> None:
    """Four frames a step, with no picture read."""
    ale, buttons = _loaded(game)
    for button in RANDOM.choice(buttons, steps).tolist():
        ale.act(button), ale.act(button), ale.act(button), ale.act(button)
        if ale.game_over():
            ale.reset_game()


def bare_processes(stack: contextlib.ExitStack, game: str, steps: int, cores: int) -> Contender:
    """`steps` in all, shared by processes that never wait for each other."""
    pool = stack.enter_context(multiprocessing.get_context("spawn").Pool(cores))
    return timed(lambda: pool.starmap(emulate, [(game, steps // cores)] * cores, chunksize=1))


def stepping(step: Callable[[Any], object], game: str, *shape: int) -> Contender:
    """Calls `step` with each row of an array of random actions."""
    num_actions = len(_loaded(game)[1])

    def play() -> None:
        for action in RANDOM.integers(num_actions, size=shape):
            step(action)

    return timed(play)
