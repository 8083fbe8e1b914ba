"""What a vector environment learns from a sample member: its spaces, its workers, and whether it fits in memory."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium

from ..._internal import machine, processes
from ..base import layers
from ..sources import Game, game_label, is_function
from . import spaces
from .shared_arrays import Layout

MAX_ENVS = 65_536  # An id travels in 16 bits.
_PAGES_TO_LEND = 3  # A training loop holds the last two observations while it asks for the next.
# Rounded up from what benchmarks/scaling.py measures. Spaces, stacks and pages hold arrays of an observation's size.
_BYTES_PER_WORKER, _BYTES_PER_GAME, _OBSERVATION_COPIES = 60e6, 3e6, 15


class Sample:
    """The first of `games`, built here and closed again, so that bad settings raise before any worker starts.

    Attributes:
        labels: A name for each game, for messages.
        reads_options: Whether a member may read the options of `reset`.
        refusal_of_a_second: The error with which a second such game refused to open in this process. It is only tried
            if games will be `sharing` a process.
    """

    def __init__(self, build: Callable[[Any], gymnasium.Env], games: Sequence[Game], sharing: bool) -> None:
        self.labels = [game if isinstance(game, str) else game_label(game) for game in games]
        self.refusal_of_a_second: RuntimeError | None = None
        with build(games[0]) as env:
            self.metadata, self.render_mode = env.metadata, env.render_mode
            self.observation_space, self.action_space = env.observation_space, env.action_space
            self.reads_options = _may_read_options(env) or any(map(is_function, games))
            if sharing and is_function(games[0]):
                try:
                    build(games[0]).close()
                except RuntimeError as error:
                    self.refusal_of_a_second = error

    def check_spaces(self, found: Mapping[int, Any]) -> None:
        """Raises unless these members' observation and action spaces are the sample's."""
        for index, (observations, actions) in found.items():
            for own, first, hint in (
                (observations, self.observation_space, "set resize_shape"),
                (actions, self.action_space, "give all games one action space"),
            ):
                if own != first:
                    raise ValueError(f"{self.labels[index]} has {own}, but {self.labels[0]} has {first}: {hint}")


def _may_read_options(env: gymnasium.Env) -> bool:
    """Whether `env` or a wrapper of it has a `reset` of the user's. Ours and Gymnasium's only pass options on."""
    known = "framestep.environments.", "gymnasium.core", "gymnasium.wrappers."
    resets = [type(layer).reset for layer in layers(env) if isinstance(layer, gymnasium.Env)]
    return not all(reset.__module__.startswith(known) for reset in resets)


def num_workers(asked: int | None, num_envs: int) -> int:
    if asked is None and not processes.SUPPORTED:
        message = f"{processes.REQUIREMENT}, so all games run in this process. num_workers=0 silences this"
        warnings.warn(message, RuntimeWarning, stacklevel=4)
    return processes.worker_count(asked, num_envs)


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
    forms = spaces.forms(sample.action_space), spaces.forms(sample.observation_space)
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
