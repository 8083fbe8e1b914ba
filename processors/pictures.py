"""The stages that compute pixels: pool, recolour, gray and resize. Each gives a new array."""

from __future__ import annotations

import dataclasses
import functools

import dm_env
import numpy as np

from .._internal import checks
from . import arithmetic, inputs, picture_metadata

# Each is a function of `arithmetic`.
RESIZE_METHODS = ("bilinear", "area", "linear", "nearest")


@dataclasses.dataclass(frozen=True)
class MaxPool:
    """Takes the maximum of a tuple of frames, against the flicker of Atari sprites (Mnih et al., 2015)."""

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        first, *others = inputs.arrays(self, inputs.observation_of(self, timestep))
        for frame in others:
            inputs.same_form(self, inputs.form(first), frame)
        if first.size == 0:
            raise ValueError(f"MaxPool needs frames with pixels, got shape {first.shape}")
        return timestep._replace(observation=functools.reduce(np.maximum, others, first.copy()))


@dataclasses.dataclass(frozen=True)
class Recolor:
    """Replaces one colour in an RGB picture.

    Args:
        color: The red, green and blue to look for.
        replacement: The colour to put in its place.
        tolerance: A pixel matches if all three channels are less than this far from `color`.
    """

    color: tuple[int, int, int]
    replacement: tuple[int, int, int] = (0, 0, 0)
    tolerance: int = 1

    def __post_init__(self) -> None:
        checks.store(
            self,
            color=checks.integers("color", self.color, 3, 0, 255),
            replacement=checks.integers("replacement", self.replacement, 3, 0, 255),
            tolerance=checks.integer("tolerance", self.tolerance, 1, 256),
        )

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        frame = inputs.picture(self, timestep, np.uint8).copy()
        if frame.shape[2:] != (3,):
            raise ValueError(f"Recolor needs an RGB picture, got shape {frame.shape}: put it before Grayscale")
        distance = np.abs(frame - np.array(self.color, np.int16))
        frame[(distance < self.tolerance).all(axis=-1)] = self.replacement
        return timestep._replace(observation=frame)


@dataclasses.dataclass(frozen=True)
class Grayscale:
    """Turns RGB bytes into a gray picture of shape (height, width). A picture that is gray already keeps its values.

    Args:
        method: "float64" (DQN Zoo's), "fixed_point" (OpenCV's), "bt709" (Gymnasium's), "emulator" (the formula
            behind ALE's table) or "float32" (ptan's). The last gives float32, and the others give bytes.
    """

    method: str = "float64"

    def __post_init__(self) -> None:
        checks.choice("gray method", self.method, arithmetic.GRAY)

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        frame = inputs.picture(self, timestep, np.uint8)
        return timestep._replace(observation=arithmetic.gray(frame, self.method))


@dataclasses.dataclass(frozen=True)
class EmulatorGrayscale:
    """Gives what ALE's `getScreenGrayscale` gives. Put it before ActionRepeat, where frames are the emulator's own.

    In a few games, such as `air_raid`, ALE's gray does not follow from the colours. A frame that comes straight from
    `GymAtari` gets ALE's values there. Any other picture gets those of `Grayscale("emulator")`.
    """

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        grays = []
        for frame in picture_metadata.frames_of(inputs.picture(self, timestep, np.uint8)):
            own = picture_metadata.origin_of(frame).gray
            grays.append(arithmetic.gray(frame, "emulator") if own is None else own.copy())
        return timestep._replace(observation=picture_metadata.pool(grays))


@dataclasses.dataclass(frozen=True)
class Resize:
    """Resizes a gray or RGB picture.

    Args:
        shape: The new (height, width).
        method: "bilinear" is Pillow's, across and then down. "area", "linear" and "nearest" are OpenCV's INTER_AREA,
            INTER_LINEAR and INTER_NEAREST. All take bytes, and "area" and "nearest" float32 too. "area" only shrinks.
    """

    shape: tuple[int, int]
    method: str = "bilinear"

    def __post_init__(self) -> None:
        checks.store(self, shape=checks.integers("resize_shape (height, width)", self.shape, 2, 1, inputs.MAX_SIDE))
        checks.choice("resize method", self.method, RESIZE_METHODS)

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        dtypes = (np.uint8, np.float32) if self.method in ("area", "nearest") else (np.uint8,)
        frame = inputs.picture(self, timestep, *dtypes)
        if self.method == "area" and (self.shape[0] > frame.shape[0] or self.shape[1] > frame.shape[1]):
            raise ValueError(
                f"an area resize only shrinks, but resize_shape {self.shape} is larger than the frame's "
                f"{frame.shape[:2]}: choose a smaller size, or the 'bilinear' or 'linear' method"
            )
        resize = getattr(arithmetic, self.method)
        return timestep._replace(observation=resize(frame, *self.shape))
