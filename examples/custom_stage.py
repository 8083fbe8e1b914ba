"""A stage of one's own inside `atari()`: it blacks out whatever has not moved.

python examples/custom_stage.py
"""

import dm_env
import numpy as np

import framestep
from framestep import processors


class KeepMotion:
    """Compares each picture with the one before. It changes neither, since other stages may hold them."""

    def __init__(self) -> None:
        self.reset()

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        picture = timestep.observation
        before = picture if timestep.first() else self._before
        self._before = picture.copy()
        return timestep._replace(observation=picture * (picture != before))

    def reset(self) -> None:
        self._before = None

    # These two are needed only to save a pipeline in mid-episode.
    def get_state(self) -> np.ndarray | None:
        return self._before

    def set_state(self, state: np.ndarray | None) -> None:
        self._before = state


def motion_pipeline() -> processors.Sequential:
    return processors.atari().insert_before("FrameStack", KeepMotion())


def main() -> None:
    print(motion_pipeline())
    for name, pipeline in ("atari", processors.atari), ("motion", motion_pipeline):
        with framestep.make("pong", seed=1, pipeline=pipeline) as environment:
            timestep = environment.reset()
            for _ in range(30):
                timestep = environment.step(0)
        newest = timestep.observation[..., -1]
        print(f"{name}: {np.count_nonzero(newest)} of {newest.size} pixels are lit")


if __name__ == "__main__":
    main()
