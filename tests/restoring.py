"""Compares restored games with an unbroken run. On every game it takes minutes, so pytest runs only a part.

Usage: python tests/restoring.py [--seed N] [--part I N] [--games GAME ...]
"""

import argparse
import collections
import json
import sys
import zlib

import numpy as np

import framestep
from framestep import environments
from framestep.environments import snapshots


def observe(env, timestep):
    """Everything that a user can see after a step, and last the emulator's whole snapshot."""
    picture = timestep.observation[0] if isinstance(timestep.observation, tuple) else timestep.observation
    ale = env.ale
    pictures = zlib.crc32(picture), zlib.crc32(ale.getScreen())
    snapshot = snapshots.as_bytes(ale.cloneState())
    # Pitfall II's snapshot rounds the clock of its music, so a restore can change that number's last digit.
    whole = None if b"CartridgeDPC" in snapshot else zlib.crc32(snapshot)
    return timestep[:3], pictures, ale.getRAM().tobytes(), env.lives, env.ending, env.tally.score, whole


def compare(env, other, *, seed, max_steps, num_steps, num_points, num_brief_points=0, brief_steps=6):
    """Plays `env` unbroken, then again while saving, and restores into `other` in shuffled order.

    The points are the first steps of a game, the steps around a lost life and a game's end, and `num_points` random
    ones. Each is followed for `num_steps`, except that `num_brief_points` more, and the neighbours of those events,
    are followed for `brief_steps`. Returns the differences, and a count of the points by kind.
    """
    rng = np.random.default_rng(seed)
    total = max_steps + num_steps
    actions = rng.integers(env.action_spec().num_values, size=total).repeat(rng.integers(1, 4, total))[:total].tolist()
    env.reseed(seed)
    expected, kinds = [], {0: "reset"}
    for index, action in enumerate(actions):
        lives, timestep = env.lives, env.step(action)
        expected.append(observe(env, timestep))
        if index >= max_steps:
            continue
        if timestep.last() and max_steps > index + 2:
            kinds[index] = "game over" if env.ending.terminated else "cap"
            kinds[index + 1], max_steps = "reset", index + 2
        elif timestep.mid() and env.lives < lives and "lost life" not in kinds.values():
            kinds[index] = "lost life"
        if index + 1 >= max_steps + num_steps:
            break
    brief = {index + offset for index in kinds for offset in (-1, 1, 2, 3, 4) if 0 <= index + offset < max_steps}
    brief |= set(rng.integers(max_steps, size=num_brief_points).tolist())
    kinds = dict.fromkeys(brief, "brief") | dict.fromkeys(rng.integers(max_steps, size=num_points).tolist(), "random") | kinds

    differences, saved = [], {}
    env.reseed(seed)
    for index, action in enumerate(actions[:max_steps]):
        if observe(env, env.step(action)) != expected[index]:
            differences.append(f"saving changed step {index}")
            break
        if index in kinds:
            saved[index] = json.dumps(env.get_state())

    for start in rng.permutation(list(saved)).tolist():
        timestep = other.set_state(json.loads(saved[start]))
        for index in range(start, min(start + 1 + (brief_steps if kinds[start] == "brief" else num_steps), len(expected))):
            if observe(other, timestep if index == start else other.step(actions[index])) != expected[index]:
                differences.append(f"restored at step {start} ({kinds[start]}), differs at step {index}")
                break
    return differences, collections.Counter(kinds[index] for index in saved)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--games", nargs="+", type=environments.game_name, default=environments.games())
    parser.add_argument("--part", nargs=2, type=int, default=(0, 1), help="Only games I, I + N, I + 2N and so on.")
    arguments = parser.parse_args()

    points, num_different = collections.Counter(), 0
    for game in arguments.games[arguments.part[0] :: arguments.part[1]]:
        # Under the cap every game shows an ending. The longer run lets many come to their own.
        for sticky_actions, max_steps in (0.25, 150), (0.0, 800):
            settings = {"sticky_actions": sticky_actions, "max_episode_frames": 4 * max_steps - 20, "max_noops": 0}
            env, other = (framestep.make(game, recipe="gymnasium", **settings) for _ in range(2))
            options = {"max_steps": max_steps, "num_steps": 200, "num_points": 2, "num_brief_points": max_steps // 20}
            differences, counts = compare(env, other, seed=arguments.seed, **options)
            points += counts
            num_different += len(differences)
            print(f"{game:22} sticky_actions={sticky_actions:<5} {'; '.join(differences) or 'equal'}", flush=True)
    print(f"{num_different} differences at {points.total()} points: {dict(points)}")
    return int(num_different > 0)


if __name__ == "__main__":
    sys.exit(main())
