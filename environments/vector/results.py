"""The members' latest results, as what `step` returns."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from . import infos, structure
from .members import Members
from .shared_arrays import COPIED_PAGE, Outcomes

Step = tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]


class Results:
    """Hands out results, with EnvPool's keys where ids were chosen, or everywhere if `always_ids`.

    Attributes:
        arrange_infos: Makes the info of outcomes and their extras. Stable-Baselines3's adapter puts another function
            here, since batching only to take apart again is slow.
    """

    def __init__(self, members: Members, space: gymnasium.Space, episode_statistics: bool, always_ids: bool) -> None:
        self._members, self._assemble = members, structure.assembler(space)
        self._all_ids = np.arange(members.num_envs) if always_ids else None
        self.arrange_infos: Callable[..., Any] = functools.partial(infos.batched, episode_statistics)

    def of_all(self, page: int) -> Step:
        """The step that all members have just played, whose observations are in `page`."""
        members = self._members
        extras, members.ready, members.extras = members.extras, [], {}
        return self.step(members.shared.take_page(page), members.shared.take_outcomes(), extras, self._all_ids)

    def of_some(self, chosen: list[int]) -> Step:
        """The rows of members whose results are ready, in this order."""
        members, rows = self._members, np.array(chosen, np.intp)
        extras = members.take_extras(chosen) if members.extras else {}
        return self.step(members.shared.take_rows(rows), members.shared.take_outcomes(rows), extras, rows)

    def after_reset(self, chosen: list[int], extras: infos.Extras) -> Step:
        """All rows, with info only for the members that were reset."""
        shared = self._members.shared
        outcomes = shared.take_outcomes()
        for column in outcomes.values():
            column[np.delete(np.arange(len(column)), chosen)] = 0
        return self.step(shared.take_page(COPIED_PAGE), outcomes, extras, self._all_ids)

    def observations(self, rows: Any) -> Any:
        """What `set_state` has brought back, of one member or of several."""
        return self._assemble(self._members.shared.take_rows(rows))

    def step(self, arrays: list[Any], outcomes: Outcomes, extras: infos.Extras, env_ids: np.ndarray | None) -> Step:
        """The step takes over the arrays that it is given."""
        info = self.arrange_infos(outcomes, extras)
        if env_ids is not None:
            infos.add_envpool_keys(info, outcomes, env_ids)
        return self._assemble(arrays), outcomes["reward"], outcomes["terminated"], outcomes["truncated"], info
