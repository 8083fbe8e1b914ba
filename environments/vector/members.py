"""The environments of a vector, wherever they run: who is playing, whose result is ready, and what failed."""

from __future__ import annotations

import bisect
import collections
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode

from ..emulator.state_format import EmulatorMismatchError
from .batch import Failure
from .shared_arrays import COPIED_PAGE, Extras, Layout
from .workers import InProcess, WorkerDied, Workers

# A call that the vector survives raises these as a single environment would. Others become a RuntimeError.
_KEPT_ERRORS = {kind.__name__: kind for kind in (AttributeError, TypeError, ValueError, EmulatorMismatchError)}


class Members:
    """Closes after any error or interrupt that may have left some games moved and others not.

    Attributes:
        num_playing: How many steps have been ordered and not yet reported.
        ready: The environments whose result is in the shared arrays and has not been handed out, oldest first.
        extras: The rest of the info of those results.
    """

    def __init__(self, games: Sequence[str], layout: Layout, num_workers: int, batch_size: int) -> None:
        self._games, self.num_envs, parts = games, len(games), num_workers or 1
        edges = [len(games) * part // parts for part in range(parts + 1)]
        self._shares = [range(start, stop) for start, stop in itertools.pairwise(edges)]
        self._worker_of = [worker for worker, share in enumerate(self._shares) for _ in share]
        # Each worker's part of one batch. Smaller groups would wake the parent before it has anything to hand out.
        group_size = math.ceil(batch_size / parts)
        self._workers: Any = Workers(layout, group_size, parts) if num_workers else InProcess(layout, group_size)
        self.shared = self._workers.shared
        pages = range(layout.num_pages)
        self._orders_for_all = [[self._workers.pack_step(share, page) for share in self._shares] for page in pages]
        self.closed = False
        self.num_playing = 0
        self.ready: list[int] = []
        self.extras: Extras = {}

    def check_open(self) -> None:
        if self.closed:
            raise gymnasium.error.ClosedEnvironmentError("this vector environment is closed: make a new one")
        if self._workers.disowned:
            raise RuntimeError("this vector environment belongs to the process that made it: make one after the fork")

    def step_all(self, page: int) -> None:
        """Orders a step of every environment, with the observations in `page`."""
        try:
            self.num_playing += self.num_envs
            for worker, order in enumerate(self._orders_for_all[page]):
                self._workers.step(worker, order)
        except BaseException as error:
            raise self._abort(error) from None

    def step(self, indices: Sequence[int]) -> None:
        """Orders a step of these environments, with the observations in the copied page."""
        workers, indices, start = self._workers, sorted(indices), 0
        try:
            self.num_playing += len(indices)
            while start < len(indices):
                worker = self._worker_of[indices[start]]
                stop = bisect.bisect_left(indices, self._shares[worker].stop, start)
                workers.step(worker, workers.pack_step(indices[start:stop], COPIED_PAGE))
                start = stop
        except BaseException as error:
            raise self._abort(error) from None

    def wait(self, num_ready: float = math.inf) -> None:
        """Waits until that many results are ready, or no game is playing."""
        try:
            while self.num_playing and len(self.ready) < num_ready:
                for played, extras in self._workers.receive():
                    if extras:
                        if isinstance(extras, Failure):
                            raise self._error(extras, RuntimeError)
                        self.extras |= extras
                    self.ready += played
                    self.num_playing -= len(played)
        except BaseException as error:
            raise self._abort(error) from None

    def take_extras(self, chosen: Sequence[int]) -> Extras:
        """The extras of these environments, by their place in `chosen`."""
        extras = self.extras
        return {row: extras.pop(index) for row, index in enumerate(chosen) if index in extras}

    def ask(self, command: str, each: Mapping[int, Any], *common: Any) -> tuple[Any, ...]:
        """The results of a survivable command, in the order of `each`."""
        results = self.run(command, each, *common, survivable=True)
        return tuple(results[index] for index in each)

    def run(self, command: str, each: Mapping[int, Any], *common: Any, survivable: bool = False) -> dict[int, Any]:
        """Runs a method of `Batch` with each worker's part of `each`, once no game is playing.

        A `survivable` command leaves the games in order when it fails, and skips the workers that have no part.
        """
        parts: dict[int, dict[int, Any]] = {} if survivable else {worker: {} for worker in range(len(self._shares))}
        for index, value in each.items():
            parts.setdefault(self._worker_of[index], {})[index] = value
        messages = {worker: self._workers.pack((command, part, *common)) for worker, part in parts.items()}
        self.wait()
        replies: list[Any] = []
        try:
            for worker, message in messages.items():
                self._workers.send(worker, message)
            while len(replies) < len(messages):
                for _, reply in self._workers.receive():
                    if isinstance(reply, Failure) and not survivable:
                        raise self._error(reply, ValueError if reply.kind == "ValueError" else RuntimeError)
                    replies.append(reply)
        except BaseException as error:
            raise self._abort(error) from None
        for reply in replies:
            if isinstance(reply, Failure):
                raise self._error(reply, _KEPT_ERRORS.get(reply.kind, RuntimeError))
        return {index: result for reply in replies for index, result in reply.items()}

    def close(self) -> None:
        if not self.closed and self._stop():
            raise OSError("a worker could not write its files, such as recorded games: it has printed the cause above")

    def _stop(self) -> bool:
        """Returns whether a worker left files unwritten."""
        self.closed, workers = True, self._workers
        del self._workers, self.shared  # The shared memory goes with them.
        workers.close()
        return workers.left_files_unwritten()

    def _error(self, failure: Failure, kind: type[Exception]) -> Exception:
        index = failure.environment
        error = kind(f"environment {index} ({self._games[index]}) raised {failure.kind}: {failure.message}")
        if hasattr(error, "add_note"):
            error.add_note(f"\nIn the environment:\n{failure.details}")
        return error

    def _abort(self, error: BaseException) -> BaseException:
        """Closes, and returns the error to raise."""
        if not self.closed:
            self._stop()
        if not isinstance(error, WorkerDied):
            return error
        share = self._shares[error.worker]
        which = f"s {share[0]} to {share[-1]}" if len(share) > 1 else f" {share[0]}"
        games = ", ".join(dict.fromkeys(self._games[index] for index in share))
        return RuntimeError(f"the worker of environment{which} ({games}) {error.cause}. All workers are now closed")


class MemberStatus:
    """What each member is doing. Once reset, it goes round three places, and a call that skips one is refused:

    waiting for an action  --send-->  playing  -->  ready  --recv-->  waiting for an action
    """

    def __init__(self, members: Members, autoreset_mode: AutoresetMode) -> None:
        self._members, self._num_envs = members, members.num_envs
        self._resets_itself = autoreset_mode is not AutoresetMode.DISABLED
        self.started: set[int] = set()
        self.waiting: set[int] = set()

    def ids(self, env_id: Any) -> list[int]:
        """Returns one id or several as a list. Raises if one does not exist or is repeated."""
        array = np.asarray(env_id)
        chosen = array.tolist() if array.ndim else [array.item()]
        whole = array.ndim <= 1 and (array.dtype.kind in "iu" or not chosen)
        if not whole or (chosen and (min(chosen) < 0 or max(chosen) >= self._num_envs)):
            raise ValueError(f"env_id must be whole numbers from 0 to {self._num_envs - 1}, got {env_id!r:.200}")
        if len(set(chosen)) < len(chosen):
            repeated = [index for index, count in collections.Counter(chosen).items() if count > 1]
            raise ValueError(f"env_id has {repeated!r:.200} more than once: name each environment once")
        return chosen

    def checked(self, env_id: Any) -> list[int]:
        """Returns the ids, or raises if one cannot take an action. None stands for all that wait for one."""
        if type(env_id) is np.ndarray and env_id.ndim == 1 and env_id.dtype.kind in "iu" and self._resets_itself:
            chosen: list[int] = env_id.tolist()
            if len(self.waiting.intersection(chosen)) == len(chosen):  # The usual case: the ids that `recv` gave.
                return chosen
        chosen = (sorted(self.waiting) or list(range(self._num_envs))) if env_id is None else self.ids(env_id)
        self.check_waiting(chosen)
        return chosen

    def check_waiting(self, chosen: list[int]) -> None:
        if len(self.waiting) < self._num_envs and not self.waiting.issuperset(chosen):
            self.collected(chosen)
            raise gymnasium.error.ResetNeeded("call reset() or async_reset() before an environment's first step")
        if not self._resets_itself and (over := self._members.shared.outcomes["needs_reset"][chosen]).any():
            raise gymnasium.error.ResetNeeded(
                f"environments {np.compress(over, chosen).tolist()} have finished, and autoreset is disabled: "
                'give options={"reset_mask": mask} to reset() or async_reset()'
            )

    def collected(self, env_id: Any) -> list[int]:
        """Returns the ids, or raises if the caller has not yet collected the latest result of each."""
        chosen = self.ids(env_id)
        if unseen := sorted(self.started.intersection(chosen) - self.waiting):
            raise ValueError(
                f"environments {unseen!r:.200} have a result that recv() has not returned yet: collect it first, or "
                f"choose among those that wait for an action, {sorted(self.waiting)!r:.200}"
            )
        return chosen

    def start(self, chosen: list[int]) -> None:
        self.waiting.difference_update(chosen)
        self._members.step(chosen)

    def num_to_collect(self, batch_size: int, soon: int = 0) -> int:
        """A batch, or in step all that was sent, with `soon` more steps about to start. Raises if too few can come."""
        coming = self._members.num_playing + len(self._members.ready) + soon
        if coming and batch_size == self._num_envs:
            return coming
        if coming < batch_size:
            advice = f"send() to more of {sorted(self.waiting)!r:.200}" if self.waiting else "call async_reset()"
            raise RuntimeError(f"recv() would wait for ever for {batch_size} results, with {coming} to come: {advice}")
        return batch_size

    def collect(self, count: int) -> list[int]:
        """The environments that have been ready for longest, so that none starves, in rising order."""
        members = self._members
        members.wait(count)
        chosen, members.ready = sorted(members.ready[:count]), members.ready[count:]
        self.waiting.update(chosen)
        return chosen

    def begin_again(self, chosen: list[int]) -> None:
        """Drops the uncollected results of environments that are about to be reset."""
        members, dropped = self._members, set(chosen)
        members.wait()
        members.ready = [index for index in members.ready if index not in dropped]
        members.extras = {index: info for index, info in members.extras.items() if index not in dropped}
        self.started |= dropped
        self.waiting |= dropped
