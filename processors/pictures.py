"""The stages that compute pixels: pool, recolour, gray and resize."""

from __future__ import annotations

import dataclasses
import functools
from typing import Any

import numpy as np

from .._internal import checks
from . import arithmetic
from .rendering import MAX_SIDE, PictureStage
from .screens import Screen, pixels_of, sources_of
from .stage import Fields, Stage


@dataclasses.dataclass(frozen=True)
class MaxPool(PictureStage):
    """The maximum of a tuple of frames, against the flicker of Atari sprites (Mnih et al., 2015)."""

    _place = 0
    _pools = True

    def _define(self, observation: Any) -> np.ndarray:
        if not isinstance(observation, tuple) or not observation:
            raise TypeError(f"MaxPool needs a tuple of frames, as ActionRepeat gives, got {observation!r:.60}")
        first, *others = map(self._array, observation)
        for frame in others:
            self._check_unchanged((first.dtype.name, first.shape), (frame.dtype.name, frame.shape))
        if first.size == 0:
            raise ValueError(f"MaxPool needs frames with pixels, got shape {first.shape}")
        return functools.reduce(np.maximum, others, first.copy())

    def _native_options(self, observation: Any) -> dict[str, Any] | None:
        return {} if observation[0].dtype == np.uint8 else None


@dataclasses.dataclass(frozen=True)
class Recolor(PictureStage):
    """Replaces the RGB pixels whose three channels are all less than `tolerance` from `color`."""

    color: tuple[int, int, int]
    replacement: tuple[int, int, int] = (0, 0, 0)
    tolerance: int = 1

    _place = 1

    def __post_init__(self) -> None:
        self._set(
            color=checks.integers("color", self.color, 3, 0, 255),
            replacement=checks.integers("replacement", self.replacement, 3, 0, 255),
            tolerance=checks.integer("tolerance", self.tolerance, 1, 256),
        )

    def _define(self, observation: Any) -> np.ndarray:
        frame = self._picture(observation, np.uint8).copy()
        if frame.shape[2:] != (3,):
            raise ValueError(f"Recolor needs an RGB picture, got shape {frame.shape}: put it before Grayscale")
        distance = np.abs(frame - np.array(self.color, np.int16))
        frame[(distance < self.tolerance).all(axis=-1)] = self.replacement
        return frame

    def _native_options(self, observation: Any) -> dict[str, Any]:
        return {"recolor": (self.color, self.replacement, self.tolerance)}


@dataclasses.dataclass(frozen=True)
class Grayscale(PictureStage):
    """RGB bytes to (height, width). A picture that is gray already keeps its values.

    `method` is "float64" (DQN Zoo's, truncated to bytes), "fixed_point" (OpenCV's), "emulator" (the
    formula behind ALE's table) or "float32" (ptan's, which stays float32).
    """

    method: str = "float64"

    _place = 2

    def __post_init__(self) -> None:
        checks.choice("gray method", self.method, arithmetic.GRAY)

    def _define(self, observation: Any) -> np.ndarray:
        frame = self._picture(observation, np.uint8)
        if frame.shape[2:] == (3,):
            return np.ascontiguousarray(arithmetic.GRAY[self.method](frame))
        return frame.reshape(frame.shape[:2]).astype(np.float32 if self.method == "float32" else np.uint8, "C")

    def _native_options(self, observation: Any) -> dict[str, Any] | None:
        if observation.shape[2:] == (3,):
            return {"gray": self.method}
        return {} if observation.ndim == 2 and self.method != "float32" else None


@dataclasses.dataclass(frozen=True)
class EmulatorGrayscale(Stage):
    """What ALE's `getScreenGrayscale` gives. Put it before ActionRepeat, where frames are the emulator's own.

    ALE looks gray up by palette index, and a few games (`air_raid`) show indices whose gray does not
    follow from their colour. Frames straight from `GymAtari` get the table's value there. Any other
    picture, a copy too, gets `Grayscale("emulator")`, which is equal on all other indices.
    """

    _takes_screens = True

    @functools.cached_property
    def _by_color(self) -> Grayscale:
        return Grayscale("emulator")

    def _apply(self, fields: Fields) -> Fields:
        step_type, reward, discount, frame = fields
        if type(frame) is Screen:
            return step_type, reward, discount, Screen(frame.frames, frame.palette.gray)
        if sources := sources_of(frame):
            grays = [pixels_of(self._apply((*fields[:3], source))[3]) for source in sources]
            return step_type, reward, discount, functools.reduce(np.maximum, grays)
        return self._by_color._apply(fields)


@dataclasses.dataclass(frozen=True)
class Resize(PictureStage):
    """To `shape`, (height, width).

    `method` is "bilinear" (Pillow's, across and then down; bytes) or "area" (OpenCV's INTER_AREA; bytes
    or float32; shrinks only).
    """

    shape: tuple[int, int]
    method: str = "bilinear"

    _place = 3

    def __post_init__(self) -> None:
        self._set(shape=checks.integers("resize_shape (height, width)", self.shape, 2, 1, MAX_SIDE))
        checks.choice("resize method", self.method, ("bilinear", "area"))

    def _define(self, observation: Any) -> np.ndarray:
        if self.method == "bilinear":
            return arithmetic.bilinear(self._picture(observation, np.uint8), *self.shape)
        frame = self._picture(observation, np.uint8, np.float32)
        if self.shape[0] > frame.shape[0] or self.shape[1] > frame.shape[1]:
            raise ValueError(
                f"an area resize only shrinks, but resize_shape {self.shape} is larger than the frame's "
                f"{frame.shape[:2]}: choose a smaller size, or the 'bilinear' method"
            )
        return arithmetic.area(frame, *self.shape)

    def _native_options(self, observation: Any) -> dict[str, Any]:
        height, width = self.shape
        taps = arithmetic.bilinear_taps if self.method == "bilinear" else arithmetic.area_taps
        blocks = self.method == "area" and arithmetic.averages_blocks(observation, height, width)
        return {
            "resize": "blocks" if blocks else self.method,
            "across": taps(observation.shape[1], width),
            "down": taps(observation.shape[0], height),
        }
