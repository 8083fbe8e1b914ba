"""Replays games on every core."""

from __future__ import annotations

import concurrent.futures
import contextlib
import pickle
import queue
from collections.abc import Callable, Iterator, Sequence
from multiprocessing import connection
from typing import Any

import cloudpickle
import tqdm

from .._internal import checks, machine, processes
from .game import Game

_FRAMES_WORTH_A_WORKER = 5_000  # Fewer are played in the time that a worker takes to start.


def each_game(work: Callable[[Game], Any], games: Sequence[Game], num_workers: int | None) -> Iterator[Any]:
    """Yields `work(game)` for each game in order, with a progress bar."""
    frames = sum(game.frames for game in games)
    if num_workers is None:
        num_workers = min(machine.usable_cores(), len(games), frames // _FRAMES_WORTH_A_WORKER)
        num_workers = num_workers if num_workers > 1 and processes.SUPPORTED else 0
    num_workers = min(checks.integer("num_workers", num_workers, 0), len(games))
    results = _in_workers(work, games, num_workers) if num_workers else (work(game) for game in games)
    progress = tqdm.tqdm(desc="replaying", total=frames, unit=" frames", unit_scale=True, leave=False)
    with contextlib.closing(results), progress:
        for game, result in zip(games, results, strict=True):
            progress.update(game.frames)
            yield result


def _in_workers(work: Callable[[Game], Any], games: Sequence[Game], num_workers: int) -> Any:
    try:
        job = cloudpickle.dumps(work)
    except (pickle.PicklingError, TypeError) as error:
        raise TypeError(f"the pipeline cannot be sent to a worker ({error}): pass num_workers=0") from error
    idle: queue.SimpleQueue[processes.Worker] = queue.SimpleQueue()

    def ask(game: Game) -> Any:
        worker = idle.get()
        try:
            worker.pipe.send((job, game))
            result, error = pickle.loads(worker.pipe.recv_bytes())
        except (EOFError, OSError):
            raise RuntimeError(f"the worker that replayed {game.path} {worker.cause_of_death()}") from None
        finally:
            idle.put(worker)
        if error:
            raise error
        return result

    # Each thread only waits for one worker.
    with contextlib.closing(processes.Group()) as group, concurrent.futures.ThreadPoolExecutor(num_workers) as threads:
        try:
            for _ in range(num_workers):
                idle.put(group.start(_serve))
            yield from threads.map(ask, games)
        except BaseException:
            for worker in group.workers:
                worker.process.kill()
            raise


def _serve(pipe: connection.Connection) -> None:
    reply: tuple[Any, Exception | None]
    while True:
        job, game = pipe.recv()
        try:
            reply = pickle.loads(job)(game), None
        except Exception as error:
            reply = None, error
        pipe.send_bytes(cloudpickle.dumps(reply))
