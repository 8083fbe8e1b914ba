"""Hashes of timesteps that are the same on every machine. Stored files hold them, so they must never change."""

from __future__ import annotations

import copy
import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

import dm_env
import numpy as np

from .. import processors
from . import synthetic


def fingerprint(processor: processors.Processor) -> str:
    """One SHA-256 of all that `processor` makes of the synthetic input. A copy runs, so its episode is kept."""
    pipeline = copy.deepcopy(processors.Sequential(processor))
    pipeline.reset()
    total = hashlib.sha256()
    for timestep in synthetic.timesteps():
        output = pipeline(timestep)
        total.update(("-\n" if output is None else f"{' '.join(parts(output))}\n").encode())
    return total.hexdigest()


def parts(timestep: dm_env.TimeStep) -> tuple[str, str, str, str]:
    """The step type, the reward and the discount spelt out, and the observation's SHA-256."""
    step_type, reward, discount, observation = timestep
    return dm_env.StepType(step_type).name, _number(reward), _number(discount), _observation_hash(observation)


def _number(value: Any) -> str:
    if value is None:
        return "-"
    # Only the value counts: 1 equals 1.0, and adding 0.0 turns -0.0 into 0.0.
    return ",".join(repr(float(item) + 0.0) for item in np.ravel(value))


def _observation_hash(observation: Any) -> str:
    total = hashlib.sha256()
    for path, array in leaves(observation):
        total.update(f"{path} {array.dtype.name} {array.shape}\n".encode())
        total.update(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data)
    return total.hexdigest()


def leaves(observation: Any, path: str = "") -> Iterator[tuple[str, np.ndarray]]:
    """The arrays in nested tuples, lists and dictionaries, each with the way to it."""
    if isinstance(observation, Mapping):
        for key in sorted(observation, key=str):
            yield from leaves(observation[key], f"{path}[{key}]")
    elif isinstance(observation, tuple | list):
        for index, item in enumerate(observation):
            yield from leaves(item, f"{path}[{index}]")
    else:
        array = np.asarray("None" if observation is None else observation)
        if array.dtype.hasobject:  # Its bytes would be addresses, which differ from run to run.
            raise TypeError(
                f"cannot hash an observation that holds a {type(observation).__name__}: "
                "give arrays and numbers, alone or in tuples, lists and dictionaries"
            )
        yield path, array
