"""Compares a recipe with its library on every playable game. It takes minutes, so pytest does not run it.

Usage: python tests/every_game.py RECIPE [--steps N] [--seed N] [--games GAME ...]
"""

import argparse
import collections
import sys

import peers

from framestep import environments


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("recipe", choices=peers.BESIDE)
    parser.add_argument("--steps", type=int, default=800)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--games", nargs="+", type=environments.game_name, default=environments.games())
    arguments = parser.parse_args()

    outcomes, seen = collections.Counter(), collections.Counter()
    for game in arguments.games:
        try:
            # The cap makes every game show an ending and a second start.
            cap = arguments.steps * 3
            result = peers.BESIDE[arguments.recipe](game, arguments.steps, arguments.seed, max_episode_frames=cap)
        except peers.Refused as refusal:
            outcome, detail = "refused by the peer", refusal
        else:
            outcome, detail = "different" if result.difference else "equal", result.difference or ""
            seen += result.seen
        outcomes[outcome] += 1
        print(f"{game:22} {outcome}  {detail}".rstrip(), flush=True)
    print(dict(outcomes), "through", dict(seen))
    return int("different" in outcomes)


if __name__ == "__main__":
    sys.exit(main())
