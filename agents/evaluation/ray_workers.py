"""Runs jobs as tasks on a Ray cluster."""

from __future__ import annotations

import contextlib
import logging
import socket
import urllib.parse
from collections.abc import Callable, Generator, Sequence

from ..._internal import extras
from ..loop import GameResult
from .jobs import MAX_ATTEMPTS, Job

_CONNECT_SECONDS = 10


def run(
    play: Callable[[Job], GameResult], jobs: Sequence[Job], address: str
) -> Generator[dict[Job, GameResult], None, None]:
    """Yields results as they come. A connection that the caller has made with `ray.init` is used, and kept."""
    ray = extras.require("ray", extra="ray")
    with contextlib.ExitStack() as cleanup:
        if not ray.is_initialized():
            _check_reachable(address)
            ray.init(address, logging_level=logging.ERROR)
            cleanup.callback(ray.shutdown)
        task = ray.remote(num_cpus=1, max_retries=MAX_ATTEMPTS - 1)(_play_as_task)
        shared_play = ray.put(play)
        running = {task.remote(shared_play, job): job for job in jobs}
        try:
            while running:
                ray.wait(list(running))
                ready, _ = ray.wait(list(running), num_returns=len(running), timeout=0)
                results, failure = {}, None
                for reference in ready:
                    job = running.pop(reference)
                    try:
                        results[job] = ray.get(reference)
                    except ray.exceptions.RayError as error:
                        failure = job, error
                yield results
                if failure:
                    job, cause = failure
                    raise RuntimeError(f"on Ray, in {job.game}: {getattr(cause, 'cause', cause)}") from cause
        finally:
            for reference in running:
                ray.cancel(reference, force=True)


def _play_as_task(play: Callable[[Job], GameResult], job: Job) -> GameResult:
    return play(job)


def _check_reachable(address: str) -> None:
    """Ray itself keeps trying a wrong address for minutes."""
    if address == "auto":
        return
    try:
        parts = urllib.parse.urlsplit(address if "://" in address else f"//{address}")
        if not parts.hostname or not parts.port:
            raise ValueError("it must be HOST:PORT or auto")
        socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS).close()
    except (OSError, ValueError) as error:
        raise ConnectionError(
            f"found no Ray cluster at {address!r} ({error}): give the address that `ray start --head` printed"
        ) from error
