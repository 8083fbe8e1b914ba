"""Golden files that an earlier release recorded verify layer by layer."""

import pathlib

import numpy as np
import pytest

from framestep import golden, processors

STORED = pathlib.Path(__file__).parents[1] / "data" / "d71c92f" / "golden"


def as_dict(timestep):
    return timestep._replace(observation={"stack": timestep.observation, "mean": timestep.observation.max()})


def own():
    return processors.Sequential(processors.atari(), processors.MapObservation(np.flipud), as_dict)


@pytest.mark.parametrize(("name", "pipeline"), [("rllib", None), ("bbf", None), ("listed", None), ("own", own)])
def test_a_released_file_verifies(name, pipeline):
    assert str(golden.verify(STORED / f"{name}.json", pipeline)).endswith(": ok")
