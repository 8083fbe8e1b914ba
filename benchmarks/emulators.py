"""The bare emulator, which is the limit, and contenders that step an environment."""

from __future__ import annotations

import contextlib
import functools
import multiprocessing
import random
import time
from collections.abc import Callable
from typing import Any

import ale_py
import numpy as np
from ale_py import roms
from timing import Contender, timed

ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
RANDOM = np.random.default_rng(0)


@functools.cache
def _loaded(game: str, copy: int = 0) -> tuple[ale_py.ALEInterface, list[int]]:
    ale = ale_py.ALEInterface()
    ale.setFloat("repeat_action_probability", 0)
    ale.loadROM(roms.get_rom_path(game))
    return ale, [action.value for action in ale.getMinimalActionSet()]


def emulate(game: str, steps: int) -> None:
    """Four frames a step, with no picture read."""
    ale, buttons = _loaded(game)
    for button in RANDOM.choice(buttons, steps).tolist():
        _step(ale, button)


def _step(ale: ale_py.ALEInterface, button: int) -> None:
    ale.act(button), ale.act(button), ale.act(button), ale.act(button)
    if ale.game_over():
        ale.reset_game()


def bare_processes(stack: contextlib.ExitStack, game: str, steps: int, cores: int) -> Contender:
    """`steps` in all, shared by processes that never wait for each other."""
    pool = stack.enter_context(multiprocessing.get_context("spawn").Pool(cores))
    return timed(lambda: pool.starmap(emulate, [(game, steps // cores)] * cores, chunksize=1))


def bare_in_lockstep(stack: contextlib.ExitStack, game: str, steps: int, num_envs: int, cores: int) -> Contender:
    """The limit of a vector environment: bare emulators that wait for each other after every step."""
    context = multiprocessing.get_context("spawn")
    pipes = []
    for _ in range(cores):
        ours, theirs = context.Pipe()
        process = context.Process(target=_step_on_demand, args=(theirs, game, num_envs // cores))
        process.start()
        stack.callback(process.kill)
        pipes.append(ours)

    def play() -> None:
        for _ in range(steps):
            for pipe in pipes:
                pipe.send_bytes(b"")
            for pipe in pipes:
                pipe.recv_bytes()

    return timed(play)


def _step_on_demand(pipe: Any, game: str, num_envs: int) -> None:
    games = [_loaded(game, copy) for copy in range(num_envs)]
    while True:
        pipe.recv_bytes()
        for ale, buttons in games:
            _step(ale, random.choice(buttons))
        pipe.send_bytes(b"")


def stepping(step: Callable[[Any], object], game: str, *shape: int) -> Contender:
    """Calls `step` with each row of an array of random actions."""
    num_actions = len(_loaded(game)[1])

    def play() -> None:
        for action in RANDOM.integers(num_actions, size=shape):
            step(action)

    return timed(play)


def sending(send: Callable[[Any, Any], object], recv: Callable[[], Any], game: str, steps: int, size: int) -> Contender:
    """Keeps an environment that has been reset playing async, for `steps` batches of `size`."""
    num_actions, env_id = len(_loaded(game)[1]), recv()[-1]["env_id"]

    def play() -> None:
        nonlocal env_id
        # One batch more, since the first to be received was played before the clock started.
        for actions in RANDOM.integers(num_actions, size=(steps + 1, size)):
            send(actions, env_id)
            env_id = recv()[-1]["env_id"]

    def contender() -> float:
        seconds = timed(play)()
        time.sleep(0.03)  # The last batch finishes, outside the next contender's time.
        return seconds

    return contender
