"""Wrappers that play an episode's opening frames: random no-ops, and FIRE."""

from __future__ import annotations

import collections
import copy
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import dm_env
import numpy as np

from ..._internal import checks
from ...processors import picture_metadata
from ...processors.repeat import MAX_REPEATS
from ..base import ending_of, layers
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


def on_pictures(function: Callable[..., Any], *frames: Any) -> Any:
    """`function(*frames)`. Of dict frames it gets each picture in turn, and other entries are the last frame's."""
    if not isinstance(frames[-1], Mapping):
        return function(*frames)
    return {
        key: on_pictures(function, *(frame[key] for frame in frames))
        if isinstance(entry, Mapping) or np.ndim(entry) >= 2
        else copy.copy(entry)
        for key, entry in frames[-1].items()
    }


def pooled(frames: Iterable[Any], latest: Any) -> Any:
    """The frame `latest`, with the maximum of `frames` as its picture."""
    return on_pictures(lambda *pictures: picture_metadata.pool(pictures[:-1]), *frames, latest)


def hold(
    environment: dm_env.Environment, action: Any, count: int, num_pooled: int, least_lives: float = -math.inf
) -> dm_env.TimeStep:
    """Plays `action` for `count` frames, or up to a LAST or a frame with fewer than `least_lives`.

    Returns the last timestep, with the last `num_pooled` frames pooled into its picture.
    """
    frames: collections.deque[Any] = collections.deque(maxlen=num_pooled)
    for _ in range(count):
        timestep = environment.step(action)
        frame, lives = timestep.observation
        frames.append(on_pictures(picture_metadata.copy, frame))  # A game may draw its next frame in the same array.
        if timestep.last() or lives < least_lives:
            break
    return timestep._replace(observation=(pooled(frames, frame), lives))


def reopen(environment: Any, latest: Any) -> dm_env.TimeStep:
    """Plays the no-ops and presses of the wrappers in `environment` again, in the game that is running."""
    opening = next((layer for layer in layers(environment) if isinstance(layer, _Opening)), None)
    if opening is None:
        return latest._replace(step_type=dm_env.StepType.MID)
    opening.resumes_after = opening.latest or latest
    return environment.reset()  # So a user's wrapper on the way sees the new episode start.


class _Opening(EpisodeWrapper):
    """The base of wrappers that play some frames before an episode's first timestep."""

    def __init__(self, environment: dm_env.Environment) -> None:
        super().__init__(environment)
        self.resumes_after: dm_env.TimeStep | None = None  # If set, the next reset stays in the running game.

    def reset(self) -> dm_env.TimeStep:
        latest, self.resumes_after, self.running = self.resumes_after, None, False
        return self._open(self.inner.reset() if latest is None else reopen(self.inner, latest))

    def _open(self, start: dm_env.TimeStep) -> dm_env.TimeStep:
        for attempt in range(MAX_START_ATTEMPTS):
            if opened := self._play_opening(self.inner.reset() if attempt else start):
                return self._begin(dm_env.restart(opened.observation))
        raise RuntimeError(
            f"the game ended during its opening presses {MAX_START_ATTEMPTS} times in a row: "
            "raise max_episode_frames, or set fire_reset=False"
        )

    def _play_opening(self, start: dm_env.TimeStep) -> dm_env.TimeStep | None:
        """The opening's last timestep, or None to start over in a new game."""
        raise NotImplementedError


class RandomNoopsEnvironmentWrapper(_Opening):
    """Starts each episode with a random number of no-ops. If it ends among them, the rest are played in the next.

    Args:
        environment: Any dm_env environment.
        max_noop_steps: The most no-ops, inclusive.
        min_noop_steps: The fewest.
        noop_action: The action to play. 0 is the joystick at rest, also in the games whose action 0 is FIRE.
        seed: Seeds the `RandomState` from which the number is drawn.
        use_np_random: Draws from the environment's own generator instead, as Gymnasium's wrappers do.
        already_played: How many no-ops are taken off each draw.
        repeat: Holds each no-op for this many (frames, pooled frames), and not for one frame.
        lost_life_restarts: Whether a life that is lost among the no-ops starts a new game. Like `repeat`, it needs
            the observation (rgb, lives).
    """

    state_attributes = (*EpisodeWrapper.state_attributes, "_random")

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
        repeat: tuple[int, int] | None = None,
        lost_life_restarts: bool = False,
    ) -> None:
        super().__init__(environment)
        self._most = checks.integer("max_noop_steps", max_noop_steps, 0, MAX_NOOPS)
        self._least = checks.integer("min_noop_steps", min_noop_steps, 0, self._most)
        self._already_played = checks.integer("already_played", already_played, 0)
        self._action = noop_action
        self._lost_life_restarts = checks.boolean("lost_life_restarts", lost_life_restarts)
        self._repeat: Any = None
        if repeat is not None or lost_life_restarts:
            require_raw_frames(self)
            self._repeat = checks.integers("repeat", (1, 1) if repeat is None else repeat, 2, 1, MAX_REPEATS)
        self._use_np_random = checks.boolean("use_np_random", use_np_random)
        if use_np_random and self.np_random is None:
            raise ValueError(
                f"use_np_random needs an environment with `np_random`, which {type(environment).__name__} lacks: "
                "derive your wrappers from environments.Wrapper, which forwards it"
            )
        if use_np_random and checks.seed(seed) not in (None, self.given_seed):
            raise ValueError(f"seed={seed} has no effect with use_np_random: give the seed to the environment")
        self._seed(seed)

    def _seed(self, seed: int | None) -> None:
        seed = checks.seed(seed)
        self._random: Any = None if self._use_np_random else np.random.RandomState(seed and seed % 2**32)

    def _play_opening(self, start: dm_env.TimeStep) -> dm_env.TimeStep:
        draw = self.np_random.integers if self._use_np_random else self._random.randint
        action = self.noop_action if np.ndim(self._action) == 0 and self._action == 0 else self._action
        timestep = start
        for _ in range(int(draw(self._least, self._most + 1)) - self._already_played):
            timestep = self._play_noop(action)
        return timestep

    def _play_noop(self, action: Any) -> dm_env.TimeStep:
        least_lives = self.lives if self._lost_life_restarts else -math.inf
        if self._repeat:
            num_frames, num_pooled = self._repeat
            timestep = hold(self.inner, action, num_frames, num_pooled, least_lives)
        else:
            timestep = self.inner.step(action)
        return self.inner.reset() if timestep.last() or self.lives < least_lives else timestep

    def _describe(self) -> str:
        source = "np_random" if self._use_np_random else "RandomState"
        repeats = f" in repeats of {self._repeat}, lost_life_restarts={self._lost_life_restarts}"
        counts = f"{self._least} to {self._most} less {self._already_played}"
        return f"RandomNoops({counts}, from {source}){repeats if self._repeat else ''}"


class PressOnReset(_Opening):
    """Starts each episode by pressing buttons, and drops their rewards. If the game ends among them, they start over.

    Args:
        environment: A game that gives every frame.
        actions: The actions to play, one after the other.
        num_frames: For how many frames each is held.
        num_pooled_frames: How many of the last frames the first picture pools.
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

    def _play_opening(self, start: dm_env.TimeStep) -> dm_env.TimeStep | None:
        for action in self._actions:
            timestep = hold(self.inner, action, self._num_frames, self._num_pooled)
            if timestep.last():
                if ending_of(self.environment, timestep).ends_game:
                    return None
                game = self.tally
                # A life was lost. The reference libraries reset, go on pressing, and keep the press's picture.
                self.inner.reset()
                if self.tally is not game:
                    return None
        return timestep

    def _describe(self) -> str:
        return f"PressOnReset({self._actions}, {self._num_frames}, {self._num_pooled})"
