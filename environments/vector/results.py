"""The members' latest results as what `step` returns, with the info of Gymnasium, EnvPool or Stable-Baselines3."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from ..adapters.to_gymnasium import EPISODE_KEY, GAME_KEY
from . import spaces
from .members import Members
from .shared_arrays import COPIED_PAGE, INFO_COLUMNS, Extras, Outcomes

Step = tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]

_COLUMNS_AND_MASKS = [(key, "_" + key) for key in INFO_COLUMNS]


class Results:
    """Hands out results, with EnvPool's keys where ids were chosen, or everywhere if `always_ids`.

    Attributes:
        arrange_infos: Makes the info of outcomes and their extras. Stable-Baselines3's adapter puts another function
            here, since batching only to take apart again is slow.
    """

    def __init__(self, members: Members, space: gymnasium.Space, episode_statistics: bool, always_ids: bool) -> None:
        self._members, self._assemble = members, spaces.assembler(space)
        self._all_ids = np.arange(members.num_envs) if always_ids else None
        self.arrange_infos: Callable[..., Any] = functools.partial(_batched, episode_statistics)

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

    def after_reset(self, chosen: list[int], extras: Extras) -> Step:
        """All rows, with info only for the members that were reset."""
        shared = self._members.shared
        outcomes = shared.take_outcomes()
        for column in outcomes.values():
            column[np.delete(np.arange(len(column)), chosen)] = 0
        return self.step(shared.take_page(COPIED_PAGE), outcomes, extras, self._all_ids)

    def observations(self, rows: Any) -> Any:
        """What `set_state` has brought back, of one member or of several."""
        return self._assemble(self._members.shared.take_rows(rows))

    def step(self, arrays: list[Any], outcomes: Outcomes, extras: Extras, env_ids: np.ndarray | None) -> Step:
        """The step takes over the arrays that it is given."""
        info = self.arrange_infos(outcomes, extras)
        if env_ids is not None:
            _add_envpool_keys(info, outcomes, env_ids)
        return self._assemble(arrays), outcomes["reward"], outcomes["terminated"], outcomes["truncated"], info


class _Batcher(gymnasium.vector.VectorEnv):
    """Gymnasium offers its batching of info only to subclasses."""

    def add(self, infos: dict[str, Any], extras: Extras, num_rows: int) -> None:
        self.num_envs = num_rows
        for row, info in extras.items():
            for key in info.keys() & INFO_COLUMNS & infos.keys():  # A wrapper has changed it in some rows only.
                infos[key] = infos[key].astype(np.promote_types(infos[key].dtype, np.asarray(info[key]).dtype))
            self._add_info(infos, info, row)


def _batched(episode_statistics: bool, outcomes: Outcomes, extras: Extras) -> dict[str, Any]:
    """Gymnasium's form: an array for each key, and its mask under `_key`."""
    infos: dict[str, Any] = {}
    present = outcomes["has_columns"]
    if True in present.tolist():
        for key, mask in _COLUMNS_AND_MASKS:
            if key in outcomes:
                infos[key], infos[mask] = outcomes[key], present.copy()
    if extras:
        _Batcher().add(infos, extras, len(present))
        if episode_statistics:  # Gymnasium's vector wrapper has them at the top in every autoreset mode.
            finals = {row: info.get("final_info", {}) for row, info in extras.items()}
            ended = {row: {EPISODE_KEY: final[EPISODE_KEY]} for row, final in finals.items() if EPISODE_KEY in final}
            _Batcher().add(infos, ended, len(present))
    return infos


def listed(outcomes: Outcomes, extras: Extras) -> list[dict[str, Any]]:
    """One dictionary for each row."""
    columns = [outcomes[name].tolist() for name in ("has_columns", "lives", "discount", "raw_reward")]
    infos: list[dict[str, Any]] = [
        {"lives": lives, "discount": discount, "raw_reward": raw_reward} if present else {}
        for present, lives, discount, raw_reward in zip(*columns, strict=True)
    ]
    for row, ram in enumerate(outcomes.get("ram", ())):
        if infos[row]:
            infos[row]["ram"] = ram
    for row, info in extras.items():
        infos[row] |= info
    return infos


def _add_envpool_keys(infos: dict[str, Any], outcomes: Outcomes, env_ids: np.ndarray) -> None:
    """Adds EnvPool's keys to batched info. With SAME_STEP they describe the step, and not the reset after it."""
    rewards, steps = infos.get("raw_reward", outcomes["raw_reward"]), outcomes["game_steps"]
    if final := infos.get("final_info"):
        rewards = rewards + final.get("raw_reward", 0)
        if GAME_KEY in final:
            steps = np.where(final["_" + GAME_KEY], final[GAME_KEY]["steps"], steps)
    env_ids, everywhere = env_ids.astype(np.int32), _all_true(len(env_ids))
    infos["env_id"], infos["_env_id"] = env_ids, everywhere.copy()
    for key, mask, values in (
        ("reward", "_reward", rewards.astype(np.float32)),
        ("terminated", "_terminated", outcomes["game_over"].astype(np.int32)),
        ("elapsed_step", "_elapsed_step", steps.astype(np.int32)),
        ("players", "_players", {"env_id": env_ids.copy(), "_env_id": everywhere.copy()}),
    ):
        if key not in infos:  # A wrapper's own key stays.
            infos[key], infos[mask] = values, everywhere.copy()


@functools.lru_cache(maxsize=8)
def _all_true(length: int) -> np.ndarray:
    return np.ones(length, bool)
