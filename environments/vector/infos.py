"""Rows of outcomes and their extras, as the info that Gymnasium, EnvPool or Stable-Baselines3 would give."""

from __future__ import annotations

from typing import Any

import gymnasium
import numpy as np

from ..adapters.to_gymnasium import GAME_KEY
from .shared_arrays import info_columns

EPISODE_KEY = "episode"

# The info that has no column in the shared arrays, by environment or by row.
Extras = dict[int, dict[str, Any]]


class _Batcher(gymnasium.vector.VectorEnv):
    """Gymnasium offers its batching of info only to subclasses."""

    def add(self, infos: dict[str, Any], extras: Extras, num_rows: int) -> None:
        self.num_envs = num_rows
        for row, info in extras.items():
            self._add_info(infos, info, row)


def batched(outcomes: np.ndarray, extras: Extras, episode_statistics: bool) -> dict[str, Any]:
    """Gymnasium's form: an array for each key, and its mask under `_key`."""
    infos: dict[str, Any] = {}
    present = outcomes["has_columns"]
    if True in present.tolist():
        for name in info_columns(outcomes):
            infos[name], infos["_" + name] = outcomes[name].copy(), present.copy()
    if extras:
        _Batcher().add(infos, extras, len(outcomes))
        if episode_statistics:  # Gymnasium's vector wrapper has them at the top in every autoreset mode.
            finals = {row: info.get("final_info", {}) for row, info in extras.items()}
            ended = {row: {EPISODE_KEY: final[EPISODE_KEY]} for row, final in finals.items() if EPISODE_KEY in final}
            _Batcher().add(infos, ended, len(outcomes))
    return infos


def listed(outcomes: np.ndarray, extras: Extras) -> list[dict[str, Any]]:
    """One dictionary for each row."""
    names = info_columns(outcomes)
    columns = [outcomes[name].copy() if name == "ram" else outcomes[name].tolist() for name in names]
    rows = zip(outcomes["has_columns"].tolist(), zip(*columns, strict=True), strict=True)
    infos = [dict(zip(names, values, strict=True)) if present else {} for present, values in rows]
    for row, info in extras.items():
        infos[row] |= info
    return infos


def add_envpool_keys(infos: dict[str, Any], outcomes: np.ndarray, env_ids: np.ndarray) -> None:
    """Adds EnvPool's keys to batched info. With SAME_STEP they describe the step, and not the reset after it."""
    rewards, steps = outcomes["raw_reward"], outcomes["game_steps"]
    if "raw_reward" in infos:
        rewards = infos["raw_reward"]
    if final := infos.get("final_info"):
        rewards = rewards + final.get("raw_reward", 0)
        if GAME_KEY in final:
            steps = np.where(final["_" + GAME_KEY], final[GAME_KEY]["steps"], steps)
    everywhere = np.frombuffer(b"\1" * len(env_ids), bool)
    infos["env_id"], infos["_env_id"] = env_ids, everywhere.copy()
    for key, values in (
        ("reward", rewards.astype(np.float32)),
        ("terminated", outcomes["game_over"].astype(np.int32)),
        ("elapsed_step", steps.astype(np.int32)),
        ("players", {"env_id": env_ids.copy(), "_env_id": everywhere.copy()}),
    ):
        if key not in infos:  # A wrapper's own key stays.
            infos[key], infos["_" + key] = values, everywhere.copy()
