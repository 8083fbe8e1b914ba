"""OpenCV's linear and nearest resizes, against OpenCV itself."""

import cv2
import dm_env
import numpy as np
import pytest

from framestep import processors

FLAGS = {"linear": cv2.INTER_LINEAR, "nearest": cv2.INTER_NEAREST}


def sizes(random):
    yield from [
        ((210, 160), (84, 84)),
        ((210, 160), (105, 80)),
        ((40, 30), (40, 30)),
        ((1, 1), (5, 7)),
        ((9, 9), (1, 1)),
    ]
    for _ in range(100):
        yield tuple(random.randint(2, 221, 2)), tuple(random.randint(2, 241, 2).tolist())


@pytest.mark.parametrize("channels", [(), (1,), (3,)])
@pytest.mark.parametrize("method", FLAGS)
def test_shrinking_and_enlarging_equal_opencv(method, channels):
    random = np.random.RandomState(len(channels))
    for source, target in sizes(random):
        frame = random.randint(0, 256, (*source, *channels), np.uint8)
        expected = cv2.resize(frame, target[::-1], interpolation=FLAGS[method]).reshape(*target, *channels)
        actual = processors.Resize(target, method)(dm_env.restart(frame)).observation
        np.testing.assert_array_equal(actual, expected, strict=True, err_msg=f"{source} to {target}")
        assert actual.flags.c_contiguous


def test_nearest_takes_floats_and_linear_refuses_them():
    frame = np.random.RandomState(0).rand(21, 16).astype(np.float32)
    actual = processors.Resize((8, 30), "nearest")(dm_env.restart(frame)).observation
    np.testing.assert_array_equal(actual, cv2.resize(frame, (30, 8), interpolation=cv2.INTER_NEAREST), strict=True)
    with pytest.raises(ValueError, match="needs a uint8 picture"):
        processors.Resize((8, 30), "linear")(dm_env.restart(frame))
