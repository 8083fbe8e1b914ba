"""ResizeWrapper gives scikit-image's pixels, in garage's shape."""

import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from skimage import img_as_ubyte
from skimage.transform import resize

from framestep.environments import ResizeWrapper


class Still(gymnasium.Env):
    action_space = Discrete(1)

    def __init__(self, space, picture=None):
        self.observation_space, self.picture = space, picture

    def reset(self, *, seed=None, options=None):
        return self.picture, {}

    def step(self, action):
        return self.picture[::-1], 2.0, False, True, {"kept": 1}


@pytest.mark.parametrize("shape", [(16, 12), (70, 45)])
@pytest.mark.parametrize(
    ("dtype", "low", "high", "reference"),
    [
        (np.uint8, 0, 255, lambda picture, shape: img_as_ubyte(resize(picture, shape))),
        (np.float32, -3, 300, resize),
        (np.float64, 0, 1, resize),
        (np.int16, -500, 900, lambda picture, shape: resize(picture.astype(float), shape).round().astype(np.int16)),
    ],
)
def test_pixels_bounds_and_dtype(dtype, low, high, reference, shape):
    space = Box(low, high, (50, 40), dtype, seed=0)
    picture = space.sample()
    env = ResizeWrapper(Still(space, picture), width=shape[0], height=shape[1])
    assert env.observation_space == Box(low, high, shape, dtype)

    np.testing.assert_array_equal(env.reset()[0], reference(picture, shape), strict=True)
    observation, *rest = env.step(0)
    np.testing.assert_array_equal(observation, reference(picture[::-1], shape), strict=True)
    assert observation in env.observation_space
    assert rest == [2.0, False, True, {"kept": 1}]


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int32, np.int64, np.float16, np.float32])
def test_a_flat_picture_keeps_its_value(dtype):
    env = ResizeWrapper(Still(Box(0, 200, (9, 9), dtype), np.full((9, 9), 77, dtype)), 4, 5)
    np.testing.assert_array_equal(env.reset()[0], np.full((4, 5), 77, dtype), strict=True)


def test_bounds_that_vary_become_the_widest():
    space = Box(np.float32([[0, -2], [0, 0]]), np.float32([[1, 1], [np.inf, 1]]))
    assert ResizeWrapper(Still(space), 3, 1).observation_space == Box(-2, np.inf, (3, 1), np.float32)


@pytest.mark.parametrize("space", [Discrete(4), Box(0, 1, (4,)), Box(0, 255, (8, 8, 3), np.uint8)])
def test_only_a_box_of_two_axes_is_taken(space):
    with pytest.raises(ValueError, match="Box of 2 axes"):
        ResizeWrapper(Still(space), 4, 4)


def test_a_bad_size_is_refused():
    with pytest.raises(ValueError, match=r"height .* got 0"):
        ResizeWrapper(Still(Box(0, 1, (8, 8))), 4, 0)


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "skimage.transform", None)
    with pytest.raises(ImportError, match=r"\[skimage\]"):
        ResizeWrapper(Still(Box(0, 1, (8, 8))), 4, 4)
