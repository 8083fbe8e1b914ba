"""Worker processes, each of which runs one `Batch`.

Workers are new interpreters, not forks, and never import the user's script. So they need no main guard, and
work from a notebook and after torch has started its threads.
"""

from __future__ import annotations

import contextlib
import math
import os
import pickle
import select
import signal
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from multiprocessing import connection
from typing import Any

import cloudpickle
from gymnasium import spaces
from gymnasium.vector import AutoresetMode

from .batch import Batch
from .board import Board, shared_memory

_BOOT = f"import sys; sys.path[:] = sys.argv[4:]; from {__name__} import serve; serve(*map(int, sys.argv[1:4]))"
_SECONDS_TO_EXIT = 2.0
# Every message starts with one byte. _USUAL is all of it: "step", or a step's empty reply. A pickle follows _OTHER.
_USUAL, _OTHER = b"u", b"o"
# A core that went to sleep is slow to wake, so a worker stays awake this long while steps follow that closely.
_SECONDS_AWAKE = 0.001


class WorkerDied(Exception):
    def __init__(self, worker: int, cause: str) -> None:
        self.worker, self.cause = worker, cause


class InProcess:
    """The interface of `Workers`, for one batch in this process. The work happens in `receive`."""

    disowned = False

    def __init__(self, num_envs: int, space: spaces.Box, autoreset_mode: AutoresetMode) -> None:
        self.board = Board(num_envs, space)
        self._batch = Batch(self.board, autoreset_mode)

    def pack(self, command: tuple[Any, ...]) -> tuple[Any, ...]:
        return command

    def send(self, commands: Sequence[tuple[Any, ...]]) -> None:
        (self._command,) = commands

    def send_step(self) -> None:
        self._command = ("step",)

    def receive(self) -> Iterator[tuple[int, Any]]:
        yield 0, self._batch.run(*self._command)

    def close(self) -> None:
        self._batch.close()


class Workers:
    disowned = False

    def __init__(self, num_workers: int, num_envs: int, space: spaces.Box, autoreset_mode: AutoresetMode) -> None:
        if os.name != "posix":
            raise OSError("worker processes need Linux or macOS: pass num_workers=0")
        self._processes: list[subprocess.Popen[bytes]] = []
        self._pipes: list[connection.Connection] = []
        # Never written to: its end tells the workers that this process is gone.
        lifeline, self._held_end = connection.Pipe(duplex=False)
        self.close = weakref.finalize(self, _stop, self._processes, self._pipes, self._held_end)
        _OPEN.add(self)
        memory = shared_memory(num_envs, space)
        try:
            self.board = Board(num_envs, space, memory)
            for _ in range(num_workers):
                self._start(memory, lifeline.fileno())
                self._pipes[-1].send((num_envs, space, autoreset_mode))
        except BaseException:
            self.close()
            raise
        finally:
            os.close(memory)
            lifeline.close()
        self._worker_of = {pipe.fileno(): worker for worker, pipe in enumerate(self._pipes)}
        self._poll = select.poll()
        for pipe in self._pipes:
            self._poll.register(pipe, select.POLLIN)

    def _start(self, memory: int, lifeline: int) -> None:
        ours, theirs = connection.Pipe()
        self._pipes.append(ours)
        with theirs:
            descriptors = theirs.fileno(), memory, lifeline
            process = subprocess.Popen(
                [sys.executable, "-c", _BOOT, *map(str, descriptors), *map(str, sys.path)],
                pass_fds=descriptors,
                stdin=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C is the parent's to handle.
                env={"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", **os.environ},
            )
        self._processes.append(process)

    def pack(self, command: tuple[Any, ...]) -> bytes:
        return cloudpickle.dumps(command)

    def send(self, messages: Sequence[bytes]) -> None:
        """One packed command for each worker."""
        for worker, message in enumerate(messages):
            try:
                _write(self._pipes[worker], message)
            except OSError:
                raise self._died(worker) from None

    def send_step(self) -> None:
        for descriptor, worker in self._worker_of.items():
            try:
                os.write(descriptor, _USUAL)
            except OSError:
                raise self._died(worker) from None

    def receive(self) -> Iterator[tuple[int, Any]]:
        """Each worker's reply, as it comes."""
        waiting = len(self._pipes)
        while waiting:
            ready = self._poll.poll(1000)
            for descriptor, _ in ready:
                worker = self._worker_of[descriptor]
                try:
                    reply = None if os.read(descriptor, 1) == _USUAL else self._pipes[worker].recv_bytes()
                except (EOFError, OSError):
                    raise self._died(worker) from None
                waiting -= 1
                yield worker, pickle.loads(reply) if reply else []
            if not ready:  # A dead worker's own child may be keeping its pipe open.
                for worker, process in enumerate(self._processes):
                    if process.poll() is not None:
                        raise self._died(worker)

    def _died(self, worker: int) -> WorkerDied:
        try:
            status = self._processes[worker].wait(_SECONDS_TO_EXIT)
        except subprocess.TimeoutExpired:
            return WorkerDied(worker, "closed its pipe")
        if status >= 0:
            return WorkerDied(worker, f"exited with status {status}")
        hint = ", as happens when memory runs out" if status == -signal.SIGKILL else ""
        name = {number.value: number.name for number in signal.Signals}.get(-status, f"signal {-status}")
        return WorkerDied(worker, f"was killed by {name}{hint}")

    def _disown(self) -> None:
        self.close.detach()
        self.disowned = True
        _close_all([*self._pipes, self._held_end])

    def __reduce__(self) -> Any:
        raise TypeError("worker processes cannot be copied or pickled: use get_state() and set_state()")


def _disown_all() -> None:
    """A forked copy of the parent, such as a data loader, must neither stop the workers nor keep them alive."""
    for workers in _OPEN:
        workers._disown()


_OPEN: weakref.WeakSet[Workers] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_all)


def _close_all(files: Sequence[Any]) -> None:
    for file in files:
        file.close()


def _stop(processes: list[subprocess.Popen[bytes]], pipes: list[connection.Connection], held_end: Any) -> None:
    _close_all(pipes)
    deadline = time.monotonic() + _SECONDS_TO_EXIT
    try:
        for process in processes:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(max(deadline - time.monotonic(), 0))
    finally:
        for process in processes:
            process.kill()
            process.wait()
        held_end.close()


def serve(pipe_descriptor: int, memory: int, lifeline: int) -> None:
    """A worker's whole life."""
    threading.Thread(target=_exit_with_parent, args=(lifeline,), daemon=True).start()
    with contextlib.suppress(AttributeError, OSError):
        # Otherwise a worker that wakes up pushes the parent off its core before it has woken the others.
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    pipe = connection.Connection(pipe_descriptor)
    with contextlib.suppress(EOFError, ConnectionError):
        num_envs, space, autoreset_mode = pipe.recv()
        with contextlib.closing(Batch(Board(num_envs, space, memory), autoreset_mode)) as batch:
            for message in _messages(pipe):
                _write(pipe, _answer(batch, message))


def _messages(pipe: connection.Connection) -> Iterator[bytes | None]:
    descriptor, poll, waited = pipe.fileno(), select.poll(), math.inf
    poll.register(descriptor, select.POLLIN)
    while True:
        start = time.perf_counter()
        deadline = start + _SECONDS_AWAKE if waited < _SECONDS_AWAKE else start
        while time.perf_counter() < deadline and not poll.poll(0):
            os.sched_yield()
        kind = os.read(descriptor, 1)
        waited = min(time.perf_counter() - start, waited + _SECONDS_AWAKE / 2)  # One long wait is forgiven.
        yield None if kind == _USUAL else pipe.recv_bytes()


def _write(pipe: connection.Connection, message: bytes | None) -> None:
    os.write(pipe.fileno(), _OTHER if message else _USUAL)
    if message:
        pipe.send_bytes(message)


def _answer(batch: Batch, message: bytes | None) -> bytes | None:
    try:
        reply = batch.run(*pickle.loads(message)) if message else batch.run("step")
        return None if reply == [] else cloudpickle.dumps(reply)
    except Exception as error:  # A user's code that cannot be imported here, or a result that cannot be sent.
        return pickle.dumps(batch.failure(error))


def _exit_with_parent(lifeline: int) -> None:
    os.read(lifeline, 1)
    os._exit(1)
