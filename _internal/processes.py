"""Worker processes that end with their parent, and a scheduler that deals jobs out to them.

Workers are new interpreters, not forks, and never import the user's script. So they need no main guard, and work
from a notebook, inside a `multiprocessing.Pool` and after torch has started its threads. They get the user's patches
of framestep as those are when their group is made.
"""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
import weakref
from collections.abc import Callable, Generator, Sequence
from multiprocessing import connection
from typing import Any, TypeVar

import cloudpickle

from . import checks, machine, patches

Job = TypeVar("Job")
Result = TypeVar("Result")

# A frozen program, such as PyInstaller's, has no interpreter to start: `sys.executable` is the program itself.
SUPPORTED = os.name == "posix" and not getattr(sys, "frozen", False)
REQUIREMENT = "worker processes need Linux or macOS, and a program that is not frozen, as by PyInstaller"
# How often a job is tried when its process dies. One that raises is not tried again.
MAX_ATTEMPTS = 4
SECONDS_BETWEEN_CHECKS = 1

_BOOT = (
    f"import sys; sys.path[:] = sys.argv[3:]; from {__name__} import _live; "
    "pipe, lifeline = map(int, sys.argv[1:3]); del sys.argv[1:]; _live(pipe, lifeline)"
)
_SECONDS_TO_EXIT = 2.0


@dataclasses.dataclass(frozen=True, eq=False)
class Worker:
    """A process, and the parent's end of its pipe. Poll the process too: its own child may keep the pipe open."""

    process: subprocess.Popen[bytes]
    pipe: connection.Connection

    def cause_of_death(self) -> str:
        """What became of a worker whose pipe has failed, as the end of a sentence about it."""
        try:
            status = self.process.wait(_SECONDS_TO_EXIT)
        except subprocess.TimeoutExpired:
            return "closed its pipe"
        if status >= 0:
            return f"exited with status {status}"
        hint = ", as happens when memory runs out" if status == -signal.SIGKILL else ""
        name = {number.value: number.name for number in signal.Signals}.get(-status, f"signal {-status}")
        return f"was killed by {name}{hint}"


class Group:
    """Workers that end on `close()`, when the group is collected, and when this process ends in any way.

    Make the group before opening any descriptor that its workers are to inherit.

    Args:
        **variables: Environment variables for the workers, on top of this process's own.

    Attributes:
        workers: Every worker that was started, in order.
        close: Closes the pipes, gives the workers two seconds to end, and kills the rest.
        disowned: Whether this is the copy in a forked child, which can no longer reach the workers.
    """

    def __init__(self, **variables: str) -> None:
        if not SUPPORTED:
            raise OSError(f"{REQUIREMENT}: pass num_workers=0")
        _fill_closed_standard_streams()
        self.workers: list[Worker] = []
        self.disowned = False
        self._variables, self._patches = variables, patches.current()
        # Never written to: its end tells the workers that this process is gone.
        self._lifeline = connection.Pipe(duplex=False)
        self.close = weakref.finalize(self, _stop, self.workers, self._lifeline)
        _OPEN.add(self)

    def start(self, serve: Callable[..., None], *arguments: Any, descriptors: Sequence[int] = ()) -> Worker:
        """Starts a worker that calls `serve(pipe, *arguments)`, and ends quietly when that finds its pipe closed.

        Args:
            serve: A function at the top level of a module.
            *arguments: Small values that `pickle` can carry. Send large ones through the pipe afterwards.
            descriptors: Open files that the worker inherits under the same numbers.

        Returns:
            The worker, which may still be starting up.
        """
        ours, theirs = connection.Pipe()
        with theirs:
            ends = theirs.fileno(), self._lifeline[0].fileno()
            process = subprocess.Popen(
                [sys.executable, "-c", _BOOT, *map(str, ends), *map(str, sys.path)],
                pass_fds=(*ends, *descriptors),
                stdin=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C is the parent's to handle.
                env={"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", **os.environ, **self._variables},
            )
        self.workers.append(worker := Worker(process, ours))
        with contextlib.suppress(ConnectionError):  # A worker that died at once shows at the next use of its pipe.
            ours.send((serve, arguments, self._patches))
        return worker

    def __reduce__(self) -> Any:
        raise TypeError("worker processes cannot be copied or pickled")

    @staticmethod
    def _disown_all() -> None:
        """A forked copy of the parent, such as a data loader, must neither stop the workers nor keep them alive."""
        for group in _OPEN:
            group.close.detach()
            group.disowned = True
            for end in *group._lifeline, *(worker.pipe for worker in group.workers):
                end.close()


_OPEN: weakref.WeakSet[Group] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=Group._disown_all)


def _fill_closed_standard_streams() -> None:
    """Otherwise a pipe would get a number from 0 to 2, and be taken for a standard stream."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def _stop(workers: list[Worker], lifeline: Sequence[connection.Connection]) -> None:
    for worker in workers:
        worker.pipe.close()
    deadline = time.monotonic() + _SECONDS_TO_EXIT
    try:
        for worker in workers:
            with contextlib.suppress(subprocess.TimeoutExpired):
                worker.process.wait(max(deadline - time.monotonic(), 0))
    finally:
        for worker in workers:
            worker.process.kill()
            worker.process.wait()
        for end in lifeline:
            end.close()


def _live(pipe_descriptor: int, lifeline: int) -> None:
    """A worker's whole life."""
    threading.Thread(target=_exit_with_parent, args=(lifeline,), daemon=True).start()
    pipe = connection.Connection(pipe_descriptor)
    with contextlib.suppress(EOFError, ConnectionError):
        serve, arguments, patched = pipe.recv()
        patches.apply(patched)
        serve(pipe, *arguments)


def _exit_with_parent(lifeline: int) -> None:
    os.read(lifeline, 1)
    os._exit(1)


def worker_count(asked: int | None, most: int) -> int:
    """A user's `num_workers`, up to `most`. None is one for each core, or 0 where there can be no workers."""
    if asked is None:
        asked = machine.usable_cores() if SUPPORTED else 0
    return min(checks.integer("num_workers", asked, 0), most)


def as_finished(
    work: Callable[[Job], Result], jobs: Sequence[Job], num_workers: int, name: Callable[[Job], str] = str
) -> Generator[dict[int, Result], None, None]:
    """Runs `work(job)` for each job, in workers or, with none, in this process. Close the generator to end them.

    When a worker dies, a new one runs its job again. When a job raises, so does this, after it has yielded the
    results that came with the error.

    Args:
        work: Travels with each job, so that no job sees what another has done to it.
        jobs: Are started in this order.
        num_workers: The most that run at once.
        name: Describes a job in a message.

    Yields:
        The results that have come since the last time, by their job's index.
    """
    if not num_workers:
        for index, job in enumerate(jobs):
            yield {index: work(job)}
        return
    waiting, attempts = collections.deque(range(len(jobs))), [0] * len(jobs)
    idle: list[Worker] = []
    busy: dict[Worker, int] = {}
    with contextlib.closing(Group()) as group:
        try:
            while waiting or busy:
                wanted = min(num_workers - len(busy), len(waiting))
                idle += [group.start(_serve_jobs) for _ in range(wanted - len(idle))]
                while idle and waiting:
                    worker, index = idle.pop(), waiting.popleft()
                    busy[worker] = index
                    attempts[index] += 1
                    _send_job(worker, work, jobs[index], name)

                results, failure = {}, None
                for worker, reply in _replies(list(busy)).items():
                    index = busy.pop(worker)
                    if isinstance(reply, Exception):
                        failure = reply
                    elif reply is not None:
                        (results[index],) = reply
                        idle.append(worker)
                    elif attempts[index] < MAX_ATTEMPTS:
                        waiting.appendleft(index)
                    else:
                        failure = RuntimeError(
                            f"workers died {MAX_ATTEMPTS} times in {name(jobs[index])}; the last one "
                            f"{worker.cause_of_death()}. If memory is short, lower num_workers"
                        )
                if results:
                    yield results
                if failure is not None:
                    raise failure
        finally:
            for worker in busy:
                worker.process.kill()


def in_order(
    work: Callable[[Job], Result], jobs: Sequence[Job], num_workers: int, name: Callable[[Job], str] = str
) -> Generator[Result, None, None]:
    """`as_finished`, but it yields the results one by one, in the order of `jobs`."""
    early: dict[int, Result] = {}
    with contextlib.closing(as_finished(work, jobs, num_workers, name)) as finished:
        for index in range(len(jobs)):
            while index not in early:
                early |= next(finished)
            yield early.pop(index)


def packed(value: Any, name: str) -> bytes:
    """`value` for a worker, with the classes and functions that it cannot import, such as a script's."""
    try:
        return cloudpickle.dumps(value)
    except (pickle.PicklingError, TypeError) as error:
        raise TypeError(f"{name} cannot be sent to a worker ({error}): pass num_workers=0") from error


def _send_job(worker: Worker, work: Callable[[Job], Any], job: Job, name: Callable[[Job], str]) -> None:
    message = packed((work, job), f"the code that plays {name(job)}")
    with contextlib.suppress(OSError):  # A death shows when the reply is read.
        worker.pipe.send_bytes(message)


def _replies(workers: list[Worker]) -> dict[Worker, tuple[Any] | Exception | None]:
    """Waits a moment, and gives the replies so far: a result in a tuple, an error, or None if the worker has died."""
    ready = connection.wait([worker.pipe for worker in workers], SECONDS_BETWEEN_CHECKS)
    replies: dict[Worker, Any] = {}
    for worker in workers:
        if worker.pipe in ready or worker.process.poll() is not None:
            replies[worker] = None
            with contextlib.suppress(EOFError, OSError):
                if worker.pipe.poll():
                    replies[worker], trace = worker.pipe.recv()
                    if trace:  # Pickling drops an error's traceback and its cause.
                        replies[worker].__cause__ = RuntimeError(f"in the worker:\n{trace}")
    return replies


def _serve_jobs(pipe: connection.Connection) -> None:
    while True:
        message = pipe.recv_bytes()
        try:
            work, job = pickle.loads(message)
            reply = cloudpickle.dumps(((work(job),), None))
        except Exception as error:
            reply = cloudpickle.dumps((_portable(error), traceback.format_exc()))
        pipe.send_bytes(reply)


def _portable(error: Exception) -> Exception:
    """An error whose class has its own arguments, or that holds a lock, does not survive pickling."""
    try:
        return pickle.loads(cloudpickle.dumps(error))
    except Exception:
        return RuntimeError(f"{type(error).__name__}: {error}")
