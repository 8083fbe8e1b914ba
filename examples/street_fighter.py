"""Plays one round of Street Fighter II with random buttons. Needs the `retro` extra, and your own ROM.

Usage: python examples/street_fighter.py [--render]
"""

import argparse
import sys

import stable_retro

from framestep.environments import StreetFighterCustomWrapper

GAME = "StreetFighterIISpecialChampionEdition-Genesis-v0"
MAX_STEPS = 3_000  # A round that runs out of time has no knock-out to end it.


def main() -> None:
    parser = argparse.ArgumentParser(description="Plays one round of Street Fighter II with random buttons.")
    parser.add_argument("--render", action="store_true", help="show the fight in a window (needs a display)")
    render = parser.parse_args().render

    try:
        game = stable_retro.make(GAME, render_mode="human" if render else "rgb_array")
    except FileNotFoundError:
        sys.exit(
            f"The ROM of {GAME} is missing. It is commercial, so nothing ships it. "
            "If you own it, run: python -m stable_retro.import FOLDER_WITH_THE_ROM"
        )

    with StreetFighterCustomWrapper(game, reset_round=True, rendering=render) as env:
        env.reset(seed=0)
        env.action_space.seed(0)
        steps, total, knocked_out = 0, 0.0, False
        while steps < MAX_STEPS and not knocked_out:
            _, reward, knocked_out, _, info = env.step(env.action_space.sample())
            steps, total = steps + 1, total + reward
    print(f"{steps} steps, return {total:.3f}, health {info['health']} against {info['enemy_health']}")


if __name__ == "__main__":
    main()
