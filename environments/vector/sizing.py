"""How many workers a vector environment gets, and whether it fits in memory."""

from __future__ import annotations

import warnings

from ..._internal import checks, machine, processes
from . import structure
from .sample import Sample
from .shared_arrays import Layout

MAX_ENVS = 65_536  # An id travels in 16 bits.
_PAGES_TO_LEND = 3  # A training loop holds the last two observations while it asks for the next.
# Rounded up from what benchmarks/scaling.py measures. Spaces, stacks and pages hold arrays of an observation's size.
_BYTES_PER_WORKER, _BYTES_PER_GAME, _OBSERVATION_COPIES = 60e6, 3e6, 15


def num_workers(asked: int | None, num_envs: int) -> int:
    if asked is None and not processes.SUPPORTED:
        message = "worker processes need Linux or macOS, so all games run in this one. num_workers=0 silences this"
        warnings.warn(message, RuntimeWarning, stacklevel=4)
        return 0
    return min(machine.usable_cores() if asked is None else checks.integer("num_workers", asked, 0), num_envs)


def workers_for_lone_games(asked: int | None, num_envs: int, cause: Exception) -> int:
    """The number of workers for games of which a process can hold only one, as stable-retro's."""
    if processes.SUPPORTED and (asked is None or asked >= num_envs):
        return num_envs
    raise ValueError(
        f"a second environment could not be built in the same process ({cause}), so each needs a worker of its own: "
        f"pass num_workers={num_envs}, or leave it out"
    ) from cause


def layout(sample: Sample, num_workers: int, is_async: bool, ram: bool) -> Layout:
    """The shared arrays for members like `sample`. Raises if the vector would not fit in memory."""
    forms = structure.forms(sample.action_space), structure.forms(sample.observation_space)
    num_pages = 1 + _PAGES_TO_LEND if num_workers and not is_async else 1
    planned = Layout(len(sample.labels), *forms, ram, num_pages)
    _check_memory(planned, num_workers)
    return planned


def _check_memory(layout: Layout, num_workers: int) -> None:
    observations = _OBSERVATION_COPIES * layout.bytes_of(layout.observations)
    needed = num_workers * _BYTES_PER_WORKER + layout.num_envs * _BYTES_PER_GAME + observations
    if needed > (available := machine.available_memory()):
        raise MemoryError(
            f"{layout.num_envs} environments in {num_workers} workers need about {needed / 1e9:.1f} GB of memory, "
            f"and {available / 1e9:.1f} GB is available: use fewer environments or workers"
        )
