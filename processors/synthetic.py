"""Fixed frames and actions, and checksums of timesteps. Stored files rest on both, so they must never change.

The noise is SHAKE-128, which no library's version can alter.
"""

from __future__ import annotations

import functools
import hashlib
import zlib
from collections.abc import Iterator
from typing import Any

import dm_env
import numpy as np
from dm_env import specs

from . import structures

# Each episode's frames after its FIRST, and its last discount. Under a repeat of 4 the first ends on a
# repeat's third frame, the second is truncated on a repeat's first, and the third ends with a repeat.
_EPISODES = ((43, 0.0), (13, 1.0), (8, 0.0))
# Keyed by a frame's number in its episode. The rewards reach every branch of the reward rules, and the last three
# fall in one repeat.
_REWARDS = {2: 0.25, 5: 10.0, 11: -3.0, 14: 50.0, 20: 200.0, 21: 100.0, 27: 400.0, 33: 1.0, 34: 1.0, 36: -0.5}
_DISCOUNTS = {7: 0.5, 8: 0.75}
_LIVES = {0: 3, 10: 2, 23: 3, 32: 2}
_EATABLE_GHOST = (66, 114, 194)
_HUGE = 2**31  # A bound beyond this stands for none.

ATARI_SPEC = specs.Array((210, 160, 3), np.uint8), specs.Array((), np.int32)
NUM_FRAMES = sum(length + 1 for length, _ in _EPISODES)


def timesteps(spec: Any = ATARI_SPEC) -> Iterator[dm_env.TimeStep]:
    """Three short episodes of observations that fit `spec`, in new arrays."""
    for episode, (length, last_discount) in enumerate(_EPISODES):
        lives = 0
        for number in range(length + 1):
            lives = _LIVES.get(number, lives)
            observation = structures.map_with_paths(functools.partial(_entry, episode, number, lives), spec)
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


def action_in(spec: specs.Array, seed: int, timestep: int) -> Any:
    """Like `action`, for continuous actions and sets of buttons too."""
    if isinstance(spec, specs.DiscreteArray):
        return action(seed, timestep, spec.num_values)
    return _noise(spec, f"action {seed} {timestep}")


def _entry(episode: int, number: int, lives: int, path: str, spec: specs.Array) -> Any:
    label = f"framestep {episode} {number}{path.removeprefix('[0]')}"
    if path == "[1]" and not spec.shape:
        return np.int32(lives)
    if spec.shape[2:] == (3,) and spec.dtype == np.uint8 and np.all(getattr(spec, "maximum", 255) == 255):
        return _frame(label, number, *spec.shape[:2]).copy()
    return "" if isinstance(spec, specs.StringArray) else _noise(spec, label)


def _noise(spec: specs.Array, label: str) -> Any:
    """Values within the spec's bounds. Without bounds, they span 255 from 0, or 1 for floats."""
    words = np.frombuffer(hashlib.shake_128(label.encode()).digest(4 * int(np.prod(spec.shape))), "<u4")
    shares, is_float = words.reshape(spec.shape) / 2**32, spec.dtype.kind == "f"
    low = np.asarray(getattr(spec, "minimum", -np.inf), np.float64)
    high = np.asarray(getattr(spec, "maximum", np.inf), np.float64)
    low = np.where(low > -_HUGE, low, np.minimum(high - 1, 0))
    high = np.where(high < _HUGE, high, low + (1 if is_float else 255))
    values = low + shares * (high - low) if is_float else low + np.floor(shares * (high - low + 1))
    return np.asarray(values).astype(np.float64 if is_float else np.int64).astype(spec.dtype)[()]


@functools.lru_cache(NUM_FRAMES)
def _frame(label: str, number: int, height: int, width: int) -> np.ndarray:
    """Noise, with three bands for the cases that noise would rarely hit."""
    noise = hashlib.shake_128(label.encode()).digest(height * width * 3)
    frame = np.frombuffer(noise, np.uint8).reshape(height, width, 3).copy()
    columns = np.arange(width)
    # Every pure gray, where formulas round differently.
    frame[40:56] = ((columns + 97 * (number // 4)) % 256)[:, None]
    # Colours on both sides of the tolerance for Ms. Pac-Man's ghosts. These rows never change.
    frame[80:96] = np.add(_EATABLE_GHOST, (columns // 6 % 27 - 13)[:, None])
    # A white block that moves over black.
    frame[120:136] = np.where((columns - 3 * number) % width < 8, 255, 0)[:, None]
    return frame


def checksum(timestep: dm_env.TimeStep | None, so_far: int | None = None) -> int:
    """Adds `timestep` to a CRC-32: short enough to keep one for every stage at every timestep."""
    if timestep is None:
        return zlib.crc32(b"-\n", so_far or 0)
    so_far = zlib.crc32(f"{' '.join(scalars(timestep))}\n".encode(), so_far or 0)
    for chunk in chunks(timestep.observation):
        so_far = zlib.crc32(chunk, so_far)
    return so_far


def scalars(timestep: dm_env.TimeStep) -> tuple[str, str, str]:
    """The step type, the reward and the discount, spelt out exactly."""
    return dm_env.StepType(timestep.step_type).name, _number(timestep.reward), _number(timestep.discount)


def _number(value: Any) -> str:
    if value is None:
        return "-"
    # Only the value counts: 1 equals 1.0, and adding 0.0 turns -0.0 into 0.0.
    items = (value,) if isinstance(value, float) else np.ravel(value)
    return ",".join(repr(float(item) + 0.0) for item in items)


def chunks(observation: Any) -> Iterator[bytes]:
    for path, array in leaves(observation):
        heading, little_endian = _form(path, array.dtype, array.shape)
        yield heading
        yield array.astype(little_endian, copy=False).tobytes()


@functools.lru_cache
def _form(path: str, dtype: np.dtype, shape: tuple[int, ...]) -> tuple[bytes, np.dtype]:
    return f"{path} {dtype.name} {shape}\n".encode(), dtype.newbyteorder("<")


def leaves(observation: Any) -> Iterator[tuple[str, np.ndarray]]:
    """Each part of an observation as an array, with its path."""
    for path, leaf in structures.leaves(observation):
        array = np.asarray("None" if leaf is None else leaf)
        if array.dtype.hasobject:  # Its bytes would be addresses, which differ from run to run.
            raise TypeError(
                f"cannot read an observation that holds a {type(leaf).__name__}: "
                "give arrays, numbers and text, alone or in tuples, lists and dictionaries"
            )
        yield path, array
