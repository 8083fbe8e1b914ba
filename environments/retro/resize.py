"""A stand-in for garage's `Resize` wrapper."""

from __future__ import annotations

import gymnasium
import numpy as np

from ..._internal import checks, imports
from ...processors.inputs import MAX_SIDE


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
