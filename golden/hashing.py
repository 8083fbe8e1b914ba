"""Hashes of timesteps that are the same on every machine. Stored files hold them, so they must never change."""

from __future__ import annotations

import copy
import functools
import hashlib
import zlib
from collections.abc import Iterator
from typing import Any

import dm_env
import numpy as np

from .. import processors, recipes
from ..processors import structures
from ..processors._engine.kernels import definitions_only
from . import synthetic
from .configuration import without_episodes


@definitions_only()
def fingerprint(processor: processors.Processor | recipes.Recipe) -> str:
    """A SHA-256 of everything that a copy of the processor makes of the synthetic frames, the same on every machine.

    A recipe stands for its processor. The frames then have the form that its wrappers give to Pong's.
    """
    spec: Any = synthetic.ATARI_SPEC
    if isinstance(processor, recipes.Recipe):
        if (bare := without_episodes(processor)).wrappers:
            with bare.environment("pong") as frames:
                spec = frames.observation_spec()
        processor = processor.processor()
    pipeline = copy.deepcopy(processors.Sequential(processor))
    pipeline.reset()
    processors.reseed(pipeline, 0)
    total = hashlib.sha256()
    for timestep in synthetic.timesteps(spec):
        output = pipeline(timestep)
        if output is None:
            total.update(b"-\n")
        else:
            observation = hashlib.sha256(b"".join(_chunks(output.observation))).hexdigest()
            total.update(f"{' '.join(scalars(output))} {observation}\n".encode())
    return total.hexdigest()


def checksum(timestep: dm_env.TimeStep | None, so_far: int | None = None) -> int:
    """Adds `timestep` to a CRC-32: short enough to keep one for every stage at every timestep."""
    if timestep is None:
        return zlib.crc32(b"-\n", so_far or 0)
    so_far = zlib.crc32(f"{' '.join(scalars(timestep))}\n".encode(), so_far or 0)
    for chunk in _chunks(timestep.observation):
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


def _chunks(observation: Any) -> Iterator[bytes]:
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
