"""The last action and reward beside the picture, as R2D2 (Kapturowski et al., 2019) gives them to its recurrent core.

python examples/r2d2_inputs.py
"""

import contextlib

import numpy as np

import framestep


def beside_the_picture(observations: dict[str, np.ndarray], num_actions: int) -> np.ndarray:
    """What R2D2 joins to each picture's features: the last action, one-hot, and the last reward."""
    return np.column_stack([np.eye(num_actions)[observations["action"]], observations["reward"]])


def main() -> None:
    # R2D2 has all 18 actions and raw rewards.
    settings = {"full_action_space": True, "observe": ("action", "reward")}
    with contextlib.closing(framestep.make_vector("space_invaders", 2, recipe="gymnasium", **settings)) as envs:
        observations, _ = envs.reset(seed=1)
        print("pictures:", observations["observation"].shape)
        while not observations["reward"].any():
            observations, *_ = envs.step(np.array([1, 11]))  # FIRE, and RIGHTFIRE.
        for row in beside_the_picture(observations, envs.single_action_space.n):
            print(*row.astype(int))


if __name__ == "__main__":
    main()
