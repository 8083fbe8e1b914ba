"""Worker processes that end with their parent.

Workers are new interpreters, not forks, and never import the user's script. So they need no main guard, and work
from a notebook, inside a `multiprocessing.Pool` and after torch has started its threads.
"""

from __future__ import annotations

import contextlib
import dataclasses
import os
import signal
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from multiprocessing import connection
from typing import Any

SUPPORTED = os.name == "posix"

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
            raise OSError("worker processes need Linux or macOS: pass num_workers=0")
        _fill_closed_standard_streams()
        self.workers: list[Worker] = []
        self.disowned = False
        self._variables = variables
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
            ours.send((serve, arguments))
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
        serve, arguments = pipe.recv()
        serve(pipe, *arguments)


def _exit_with_parent(lifeline: int) -> None:
    os.read(lifeline, 1)
    os._exit(1)
