"""PPO from Stable-Baselines3 on Breakout. Needs the `sb3` extra. Good play takes millions of steps.

python examples/ppo.py --steps=10000000 --output=ppo_breakout.zip
"""

import argparse
import contextlib

from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy

import framestep


def main() -> None:
    parser = argparse.ArgumentParser(description="Trains PPO on Breakout.")
    parser.add_argument("--steps", type=int, default=100_000, help="agent steps, over all environments")
    parser.add_argument("--num_envs", type=int, default=8, help="games that are played at once")
    parser.add_argument("--output", default="ppo_breakout.zip", help="where the model is saved")
    options = parser.parse_args()

    # In place of make_atari_env and VecFrameStack.
    with contextlib.closing(framestep.make_sb3("breakout", options.num_envs, seed=1)) as envs:
        settings = {"n_steps": 128, "n_epochs": 4, "batch_size": 256, "clip_range": 0.1, "ent_coef": 0.01}
        model = PPO("CnnPolicy", envs, learning_rate=2.5e-4, seed=1, verbose=1, **settings)
        model.learn(options.steps).save(options.output)
        # Training saw clipped rewards and one life at a time. These are whole games, with raw scores.
        results = evaluate_policy(model, envs, options.num_envs, deterministic=False, return_episode_rewards=True)
    for score, frames in zip(*results, strict=True):
        print(f"score {score:.0f} in {frames} frames")


if __name__ == "__main__":
    main()
