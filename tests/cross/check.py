"""Compares driver.cpp, run by the command on the command line, with the NumPy definitions. See `make test-arm`."""

import itertools
import subprocess
import sys

import dm_env
import numpy as np

from framestep import processors
from framestep.processors._engine.passes import KERNELS

# In the order of the native enumerations.
GRAYS = ["none", "float64", "float32", "fixed_point", "emulator", "bt709"]
RESIZES = ["none", "bilinear", "area", "blocks", "linear"]


def cases(random):
    colors = np.arange(1 << 24, dtype="<u4").reshape(4096, 4096, 1).view(np.uint8)[..., :3]
    for gray in GRAYS[1:]:
        yield np.stack([colors, np.zeros_like(colors)]), [processors.Grayscale(gray)]
    sizes = [((210, 160), (84, 84)), ((250, 160), (110, 84)), ((210, 160), (105, 80)), ((210, 160), (70, 32))]
    sizes += [(tuple(random.randint(1, 200, 2)), tuple(random.randint(1, 200, 2))) for _ in range(30)]
    for (source, target), gray, resize in itertools.product(sizes, GRAYS, ["bilinear", "area", "linear", "nearest"]):
        if gray != "float32" or resize == "area":
            stages = [processors.Grayscale(gray)] if gray != "none" else []
            stages.append(processors.Resize(np.minimum(source, target) if resize == "area" else target, resize))
            yield random.randint(256, size=(2, *source, 3), dtype=np.uint8), stages


def define(frames, stages):
    picture, options = frames.max(axis=0), {"gray": "none", "resize": "none"}
    for stage in stages:
        options |= KERNELS[type(stage).__name__][1](stage, picture)
        picture = stage(dm_env.restart(picture)).observation
    return np.frombuffer(picture.tobytes(), np.uint8), options


def is_equal(command, rgb, stages, random):
    table = random.randint(256, size=(256, 3), dtype=np.uint8)
    indices = random.randint(256, size=rgb.shape[:3], dtype=np.uint8)
    (from_indices, options), (from_rgb, _) = define(table[indices], stages), define(rgb, stages)
    parts = [np.int32([*rgb.shape[1:3], GRAYS.index(options["gray"]), RESIZES.index(options["resize"])])]
    for first, count, weights in (options[axis] for axis in ("across", "down") if axis in options):
        parts += [np.int32([len(first), len(weights), *first, *count]), np.float32(weights)]
    given = b"".join(part.tobytes() for part in [*parts, table, indices, rgb])
    expected = [from_indices, from_rgb, np.stack([from_indices, from_rgb] * 2, axis=-1)]
    output = subprocess.run(command, input=given, stdout=subprocess.PIPE, check=True).stdout
    return output == b"".join(part.tobytes() for part in expected)


if __name__ == "__main__":
    random = np.random.RandomState(0)
    results = [is_equal(sys.argv[1:], rgb, stages, random) for rgb, stages in cases(random)]
    print(f"{sum(results)} of {len(results)} cases are equal")
    sys.exit(not all(results))
