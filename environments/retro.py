"""Gymnasium wrappers for stable-retro: Street Fighter II rewarded by health, and a stand-in for garage's `Resize`."""

from __future__ import annotations

import time
from typing import Any

import dm_env
import gymnasium
import numpy as np

from .. import processors
from .._internal import checks, imports
from ..processors.inputs import MAX_SIDE

_FRAMES_PER_STEP = 6
_FULL_HEALTH = 176
_SECONDS_PER_DRAWN_FRAME = 0.01
# The second pair is stable-retro's own for the same addresses.
_HEALTH_NAMES = ("agent_hp", "enemy_hp"), ("health", "enemy_health")


class StreetFighterCustomWrapper(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """Holds the buttons for 6 frames, halves the picture, shows motion in its channels and rewards by health.

    Red is from 6 frames ago, green from 3 and blue from the newest. The game's own reward and termination are
    ignored, and a truncation is passed on at once.

    Args:
        env: Street Fighter II from stable-retro, or any game whose `info` has the two fighters' health.
        reset_round: Whether a knock-out terminates the episode.
        rendering: Whether to call `render()` on every frame, and wait 0.01 s.
    """

    def __init__(self, env: gymnasium.Env, reset_round: bool = False, rendering: bool = False) -> None:
        if not isinstance(env, gymnasium.Env):
            raise TypeError(f"expected a Gymnasium environment, such as stable_retro.make gives, got {env!r:.100}")
        space = env.observation_space
        if not isinstance(space, gymnasium.spaces.Box) or space.shape[2:] != (3,):
            raise ValueError(
                f"expected RGB pictures, got {space}: make the game with obs_type=stable_retro.Observations.IMAGE"
            )
        gymnasium.utils.RecordConstructorArgs.__init__(self, reset_round=reset_round, rendering=rendering)
        gymnasium.Wrapper.__init__(self, env)
        self._rendering = checks.boolean("rendering", rendering)
        reset_round = checks.boolean("reset_round", reset_round)
        thin = processors.Thin(2)
        self.processor = processors.Sequential(
            processors.HealthReward(_FULL_HEALTH, num_frames=_FRAMES_PER_STEP, knockout_ends_episode=reset_round),
            processors.SelectPicture(),
            thin,
            processors.ChannelHistory((6, 3, 0)),
            processors.ActionRepeat(_FRAMES_PER_STEP, num_kept_frames=1),
            processors.MaxPool(),
        )
        low, high = (thin(dm_env.restart(bound)).observation for bound in (space.low, space.high))
        self.observation_space = gymnasium.spaces.Box(low, high, dtype=low.dtype.type)
        self._running = False

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        picture, info = self.env.reset(seed=seed, options=options)
        first = self.processor(dm_env.restart((np.asarray(picture), (_FULL_HEALTH, _FULL_HEALTH))))
        assert first is not None
        self._running = True
        return first.observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self._running:
            raise gymnasium.error.ResetNeeded("call reset() before step()")
        timestep = None
        while timestep is None:
            picture, _, _, truncated, info = self.env.step(action)
            if self._rendering:
                self.env.render()
                time.sleep(_SECONDS_PER_DRAWN_FRAME)
            frame = dm_env.truncation if truncated else dm_env.transition
            timestep = self.processor(frame(0.0, (np.asarray(picture), _health(info))))
        return timestep.observation, float(timestep.reward), timestep.discount == 0, bool(truncated), info


def _health(info: dict[str, Any]) -> tuple[Any, Any]:
    for own, enemy in _HEALTH_NAMES:
        if own in info and enemy in info:
            return info[own], info[enemy]
    raise ValueError(
        f"the game's info has no health, only {list(info)}: it needs agent_hp and enemy_hp, or health and "
        "enemy_health, as StreetFighterIISpecialChampionEdition-Genesis-v0 has"
    )


class ResizeWrapper(gymnasium.ObservationWrapper, gymnasium.utils.RecordConstructorArgs):
    """Resizes 2-D observations with scikit-image, to shape (width, height) as garage does.

    The dtype and bounds stay. Bounds that vary by pixel become the widest of them.

    Args:
        env: A Gymnasium environment whose observations are a `Box` of two axes.
        width: The length of the result's first axis, which is its number of rows.
        height: The length of its second axis.
    """

    def __init__(self, env: gymnasium.Env, width: int, height: int) -> None:
        if not isinstance(env, gymnasium.Env):
            raise TypeError(f"expected a Gymnasium environment, got {env!r:.100}")
        space = env.observation_space
        if not isinstance(space, gymnasium.spaces.Box) or len(space.shape) != 2:
            raise ValueError(
                f"ResizeWrapper needs a Box of 2 axes, got {space}. "
                "gymnasium.wrappers.GrayscaleObservation makes one of RGB pictures"
            )
        shape = checks.integer("width", width, 1, MAX_SIDE), checks.integer("height", height, 1, MAX_SIDE)
        imports.require("skimage.transform", "skimage")
        gymnasium.utils.RecordConstructorArgs.__init__(self, width=width, height=height)
        gymnasium.ObservationWrapper.__init__(self, env)
        self._shape, self._dtype = shape, np.dtype(space.dtype)
        low, high = np.full(shape, space.low.min()), np.full(shape, space.high.max())
        self.observation_space = gymnasium.spaces.Box(low, high, shape, self._dtype.type)

    def observation(self, observation: np.ndarray) -> np.ndarray:
        from skimage import transform, util

        picture = np.asarray(observation, self._dtype)
        if self._dtype == np.uint8:
            return util.img_as_ubyte(transform.resize(picture, self._shape))
        if self._dtype.kind in "iu":  # scikit-image's default would rescale these to the range 0 to 1.
            return np.rint(transform.resize(picture, self._shape, preserve_range=True)).astype(self._dtype)
        return transform.resize(picture, self._shape).astype(self._dtype, copy=False)
