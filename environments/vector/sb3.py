"""A vector environment behind Stable-Baselines3's interface. Importing this module imports torch."""

from __future__ import annotations

import time
from typing import Any

import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv

from ..adapters.to_gymnasium import GAME_KEY
from .environment import VectorEnvironment


class SB3VecEnv(VecEnv):
    """What `framestep.make_sb3` returns. `envs` must reset in the same step, as SB3's environments do.

    Like SB3's Monitor beneath the Atari wrappers, `info["episode"]` has a whole game's raw score and frames.
    """

    def __init__(self, envs: VectorEnvironment) -> None:
        self._envs = envs
        self._start_time = time.time()
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)
        self.metadata["render_fps"] = envs.metadata["render_fps"]

    def reset(self) -> np.ndarray:
        observations, infos = self._envs.reset(seed=self._seeds)
        self.reset_infos = [_info_of(infos, index) for index in range(self.num_envs)]
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._envs.step_async(actions)

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        observations, rewards, terminated, truncated, batched = self._envs.step_wait()
        infos = []
        for index in range(self.num_envs):
            info = _info_of(batched, index)
            if "final_info" in info:
                final = info.pop("final_info") | {"terminal_observation": info.pop("final_obs")}
                self.reset_infos[index] = info
                if game := final.get(GAME_KEY, info.get(GAME_KEY)):
                    seconds = round(time.time() - self._start_time, 6)
                    final["episode"] = {"r": game["score"], "l": game["frames"], "t": seconds}
                info = final
            infos.append(info | {"TimeLimit.truncated": bool(truncated[index] and not terminated[index])})
        return observations, rewards.astype(np.float32), terminated | truncated, infos

    def close(self) -> None:
        self._envs.close()

    def get_images(self) -> list[np.ndarray | None]:
        return list(self._envs.render())

    def get_state(self) -> dict[str, Any]:
        return self._envs.get_state()

    def set_state(self, state: dict[str, Any]) -> np.ndarray:
        observations = self._envs.set_state(state)
        self._reset_seeds()
        return observations

    def has_attr(self, attr_name: str) -> bool:
        return all(self.env_method("has_wrapper_attr", attr_name))

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return self.env_method("get_wrapper_attr", attr_name, indices=indices)

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        self.env_method("set_wrapper_attr", attr_name, value, indices=indices)

    def env_method(self, method_name: str, *method_args: Any, indices: Any = None, **method_kwargs: Any) -> list[Any]:
        chosen = [range(self.num_envs)[index] for index in self._get_indices(indices)]
        arguments = dict.fromkeys(chosen, method_args)
        results = dict(zip(arguments, self._envs._call(method_name, arguments, method_kwargs), strict=True))
        return [results[index] for index in chosen]

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        # `evaluate_policy` asks this, to learn whether info["episode"] marks the real end of a game.
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]


def _info_of(batched: dict[str, Any], index: int) -> dict[str, Any]:
    """One environment's part of Gymnasium's batched info."""
    info = {}
    for key, values in batched.items():
        if not key.startswith("_") and batched[f"_{key}"][index]:
            value = _info_of(values, index) if isinstance(values, dict) else values[index]
            info[key] = value.item() if isinstance(value, np.generic) else value
    return info
