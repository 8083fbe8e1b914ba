"""Runs tasks on this machine: in worker processes, or in this one."""

from __future__ import annotations

import collections
import contextlib
import pickle
import traceback
from collections.abc import Sequence
from multiprocessing import connection

import cloudpickle

from ..._internal import processes
from .jobs import MAX_ATTEMPTS, Batches, Outcome, Task

_SECONDS_BETWEEN_CHECKS = 1.0


def run_here(tasks: Sequence[Task]) -> Batches:
    for entry, job in tasks:
        yield {(entry, job): entry.play(job)}


def run(tasks: Sequence[Task], num_workers: int) -> Batches:
    """Yields outcomes as they come. When a worker dies, a new one plays its game again."""
    waiting, attempts = collections.deque(tasks), collections.Counter[Task]()
    idle: list[processes.Worker] = []
    playing: dict[processes.Worker, Task] = {}
    with contextlib.closing(processes.Group()) as group:
        try:
            while waiting or playing:
                wanted = min(num_workers - len(playing), len(waiting))
                idle += [group.start(_serve) for _ in range(wanted - len(idle))]
                while idle and waiting:
                    worker, task = idle.pop(), waiting.popleft()
                    playing[worker] = task
                    attempts[task] += 1
                    _send(worker, task)

                outcomes, failure = {}, None
                for worker, reply in _replies(list(playing)).items():
                    task = playing.pop(worker)
                    if isinstance(reply, Outcome):
                        outcomes[task] = reply
                        idle.append(worker)
                    elif reply is None and attempts[task] < MAX_ATTEMPTS:
                        waiting.appendleft(task)
                    else:
                        failure = reply or RuntimeError(
                            f"workers died {MAX_ATTEMPTS} times in {task[1]}; the last one {worker.cause_of_death()}. "
                            "If memory is short, lower num_workers"
                        )
                if outcomes:
                    yield outcomes
                if failure:  # Raised only now, when the games beside it are safe.
                    raise failure
        finally:
            for worker in playing:
                worker.process.kill()


def _send(worker: processes.Worker, task: Task) -> None:
    try:
        message = cloudpickle.dumps(task)
    except (pickle.PicklingError, TypeError) as error:
        raise TypeError(f"the agent or its recipe cannot be sent to a worker ({error}): give num_workers=0") from error
    with contextlib.suppress(OSError):  # A death shows when the reply is read.
        worker.pipe.send_bytes(message)


def _replies(workers: list[processes.Worker]) -> dict[processes.Worker, Outcome | Exception | None]:
    """Waits a moment, and gives the replies so far. That of a worker that has died is None."""
    ready = connection.wait([worker.pipe for worker in workers], _SECONDS_BETWEEN_CHECKS)
    replies: dict[processes.Worker, Outcome | Exception | None] = {}
    for worker in workers:
        if worker.pipe in ready or worker.process.poll() is not None:
            replies[worker] = None
            with contextlib.suppress(EOFError, OSError):
                replies[worker] = worker.pipe.recv() if worker.pipe.poll() else None
    return replies


def _serve(pipe: connection.Connection) -> None:
    while True:
        message = pipe.recv_bytes()
        try:
            entry, job = pickle.loads(message)
            reply = entry.play(job)
        except Exception as error:
            reply = _Failure(str(error) if type(error) is RuntimeError else repr(error), traceback.format_exc())
        pipe.send(reply)


class _Failure:
    """Arrives as a RuntimeError whose cause shows the worker's traceback, which pickling would drop."""

    def __init__(self, message: str, trace: str) -> None:
        self._state = message, trace

    def __reduce__(self) -> tuple[type, tuple[str], dict[str, Exception]]:
        message, trace = self._state
        return RuntimeError, (message,), {"__cause__": RuntimeError(f"in the worker:\n{trace}")}
