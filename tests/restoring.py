"""Compares restored games with an unbroken run. On every game it takes minutes, so pytest runs only a part.

Usage: python tests/restoring.py [--seed N] [--part I N] [--games GAME ...]
"""

import argparse
import collections
import functools
import json
import sys
import zlib

import numpy as np

import framestep
from framestep import environments
from framestep.environments.emulator import snapshots


def observe(env, timestep):
    """Everything that a user can see after a step, and last the emulator's whole snapshot."""
    picture = timestep.observation[0] if isinstance(timestep.observation, tuple) else timestep.observation
    ale = env.ale
    pictures = zlib.crc32(picture), zlib.crc32(ale.getScreen())
    snapshot = snapshots.as_bytes(ale.cloneState())
    # Pitfall II's snapshot rounds the clock of its music, so a restore can change that number's last digit.
    whole = None if b"CartridgeDPC" in snapshot else zlib.crc32(snapshot)
    return timestep[:3], pictures, ale.getRAM().tobytes(), env.lives, env.ending, env.tally.score, whole


def play(env, count):
    return [observe(env, env.step(frame // 3 % len(env.buttons))) for frame in range(count)]


def choose_points(timesteps, lives, endings, rng, num_random, num_brief):
    """The steps to save at, with their kinds. The "brief" ones are followed for only a few steps."""
    events = {}
    for index, timestep in enumerate(timesteps):
        if timestep.first():
            events[index] = "reset" if index else "brief"
        elif timestep.last():
            events[index] = "game over" if endings[index].terminated else "cap"
        elif lives[index] < lives[index - 1] and "lost life" not in events.values():
            events[index] = "lost life"
    near = [index + offset for index in events for offset in (-1, 1, 2, 3, 4) if 0 <= index + offset < len(timesteps)]
    brief, random = (rng.integers(len(timesteps), size=size).tolist() for size in (num_brief, num_random))
    return dict.fromkeys(near + brief, "brief") | dict.fromkeys(random, "random") | events


def compare(make, *, seed, num_steps, num_random, num_brief, brief_steps=6):
    """Plays a game and the start of the next unbroken, then again while saving, and restores in shuffled order.

    `make()` gives a seeded environment. Returns the differences, and a count of the points by kind.
    """
    env, saving = make(), make()
    rng = np.random.default_rng(seed)
    actions, timesteps, lives, endings, expected = [], [], [], [], []
    end = None
    while end is None or len(actions) < end + num_steps:
        keep = actions and rng.random() < 0.5
        actions.append(actions[-1] if keep else int(rng.integers(env.action_spec().num_values)))
        timestep = env.step(actions[-1])
        expected.append(observe(env, timestep))
        if end is None:
            timesteps.append(timestep._replace(observation=None))
            lives.append(env.lives)
            endings.append(env.ending)
            end = len(actions) if timestep.first() and len(actions) > 1 else None
    kinds = choose_points(timesteps, lives, endings, rng, num_random, num_brief)

    differences, saved = [], {}
    for index in range(end):
        if observe(saving, saving.step(actions[index])) != expected[index]:
            differences.append(f"saving changed step {index}")
            break
        if index in kinds:
            saved[index] = json.dumps(saving.get_state())

    for start in rng.permutation(list(saved)).tolist():
        timestep = env.set_state(json.loads(saved[start]))
        length = min(brief_steps, num_steps) if kinds[start] == "brief" else num_steps
        for index in range(start, start + 1 + length):
            if observe(env, timestep if index == start else env.step(actions[index])) != expected[index]:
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
        for sticky_actions, cap in (0.25, 400), (0.0, 1800):
            settings = {"sticky_actions": sticky_actions, "max_episode_frames": cap, "max_noops": 0}
            make = functools.partial(framestep.make, game, recipe="gymnasium", seed=arguments.seed, **settings)
            differences, counts = compare(make, seed=arguments.seed, num_steps=200, num_random=1, num_brief=15)
            points += counts
            num_different += len(differences)
            print(f"{game:22} sticky_actions={sticky_actions:<5} {'; '.join(differences) or 'equal'}", flush=True)
    print(f"{num_different} differences at {points.total()} points: {dict(points)}")
    return int(num_different > 0)


if __name__ == "__main__":
    sys.exit(main())
