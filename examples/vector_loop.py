"""A Gymnasium vector loop: four games of Breakout at once, with random actions.

python examples/vector_loop.py
"""

import contextlib

import numpy as np

import framestep

NUM_ENVS, NUM_STEPS = 4, 300


def main() -> None:
    with contextlib.closing(framestep.make_vector("breakout", NUM_ENVS, recipe="gymnasium")) as envs:
        observations, _ = envs.reset(seed=1)
        envs.action_space.seed(1)
        print(f"observations: {observations.shape} {observations.dtype}")
        for _ in range(NUM_STEPS):
            actions = envs.action_space.sample()  # Your policy goes here.
            observations, _rewards, _terminated, _truncated, infos = envs.step(actions)
            # A finished game resets by itself. Its raw score is in the info, whatever the recipe did to rewards.
            for index in np.flatnonzero(infos.get("_game", [])):
                score, frames = infos["game"]["score"][index], infos["game"]["frames"][index]
                print(f"environment {index}: score {score:.0f} in {frames} frames")


if __name__ == "__main__":
    main()
