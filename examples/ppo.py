"""PPO from Stable-Baselines3 on Breakout, with its learning curve. Needs the `sb3` and `evaluate` extras.

Good play takes millions of steps. The scores and the curve go beside the model, as .csv and .png.

python examples/ppo.py --steps=10000000 --output=ppo_breakout.zip
"""

import argparse
import contextlib
import pathlib

from stable_baselines3 import PPO

import framestep
from framestep import agents


def main() -> None:
    parser = argparse.ArgumentParser(description="Trains PPO on Breakout.")
    parser.add_argument("--steps", type=int, default=100_000, help="agent steps, over all environments")
    parser.add_argument("--num_envs", type=int, default=8, help="games that are played at once")
    parser.add_argument("--evaluations", type=int, default=5, help="points of the curve")
    parser.add_argument("--output", default="ppo_breakout.zip", help="where the model is saved")
    options = parser.parse_args()
    output = pathlib.Path(options.output).expanduser()
    scores, curve = output.with_suffix(".csv"), output.with_suffix(".png")

    # In place of make_atari_env and VecFrameStack.
    with contextlib.closing(framestep.make_sb3("breakout", options.num_envs, seed=1)) as envs:
        settings = {"n_steps": 128, "n_epochs": 4, "batch_size": 256, "clip_range": 0.1, "ent_coef": 0.01}
        model = PPO("CnnPolicy", envs, learning_rate=2.5e-4, seed=1, verbose=1, **settings)
        policy = agents.Batched(lambda observations, first: model.predict(observations)[0], options.num_envs)
        scores.unlink(missing_ok=True)  # An earlier run's, whose model is replaced too.
        while model.num_timesteps < options.steps:
            model.learn(max(options.steps // options.evaluations, 1), reset_num_timesteps=False).save(output)
            # Training sees clipped rewards and one life at a time. These are whole games, with raw scores.
            result = agents.evaluate(
                policy,
                scores,
                games="breakout",
                recipe="sb3",
                num_episodes=options.num_envs,
                algorithm="PPO",
                step=model.num_timesteps,
            )
            print(f"scores after {model.num_timesteps} steps: {result.scores['breakout']}")
    agents.report(scores).save_curves(curve)
    print(f"learning curve: {curve}")


if __name__ == "__main__":
    main()
