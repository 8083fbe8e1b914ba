"""Where the batches of a vector environment run: each in a worker process, or one in this process.

A worker takes two kinds of order: to step some environments, or to run another method of its `Batch`. It answers a
step with the environments that it played, and with their extras.
"""

from __future__ import annotations

import array
import contextlib
import math
import os
import pickle
import select
import struct
import sys
import time
import traceback
from collections.abc import Iterator, Sequence
from multiprocessing import connection
from typing import Any

import cloudpickle

from ..._internal import processes
from ...processors import kernel_variant
from .batch import Batch, Failure
from .shared_arrays import COPIED_PAGE, Extras, Layout, SharedArrays, shared_memory

# The environments that were played, if any, and a result by environment or a Failure.
Reply = tuple[Sequence[int], Any]

# The kinds of message. An order to step has a page and ids. An answer without extras has only the ids.
_STEP, _PICKLED = b"s", b"p"
_Message = tuple[bytes, bytes]
_HEADER = struct.Struct("<cxxxQ")
_READ_SIZE = 1 << 16
# A core that went to sleep is slow to wake, so while orders come soon, a worker polls and does not sleep. Soon is half
# the time of its last work, since another worker may take that much longer, but within these bounds.
_LEAST_SECONDS_AWAKE, _MOST_SECONDS_AWAKE = 0.001, 0.01


class WorkerDied(Exception):
    def __init__(self, worker: int, cause: str) -> None:
        self.worker, self.cause = worker, cause


class InProcess:
    """The interface of `Workers`, for one batch in this process. The work happens in `receive`."""

    disowned = False

    def __init__(self, layout: Layout, group_size: int) -> None:
        self.shared = SharedArrays(layout)
        self._batch, self._group_size = Batch(self.shared), group_size
        self._command: tuple[Any, ...] | None = None
        self._queue: list[int] = []

    def pack(self, command: tuple[Any, ...]) -> tuple[Any, ...]:
        return command

    def send(self, worker: int, command: tuple[Any, ...]) -> None:
        self._command = command

    def pack_step(self, indices: Sequence[int], page: int) -> Sequence[int]:
        return indices

    def step(self, worker: int, indices: Sequence[int]) -> None:
        self._queue += indices

    def receive(self) -> list[Reply]:
        if command := self._command:
            self._command = None
            return [((), self._batch.run(*command))]
        group, self._queue = self._queue[: self._group_size], self._queue[self._group_size :]
        return [(group, self._batch.run("step", group, COPIED_PAGE))]

    def close(self) -> None:
        self._batch.close()

    def left_files_unwritten(self) -> bool:
        return False  # `close` raises such an error itself.


class Workers(processes.Group):
    """Worker processes. Each reports on its steps after at most `group_size` of them."""

    def __init__(self, layout: Layout, group_size: int, num_workers: int) -> None:
        # Naming the kernel variant keeps workers from repeating this process's warning about missing kernels.
        super().__init__(FRAMESTEP_KERNELS=kernel_variant())
        memory = shared_memory(layout)
        try:
            self.shared = SharedArrays(layout, memory)
            for _ in range(num_workers):
                self.start(serve, layout, memory, group_size, descriptors=[memory])
        except BaseException:
            self.close()
            raise
        finally:
            os.close(memory)
        self._descriptors = [worker.pipe.fileno() for worker in self.workers]
        self._readers = {each: (worker, _Reader(each)) for worker, each in enumerate(self._descriptors)}
        self._poll = select.poll()
        for descriptor in self._descriptors:
            os.set_blocking(descriptor, False)
            self._poll.register(descriptor, select.POLLIN)
        self._replies: list[Reply] = []
        self._next_check = 0.0

    def pack(self, command: tuple[Any, ...]) -> bytes:
        return _packed(_PICKLED, processes.packed(command, "a game, recipe, wrapper or argument"))

    def send(self, worker: int, message: Any) -> None:
        descriptor = self._descriptors[worker]
        while True:
            try:
                written = os.write(descriptor, message)
            except BlockingIOError:
                # The worker may not read on until its own replies have been taken.
                self._poll.modify(descriptor, select.POLLIN | select.POLLOUT)
                self._read()
                self._poll.modify(descriptor, select.POLLIN)
                continue
            except OSError:
                raise self._died(worker) from None
            if written == len(message):
                return
            message = memoryview(message)[written:]

    def pack_step(self, indices: Sequence[int], page: int) -> bytes:
        return _packed(_STEP, array.array("H", [page, *indices]).tobytes())

    step = send

    def receive(self) -> list[Reply]:
        """The replies that have come, after waiting for at least one."""
        while not self._replies:
            self._read()
        replies, self._replies = self._replies, []
        return replies

    def _read(self) -> None:
        for descriptor, events in self._poll.poll(1000 * processes.SECONDS_BETWEEN_CHECKS):
            if events == select.POLLOUT:
                continue
            worker, reader = self._readers[descriptor]
            try:
                messages = reader.read()
            except (EOFError, OSError):
                raise self._died(worker) from None
            for kind, payload in messages:
                self._replies.append((array.array("H", payload), None) if kind == _STEP else pickle.loads(payload))
        if (now := time.monotonic()) > self._next_check:  # A dead worker's own child may be keeping its pipe open.
            self._next_check = now + processes.SECONDS_BETWEEN_CHECKS
            for worker, each in enumerate(self.workers):
                if each.process.poll() is not None:
                    raise self._died(worker)

    def left_files_unwritten(self) -> bool:
        return any(worker.process.returncode == os.EX_IOERR for worker in self.workers)

    def _died(self, worker: int) -> WorkerDied:
        return WorkerDied(worker, self.workers[worker].cause_of_death())

    def __reduce__(self) -> Any:
        raise TypeError("worker processes cannot be copied or pickled: use get_state() and set_state()")


def serve(pipe: connection.Connection, layout: Layout, memory: int, group_size: int) -> None:
    """The main function of a worker process."""
    with contextlib.suppress(AttributeError, OSError):
        # Otherwise a worker that wakes up pushes the parent off its core before it has woken the others.
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    descriptor = pipe.fileno()
    orders, queue, page = _Orders(descriptor), list[int](), COPIED_PAGE
    with _closing(Batch(SharedArrays(layout, memory))) as batch:
        while True:
            for kind, payload in orders.take(wait=not queue) if len(queue) < group_size else ():
                if kind == _STEP:
                    page, *indices = array.array("H", payload)  # A page is lent only when nothing else is queued.
                    queue += indices
                else:
                    _write(descriptor, _pickled(batch, (), _obeyed(batch, payload)))
            if queue:
                group, queue = queue[:group_size], queue[group_size:]
                # Packed now, since the games will push this code out of the caches, and then the parent is waiting.
                reply = _packed(_STEP, array.array("H", group).tobytes())
                extras = batch.run("step", group, page)
                _write(descriptor, _pickled(batch, group, extras) if extras else reply)


@contextlib.contextmanager
def _closing(batch: Batch) -> Iterator[Batch]:
    """The pipe is gone by then, so only the exit status can tell the parent that files were left unwritten."""
    try:
        yield batch
    finally:
        try:
            batch.close()
        except OSError:
            traceback.print_exc()
            sys.exit(os.EX_IOERR)


class _Orders:
    """A worker's end of its pipe."""

    def __init__(self, descriptor: int) -> None:
        self._reader, self._poll, self._waited = _Reader(descriptor), select.poll(), math.inf
        self._poll.register(descriptor, select.POLLIN)
        self._work_began = time.perf_counter()

    def take(self, wait: bool) -> list[_Message]:
        if not wait:
            return self._reader.read() if self._poll.poll(0) else []
        start = time.perf_counter()
        soon = min(max((start - self._work_began) / 2, _LEAST_SECONDS_AWAKE), _MOST_SECONDS_AWAKE)
        deadline = start + soon if self._waited < soon else start
        while time.perf_counter() < deadline and not self._poll.poll(0):
            os.sched_yield()
        messages = self._reader.read()
        self._work_began = time.perf_counter()
        self._waited = min(self._work_began - start, self._waited + soon / 2)  # Damps a single long wait.
        return messages


def _obeyed(batch: Batch, command: bytes) -> Any:
    try:
        return batch.run(*pickle.loads(command))
    except Exception as error:  # A user's code that cannot be imported here.
        return batch.failure(error)


def _pickled(batch: Batch, played: Sequence[int], result: Extras | Failure) -> bytes:
    try:
        return _packed(_PICKLED, cloudpickle.dumps((played, result)))
    except Exception as error:
        return _packed(_PICKLED, pickle.dumps((played, batch.failure(error))))


def _write(descriptor: int, message: Any) -> None:
    while (written := os.write(descriptor, message)) < len(message):
        message = memoryview(message)[written:]


def _packed(kind: bytes, payload: bytes) -> bytes:
    return _HEADER.pack(kind, len(payload)) + payload


class _Reader:
    """Reads messages at one system call each, where `multiprocessing` takes two."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._unread = bytearray()

    def read(self) -> list[_Message]:
        """Reads once, and returns the messages that are now complete. Raises EOFError if the other side is gone."""
        data = os.read(self._descriptor, _READ_SIZE)
        if len(data) >= _HEADER.size and not self._unread:
            kind, length = _HEADER.unpack_from(data)
            if len(data) == _HEADER.size + length:  # The usual case.
                return [(kind, data[_HEADER.size :])]
        if not data:
            raise EOFError
        unread, messages = self._unread, []
        unread += data
        while len(unread) >= _HEADER.size:
            kind, length = _HEADER.unpack_from(unread)
            if len(unread) < (end := _HEADER.size + length):
                break
            messages.append((kind, bytes(unread[_HEADER.size : end])))
            del unread[:end]
        return messages
