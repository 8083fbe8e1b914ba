"""Wrappers that play an episode's opening frames: random no-ops, and FIRE."""

from __future__ import annotations

import collections
from collections.abc import Iterable
from typing import Any

import dm_env
import numpy as np

from ..._internal import checks
from ...processors import screens
from ...processors.repeat import MAX_REPEATS
from ...processors.stage import LAST, Fields
from ..base import as_timestep, ending_of
from .base import EpisodeWrapper

MAX_NOOPS = 100_000
MAX_START_ATTEMPTS = 10


def require_raw_frames(wrapper: EpisodeWrapper) -> None:
    spec = wrapper.observation_spec()
    if not (isinstance(spec, tuple | list) and len(spec) == 2 and getattr(spec[1], "shape", None) == ()):
        raise ValueError(
            f"{type(wrapper).__name__} needs the observation (rgb, lives), got {spec!r:.100}: "
            "put it around GymAtari, and inside ProcessedEnvironment"
        )


def hold_and_pool(wrapper: EpisodeWrapper, action: Any, count: int, pooled: int) -> tuple[dm_env.TimeStep, Fields]:
    """Holds `action` inside `wrapper` for `count` frames, or up to a LAST.

    Returns a FIRST that shows the maximum of the last `pooled` frames, and the last frame itself.
    """
    pictures: collections.deque[Any] = collections.deque(maxlen=pooled)
    while True:
        last, played = wrapper._hold_inner(action, count, (0, pooled))
        picture, lives = last[3]
        # Copied, since a foreign game may draw on in the same array.
        pictures.extend(screens.sources_of(picture) or screens.single_frames([picture.copy()]))
        count -= played
        if count <= 0 or last[0] == LAST:
            return dm_env.restart((screens.pooled(pictures), lives)), last


class RandomNoopsEnvironmentWrapper(EpisodeWrapper):
    """Starts each episode with `min_noop_steps` to `max_noop_steps` no-ops, both inclusive.

    The count comes from `RandomState(seed)`, or with `use_np_random` from the environment's generator.
    `noop_action=0` is the joystick at rest, also in the games whose action 0 is FIRE. If the episode ends
    among the no-ops, the rest are played in the next one. `already_played` frames are taken off each draw.
    """

    def __init__(
        self,
        environment: dm_env.Environment,
        max_noop_steps: int,
        min_noop_steps: int = 0,
        noop_action: int = 0,
        seed: int | None = None,
        *,
        use_np_random: bool = False,
        already_played: int = 0,
    ) -> None:
        super().__init__(environment)
        self._most = checks.integer("max_noop_steps", max_noop_steps, 0, MAX_NOOPS)
        self._least = checks.integer("min_noop_steps", min_noop_steps, 0, self._most)
        self._already_played = checks.integer("already_played", already_played, 0)
        self._action = noop_action
        self._use_np_random = checks.boolean("use_np_random", use_np_random)
        if use_np_random and self.np_random is None:
            raise ValueError(
                f"use_np_random needs an environment with `np_random`, which {type(environment).__name__} lacks: "
                "derive your wrappers from environments.Wrapper, which forwards it"
            )
        self._seed(checks.seed(seed))

    def _seed(self, seed: int | None) -> None:
        self._random = np.random.RandomState(seed and seed % 2**32)

    def reseed(self, seed: int) -> None:
        super().reseed(seed)
        self._seed(checks.seed(seed))

    def _start(self) -> dm_env.TimeStep:
        latest: Fields = self._inner.reset()
        draw = self.np_random.integers if self._use_np_random else self._random.randint
        remaining = int(draw(self._least, self._most + 1)) - self._already_played
        action = self.noop_action if np.ndim(self._action) == 0 and self._action == 0 else self._action
        while remaining > 0:
            latest, played = self._hold_inner(action, remaining, (remaining, 1))
            remaining -= max(played, 1)
            if latest[0] == LAST:
                latest = self._inner.reset()
        return dm_env.restart(as_timestep(latest).observation)

    def _describe(self) -> str:
        source = "np_random" if self._use_np_random else "RandomState"
        return f"RandomNoops({self._least} to {self._most} less {self._already_played}, from {source})"

    def _own_state(self) -> dict[str, Any]:
        return {"random": None if self._use_np_random else self._random.get_state()}

    def _set_own_state(self, state: dict[str, Any]) -> None:
        if not self._use_np_random:
            self._random.set_state(state["random"])


class PressOnReset(EpisodeWrapper):
    """Starts each episode by holding each of `actions` for `num_frames`, and drops their rewards.

    The first observation is the maximum of the last `num_pooled_frames`. If the game ends among the
    presses, they start over in a new game.
    """

    def __init__(
        self,
        environment: dm_env.Environment,
        actions: Iterable[int],
        num_frames: int = 1,
        num_pooled_frames: int = 1,
    ) -> None:
        super().__init__(environment)
        require_raw_frames(self)
        self._actions = tuple(checks.integer("each action", action, 0) for action in actions)
        if not self._actions:
            raise ValueError("PressOnReset needs at least one action, got none")
        self._num_frames = checks.integer("num_frames", num_frames, 1, MAX_REPEATS)
        self._num_pooled = checks.integer("num_pooled_frames", num_pooled_frames, 1, MAX_REPEATS)

    def _start(self) -> dm_env.TimeStep:
        for _ in range(MAX_START_ATTEMPTS):
            self._inner.reset()
            if first := self._press():
                return first
        raise RuntimeError(
            f"the game ended during its opening presses {MAX_START_ATTEMPTS} times in a row: "
            "raise max_episode_frames, or set fire_reset=False"
        )

    def _press(self) -> dm_env.TimeStep | None:
        for action in self._actions:
            first, last = hold_and_pool(self, action, self._num_frames, self._num_pooled)
            if last[0] == LAST:
                if ending_of(self.environment, last).ends_game:
                    return None
                game = self.tally
                self._inner.reset()  # A lost life: the references go on, and keep the press's picture.
                if self.tally is not game:
                    return None
        return first

    def _describe(self) -> str:
        return f"PressOnReset({self._actions}, {self._num_frames}, {self._num_pooled})"
