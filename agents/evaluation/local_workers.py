"""Runs jobs in processes on this machine."""

from __future__ import annotations

import concurrent.futures
import contextlib
import multiprocessing
import os
import queue
import signal
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.connection import Connection, wait
from typing import Any, cast

from gymnasium.vector.utils import CloudpickleWrapper

from ..loop import GameResult
from .jobs import MAX_ATTEMPTS, Job

_play: Callable[..., GameResult]  # Set once in each worker, so that a network is not sent with every job.


def run(
    play: Callable[[Job], GameResult], jobs: Sequence[Job], num_workers: int
) -> Generator[dict[Job, GameResult], None, None]:
    """Yields results as they come. When a worker dies, new ones play the games that were unfinished."""
    remaining, deaths = dict.fromkeys(jobs), 0
    while remaining:
        try:
            for results in _run_in_one_pool(play, list(remaining), min(num_workers, len(remaining))):
                deaths = 0
                for job in results:
                    del remaining[job]
                yield results
        except BrokenProcessPool as error:
            deaths += 1
            if deaths == MAX_ATTEMPTS:
                raise RuntimeError(
                    f"workers died {deaths} times in a row, with {next(iter(remaining)).game} next to finish. If "
                    "memory is short, lower num_workers. A script must call evaluate() under "
                    '`if __name__ == "__main__":`'
                ) from error


def _run_in_one_pool(
    play: Callable[..., GameResult], jobs: Sequence[Job], num_workers: int
) -> Generator[dict[Job, GameResult], None, None]:
    # A forked worker would inherit the caller's threads and GPU state, and the lifeline's other end.
    context = multiprocessing.get_context("spawn")
    lifeline, held_end = context.Pipe(duplex=False)
    wrapped: Any = CloudpickleWrapper(cast(Any, play))  # It carries any function, but is typed for environments.
    pool = concurrent.futures.ProcessPoolExecutor(num_workers, context, _start_worker, (lifeline, wrapped))
    finished: queue.SimpleQueue[concurrent.futures.Future[GameResult]] = queue.SimpleQueue()
    with lifeline, pool, held_end:
        with _ctrl_c_held_back():
            running = {pool.submit(_play_in_worker, job): job for job in jobs}
        for future in running:
            future.add_done_callback(finished.put)
        while running:
            batch = [finished.get(), *(finished.get() for _ in range(finished.qsize()))]
            if results := {running.pop(future): future.result() for future in batch if not future.exception()}:
                yield results
            for future in batch:
                future.result()  # Failures are raised only now, when the games beside them are safe.


@contextlib.contextmanager
def _ctrl_c_held_back() -> Iterator[None]:
    """Workers that start meanwhile inherit the mask, so Ctrl-C cannot break into their imports."""
    with contextlib.ExitStack() as stack:
        if hasattr(signal, "pthread_sigmask"):
            before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield


def _start_worker(lifeline: Connection, play: Any) -> None:
    global _play
    _play = play.fn
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    threading.Thread(target=_exit_when_closed, args=(lifeline,), daemon=True).start()


def _exit_when_closed(lifeline: Connection) -> None:
    """The pipe closes when the parent is done, is interrupted or is killed."""
    wait([lifeline])
    os._exit(0)


def _play_in_worker(job: Job) -> GameResult:
    return _play(job)
