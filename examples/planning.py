"""Plays Boxing by rollouts: it saves the game, tries a few random plans, and follows the best one.

python examples/planning.py [MAX_FRAMES]
"""

import sys
import time

import numpy as np

import framestep

NUM_PLANS, PLAN_LENGTH, STEPS_PER_ACTION = 8, 3, 3


def rollout(env, actions) -> float:
    """Plays `actions` until the game ends, and returns the sum of the rewards."""
    total = 0.0
    for action in actions:
        timestep = env.step(action)
        total += timestep.reward
        if timestep.last():
            break
    return total


def random_plan(env, rng):
    return rng.integers(env.action_spec().num_values, size=PLAN_LENGTH).repeat(STEPS_PER_ACTION)


def best_plan(env, rng):
    state = env.get_state()
    plans = [random_plan(env, rng) for _ in range(NUM_PLANS)]
    returns = []
    for plan in plans:
        returns.append(rollout(env, plan))
        env.set_state(state)
    return plans[np.argmax(returns)]


def main(max_frames: int | None = None) -> None:
    for name, choose in ("random", random_plan), ("planner", best_plan):
        env = framestep.make("boxing", recipe="gymnasium", seed=1, max_episode_frames=max_frames)
        rng, start = np.random.default_rng(1), time.perf_counter()
        env.reset()
        while not env.ending:
            rollout(env, choose(env, rng))
        seconds = time.perf_counter() - start
        print(f"{name}: score {env.tally.score:.0f} in {env.tally.frames} frames, {seconds:.1f} s")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
