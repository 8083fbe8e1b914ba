"""The fixed frames and actions. Checkpoints and golden files rest on them, so they must never change.

Their noise is SHAKE-128, which no library's version can alter.
"""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Iterator

import dm_env
import numpy as np

# Each episode's frames after its FIRST, and its last discount. Under a repeat of 4 the first ends on a
# repeat's third frame, the second is truncated on a repeat's first, and the third ends with a repeat.
_EPISODES = ((43, 0.0), (13, 1.0), (8, 0.0))
# Keyed by a frame's number in its episode. The rewards reach every branch of the reward rules, and the last three
# fall in one repeat.
_REWARDS = {2: 0.25, 5: 10.0, 11: -3.0, 14: 50.0, 20: 200.0, 21: 100.0, 27: 400.0, 33: 1.0, 34: 1.0, 36: -0.5}
_DISCOUNTS = {7: 0.5, 8: 0.75}
_LIVES = {0: 3, 10: 2, 23: 3, 32: 2}
_EATABLE_GHOST = (66, 114, 194)

NUM_FRAMES = sum(length + 1 for length, _ in _EPISODES)


def timesteps(height: int = 210, width: int = 160) -> Iterator[dm_env.TimeStep]:
    """Three short episodes of (rgb, lives), in new arrays."""
    for episode, (length, last_discount) in enumerate(_EPISODES):
        lives = 0
        for number in range(length + 1):
            lives = _LIVES.get(number, lives)
            observation = _frame(episode, number, height, width).copy(), np.int32(lives)
            reward = _REWARDS.get(number, 0.0)
            if number == 0:
                yield dm_env.restart(observation)
            elif number < length:
                yield dm_env.transition(reward, observation, _DISCOUNTS.get(number, 1.0))
            else:
                yield dm_env.truncation(reward, observation, last_discount)


def action(seed: int, timestep: int, num_actions: int) -> int:
    """The random action that leads to `timestep` of a real game."""
    return int.from_bytes(hashlib.shake_128(f"action {seed} {timestep}".encode()).digest(4), "little") % num_actions


@functools.lru_cache(NUM_FRAMES)
def _frame(episode: int, number: int, height: int, width: int) -> np.ndarray:
    """Noise, with three bands for the cases that noise would rarely hit."""
    noise = hashlib.shake_128(f"framestep {episode} {number}".encode()).digest(height * width * 3)
    frame = np.frombuffer(noise, np.uint8).reshape(height, width, 3).copy()
    columns = np.arange(width)
    # Every pure gray, where formulas round differently.
    frame[40:56] = ((columns + 97 * (number // 4)) % 256)[:, None]
    # Colours on both sides of the tolerance for Ms. Pac-Man's ghosts. These rows never change.
    frame[80:96] = np.add(_EATABLE_GHOST, (columns // 6 % 27 - 13)[:, None])
    # A white block that moves over black.
    frame[120:136] = np.where((columns - 3 * number) % width < 8, 255, 0)[:, None]
    return frame
