"""What each member of a vector is doing. It goes round three places, and a call that skips one is refused.

    waiting for an action  --send-->  playing  -->  ready  --recv-->  waiting for an action

Before its first reset it is in none of them.
"""

from __future__ import annotations

import collections
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode

from .members import Members


class MemberStatus:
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
