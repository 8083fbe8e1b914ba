"""The last actions as planes in the stack, as MuZero (Schrittwieser et al., 2020) has them.

python examples/muzero_planes.py
"""

import dm_env
import numpy as np

import framestep
from framestep import recipes
from framestep.processors import (
    ActionRepeat,
    FrameStack,
    MaxPool,
    MergeChannels,
    OnKey,
    Resize,
    ScaleToFloat,
    SelectPicture,
)


def add_action_plane(timestep: dm_env.TimeStep) -> dm_env.TimeStep:
    """Adds a fourth channel to the picture, filled with the action that led to it."""
    picture, action = timestep.observation["observation"], timestep.observation["action"]
    plane = np.full(picture.shape[:2], action / 18, np.float32)
    return timestep._replace(observation=np.dstack([picture, plane]))


MUZERO = recipes.Recipe(
    "muzero",
    full_action_space=True,
    wrappers=(recipes.Noops(0, 30), recipes.Observe("action")),  # Each frame is now a dict, with its action.
    stages=(
        SelectPicture(),
        OnKey("observation", ActionRepeat(4, 2), MaxPool(), Resize((96, 96), "bilinear"), ScaleToFloat()),
        add_action_plane,
        FrameStack(32, "zeros_before", axis=0),
        MergeChannels(axis=0),
    ),
)


def main() -> None:
    env = framestep.make("ms_pacman", recipe=MUZERO, seed=1)
    env.reset()
    for action in 2, 3, 17:
        planes = env.step(action).observation
    print("planes:", planes.shape)
    print("last actions:", *np.rint(18 * planes[3::4, 0, 0][-4:]).astype(int))


if __name__ == "__main__":
    main()
