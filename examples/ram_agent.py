"""An agent that sees the console's 128 bytes of RAM and no picture. It follows the ball in Pong.

python examples/ram_agent.py
"""

import numpy as np

import framestep
from framestep import recipes
from framestep.processors import ActionRepeat, MaxPool, Select, SelectPicture

RAM_ALONE = recipes.Recipe(
    "ram_alone",
    max_episode_frames=3_000,
    wrappers=(recipes.Noops(1, 30), recipes.Observe("ram")),
    # The repeat keeps only its last frame, so the pooling has nothing to mix.
    stages=(SelectPicture(), Select("ram"), ActionRepeat(2, 1), MaxPool()),
)

PADDLE_ROW, BALL_ROW = 51, 54  # Where Pong keeps them.
REST, UP, DOWN = 0, 2, 3


def follow_the_ball(ram: np.ndarray) -> int:
    gap = int(ram[BALL_ROW]) - int(ram[PADDLE_ROW]) - 5  # From the middle of the paddle.
    return REST if abs(gap) <= 4 or not ram[BALL_ROW] else DOWN if gap > 0 else UP


def main() -> None:
    with framestep.make_gymnasium("pong", recipe=RAM_ALONE) as env:
        print("observations:", env.observation_space)
        ram, info = env.reset(seed=1)
        while "game" not in info:
            ram, *_, info = env.step(follow_the_ball(ram))
    print(f"score {info['game']['score']:.0f} in {info['game']['frames']} frames")


if __name__ == "__main__":
    main()
