"""The info of several environments, in Gymnasium's batched form: each key has a mask, `_key`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np

EPISODE_KEY = "episode"


class Batcher(gymnasium.vector.VectorEnv):
    """Batches the info of `size` environments. Gymnasium offers its own batching only to subclasses."""

    def __init__(self, size: int, columns: Sequence[str], episode_statistics: bool) -> None:
        self.num_envs = size
        self._columns = [(name, f"_{name}") for name in columns]
        self._episode_statistics = episode_statistics

    def batched(self, outcomes: np.ndarray, extras: Mapping[int, dict[str, Any]]) -> dict[str, Any]:
        """The columns of rows of the board, and the `extras` by row."""
        infos: dict[str, Any] = {}
        present = outcomes["has_columns"]
        if present[0] or present.any():  # The first test is the quick one.
            for name, mask in self._columns:
                infos[name], infos[mask] = outcomes[name].copy(), present.copy()
        for row, info in extras.items():
            if self._episode_statistics and EPISODE_KEY in info.get("final_info", ()):
                # Gymnasium's vector wrapper has it at the top in every autoreset mode.
                info = info | {EPISODE_KEY: info["final_info"][EPISODE_KEY]}
            self._add_info(infos, info, row)
        return infos


def info_of(batched: dict[str, Any], row: int) -> dict[str, Any]:
    """One environment's part of a batched info."""
    info = {}
    for key, values in batched.items():
        if f"_{key}" in batched and batched[f"_{key}"][row]:
            value = info_of(values, row) if isinstance(values, dict) else values[row]
            info[key] = value.item() if isinstance(value, np.generic) else value
    return info
