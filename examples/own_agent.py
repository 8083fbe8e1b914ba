"""An agent of one's own, configured with absl flags: it follows the ball in Pong.

python examples/own_agent.py --tolerance=0.04 --num_action_repeats=2
framestep evaluate --agent=examples.own_agent:BallFollower
"""

import itertools

import dm_env
from absl import app
from absl import flags as absl_flags

from framestep import agents, flags, processors

NUM_EPISODES = absl_flags.DEFINE_integer("num_episodes", 1, "Whole games to play.", lower_bound=1)
TOLERANCE = absl_flags.DEFINE_float("tolerance", 0.07, "How far off the paddle may be, as a share of the court.")

REST, UP, DOWN = 0, 2, 3


class BallFollower:
    """Holds its own processor, and repeats its action while that gives None."""

    # The flag's default, and not its value: `framestep evaluate` builds agents in workers, which parse no flags.
    def __init__(self, processor: processors.Processor, tolerance: float = TOLERANCE.default) -> None:
        self._processor, self._tolerance, self._action = processor, tolerance, REST

    def step(self, timestep: dm_env.TimeStep) -> int:
        if (processed := self._processor(timestep)) is not None:
            stack = processed.observation
            if stack.ndim != 3 or stack.shape[0] < stack.shape[-1]:
                raise ValueError(f"got pictures of shape {stack.shape}: give --grayscaling and --layout=hwc")
            newest = stack[..., -1]
            height, width = newest.shape
            court = newest[int(0.18 * height) : int(0.91 * height)]
            ball = court[:, int(0.15 * width) : int(0.85 * width)].max(axis=1)
            paddle = court[:, int(0.89 * width)]
            # Both are brighter than the background, whenever they are in sight.
            ball_rows, paddle_rows = ((strip > strip.min()).nonzero()[0] for strip in (ball, paddle))
            gap = (ball_rows.mean() - paddle_rows.mean()) / len(court) if ball_rows.size and paddle_rows.size else 0
            self._action = REST if abs(gap) <= self._tolerance else DOWN if gap > 0 else UP
        return self._action

    def reset(self) -> None:
        processors.reset(self._processor)
        self._action = REST


def main(_arguments: list[str]) -> None:
    agent = BallFollower(flags.preprocessor_builder(), TOLERANCE.value)
    with flags.recipe_from_flags().environment(flags.FLAGS.environment_name, flags.FLAGS.seed) as environment:
        for result in itertools.islice(agents.play(agent, environment), NUM_EPISODES.value):
            print(f"score {result.score:.0f} in {result.frames} frames")


if __name__ == "__main__":
    app.run(main)
