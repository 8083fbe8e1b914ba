"""A vector environment behind Stable-Baselines3's interface. Importing this module imports torch."""

from __future__ import annotations

import copy
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv

from ..adapters.to_gymnasium import EPISODE_KEY, GAME_KEY
from .environment import VectorEnvironment
from .results import listed
from .shared_arrays import Extras, Outcomes
from .spaces import refuse_text


class SB3VecEnv(VecEnv):
    """What `framestep.make_sb3` returns. `envs` must reset in the same step, as SB3's environments do.

    Like SB3's Monitor beneath the Atari wrappers, `info["episode"]` has a whole game's raw score and frames.
    """

    def __init__(self, envs: VectorEnvironment) -> None:
        self._envs = envs
        envs.results.arrange_infos = listed if envs.num_workers else _listed_copies
        self._start_time = time.time()
        self._stepping = False
        refuse_text(envs.single_observation_space, "Stable-Baselines3")
        space, self._arranged = _for_policies(envs.single_observation_space)
        super().__init__(envs.num_envs, space, envs.single_action_space)
        self.metadata["render_fps"] = envs.metadata["render_fps"]

    def reset(self) -> np.ndarray:
        if self._stepping:  # SB3 specifies that a reset cancels a step.
            self.step_wait()
        everyone = np.arange(self.num_envs)
        # One reset gives all its environments the same options, and SB3 keeps them for each.
        for group in everyone[:, None] if any(self._options) else [everyone]:
            options = {**(self._options[group[0]] or {}), "reset_mask": np.isin(everyone, group)}
            first: Any = self._envs.reset(seed=self._seeds, options=options)
            observations, infos = first
            for index in group.tolist():
                self.reset_infos[index] = infos[index]
        self._reset_seeds()
        self._reset_options()
        return self._arranged(observations)

    def explain(self) -> Any:
        return self._envs.explain()

    def step_async(self, actions: np.ndarray) -> None:
        self._envs.step_async(actions)
        self._stepping = True

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        self._stepping = False
        step: Any = self._envs.step_wait()
        observations, rewards, terminated, truncated, infos = step
        for index, info in enumerate(infos):
            if "final_info" in info:
                infos[index] = self._final_info(info, bool(truncated[index] and not terminated[index]))
                self.reset_infos[index] = info
            else:
                info["TimeLimit.truncated"] = False
        return self._arranged(observations), rewards.astype(np.float32), terminated | truncated, infos

    def _final_info(self, info: dict[str, Any], only_truncated: bool) -> dict[str, Any]:
        """Takes the info of an episode's last step out of that of the reset."""
        final = info.pop("final_info")
        final["terminal_observation"] = self._arranged(info.pop("final_obs"))
        final["TimeLimit.truncated"] = only_truncated
        if game := final.get(GAME_KEY):
            seconds = round(time.time() - self._start_time, 6)
            final[EPISODE_KEY] = {"r": game["score"], "l": game["frames"], "t": seconds}
        return final

    def close(self) -> None:
        self._envs.close()

    def get_images(self) -> list[np.ndarray | None]:
        return list(self._envs.render())

    def get_state(self) -> dict[str, Any]:
        return self._envs.get_state()

    def set_state(self, state: dict[str, Any], *, seed: int | None = None) -> np.ndarray:
        observations = self._envs.set_state(state, seed=seed)
        self._reset_seeds()
        return self._arranged(observations)

    def has_attr(self, attr_name: str) -> bool:
        return all(self.env_method("has_wrapper_attr", attr_name))

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return self.env_method("get_wrapper_attr", attr_name, indices=indices)

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        self.env_method("set_wrapper_attr", attr_name, value, indices=indices)

    def env_method(self, method_name: str, *method_args: Any, indices: Any = None, **method_kwargs: Any) -> list[Any]:
        chosen = [range(self.num_envs)[index] for index in self._get_indices(indices)]
        distinct = list(dict.fromkeys(chosen))
        results = self._envs.call_some(distinct, method_name, *method_args, **method_kwargs)
        result_of = dict(zip(distinct, results, strict=True))
        return [result_of[index] for index in chosen]

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        # `evaluate_policy` asks for Monitor, to learn whether info["episode"] marks the real end of a game.
        wrapped = (True,) * self.num_envs if wrapper_class is Monitor else self._envs.is_wrapped(wrapper_class)
        return [wrapped[index] for index in self._get_indices(indices)]


def _listed_copies(outcomes: Outcomes, extras: Extras) -> list[dict[str, Any]]:
    """In this process, the extras are a wrapper's own objects, which it may change at its next step."""
    return listed(outcomes, extras and copy.deepcopy(extras))


def _for_policies(space: Any) -> tuple[Any, Callable[[Any], Any]]:
    """The space as SB3's policies need it, and the function that changes an observation or a batch to match."""
    if isinstance(space, spaces.Dict):
        parts = {key: _for_policies(part) for key, part in space.items()}
        changed = spaces.Dict([(key, part) for key, (part, _) in parts.items()])
        return changed, lambda values: {key: change(values[key]) for key, (_, change) in parts.items()}
    if not isinstance(space, spaces.Box):
        return space, _unchanged
    if space.shape == ():
        change = _with_an_axis
    elif len(space.shape) == 4 and space.shape[2] == 3:
        change = _stacked_as_channels
    else:
        return space, _unchanged
    return spaces.Box(change(space.low), change(space.high), dtype=space.dtype), change


def _unchanged(values: Any) -> Any:
    return values


def _with_an_axis(values: np.ndarray) -> np.ndarray:
    return np.expand_dims(values, -1)


def _stacked_as_channels(values: np.ndarray) -> np.ndarray:
    """Turns (..., colours, frames) into VecFrameStack's order: all colours of one frame, then those of the next."""
    return values.swapaxes(-1, -2).reshape(*values.shape[:-2], -1)
