"""A stage of one's own inside a recipe: it blacks out whatever has not moved.

python examples/custom_stage.py
"""

import dm_env
import numpy as np

import framestep
from framestep import recipes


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


def main() -> None:
    plain = recipes.get("dqn_zoo")
    motion = plain.insert_before("FrameStack", KeepMotion())
    print(motion.processor())
    for name, recipe in ("atari", plain), ("motion", motion):
        with framestep.make("pong", recipe=recipe, seed=1) as environment:
            timestep = environment.reset()
            for _ in range(30):
                timestep = environment.step(0)
        newest = timestep.observation[..., -1]
        print(f"{name}: {np.count_nonzero(newest)} of {newest.size} pixels are lit")


if __name__ == "__main__":
    main()
