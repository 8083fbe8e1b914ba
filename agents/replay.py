"""A replay memory that stores each picture once and rebuilds the stacks. It needs NumPy only."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple, SupportsIndex

import dm_env
import numpy as np
from dm_env import specs

from .. import processors
from .._internal import checks, states
from ..environments.actions import action_index

MAX_CAPACITY = 100_000_000
MAX_N_STEPS = 1000
_MAX_ACTIONS = 2**31

# Pictures are saved in pieces, so that loading never holds a second copy of the whole memory.
_PIECE_BYTES = 1 << 25
# At least half of the slots start a transition, so this many draws fail only where none does.
_MAX_DRAWS = 100


class Transitions(NamedTuple):
    """A batch. The learning target is `reward + discount * value(next_observation)`."""

    observation: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    discount: np.ndarray
    next_observation: np.ndarray


class Replay:
    """A memory of the latest processed timesteps, sampled uniformly as n-step transitions.

    Rewards are summed under the timesteps' own discounts: the replay has no discount of its own.
    A transition that meets the end of its episode is cut short there.

    Args:
        capacity: How many timesteps to keep.
        observation_spec: The spec of the stacked observations.
        frame_stack: The stage that stacked them. The replay stores each picture once, and rebuilds the stacks.
        n_steps: How many steps a transition spans.
    """

    def __init__(
        self,
        capacity: int,
        observation_spec: specs.Array,
        frame_stack: processors.FrameStack,
        *,
        n_steps: int = 1,
    ) -> None:
        self._n_steps = checks.integer("n_steps", n_steps, 1, MAX_N_STEPS)
        self._capacity = checks.integer("capacity", capacity, self._n_steps + 1, MAX_CAPACITY)
        self._spec = observation_spec
        self._frame_stack = frame_stack
        if observation_spec.shape[frame_stack.axis] != frame_stack.num_frames:
            raise ValueError(
                f"observations of shape {observation_spec.shape} cannot come from {frame_stack!r}; "
                "pass the FrameStack of the pipeline that makes them"
            )
        frame_shape = observation_spec.shape[1:] if frame_stack.axis == 0 else observation_spec.shape[:-1]

        # The spare slots hold the earlier pictures that the oldest timestep's stack still shows.
        self._num_slots = self._capacity + frame_stack.num_frames
        try:
            self._frames = np.zeros((self._num_slots, *frame_shape), observation_spec.dtype)
        except MemoryError as error:
            raise ValueError(f"a replay capacity of {capacity:,} is too large ({error}); lower it") from None
        # A slot's reward and discount arrived with its picture, and its action was chosen on seeing it.
        self._slots = np.zeros(
            self._num_slots,
            [("episode_step", "<i4"), ("action", "<i4"), ("reward", "<f4"), ("discount", "<f4")],
        )
        self._num_added = 0
        self._next_episode_step = 0  # 0 while no episode is open

    def __len__(self) -> int:
        return min(self._num_added, self._capacity)

    @property
    def nbytes(self) -> int:
        """The memory in use once the replay is full."""
        return self._frames.nbytes + self._slots.nbytes

    def add(self, timestep: dm_env.TimeStep, action: SupportsIndex) -> None:
        """Stores a timestep. Add every timestep, in order.

        Args:
            timestep: What the pipeline gave.
            action: The action that was chosen on seeing it. For a LAST timestep any action will do.
        """
        observation = self._spec.validate(timestep.observation)
        action = action_index(action, _MAX_ACTIONS)
        if not timestep.first() and self._next_episode_step == 0:
            raise ValueError(f"an episode must start with a FIRST timestep, got {timestep.step_type!r}")
        episode_step = 0 if timestep.first() else self._next_episode_step
        stack = self._frame_stack
        newest = min(episode_step, stack.num_frames - 1) if stack.padding == "zeros_after" else -1

        slot = self._num_added % self._num_slots
        self._frames[slot] = np.moveaxis(observation, stack.axis, 0)[newest]
        self._slots[slot] = (episode_step, action, timestep.reward or 0, timestep.discount or 0)
        # A wrong padding or a stage after the stack shows in an episode's first steps.
        if episode_step <= stack.num_frames and not np.array_equal(self._stacks(np.array([slot]))[0], observation):
            raise ValueError(
                f"the observation at step {episode_step} of this episode is not what {stack!r} gives. "
                "Add every timestep in order, and let no later stage change the observation"
            )
        self._num_added += 1
        self._next_episode_step = 0 if timestep.last() else episode_step + 1

    def sample(self, batch_size: int, rng: np.random.Generator) -> Transitions:
        """Draws transitions with replacement. None starts at the newest `n_steps` timesteps, whose future is unknown.

        Args:
            batch_size: How many transitions to draw.
            rng: The source of randomness.

        Returns:
            A named tuple of arrays: `observation`, `action`, `reward`, `discount` and `next_observation`.
        """
        start = self._draw_starts(checks.integer("batch_size", batch_size, 1), rng)
        ahead = self._slots[(start[:, None] + np.arange(1, self._n_steps + 1)) % self._num_slots]
        same_episode = np.logical_and.accumulate(ahead["episode_step"] > 0, axis=1)
        discounts = np.where(same_episode, ahead["discount"], np.float32(1)).cumprod(axis=1)
        rewards = ahead["reward"] * same_episode
        return Transitions(
            observation=self._stacks(start),
            action=self._slots["action"][start].astype(np.int64),
            reward=rewards[:, 0] + (rewards[:, 1:] * discounts[:, :-1]).sum(axis=1),
            discount=discounts[:, -1],
            next_observation=self._stacks((start + same_episode.sum(axis=1)) % self._num_slots),
        )

    def get_state(self) -> dict[str, np.ndarray]:
        """Captures the replay's contents.

        Returns:
            Named arrays for `np.savez`. They are views of the replay's memory, so write them before the next `add`.
        """
        used = min(self._num_added, self._num_slots)
        state = {
            "replay_counters": np.array([states.VERSION, self._num_slots, self._num_added, self._next_episode_step]),
            "replay_slots": self._slots[:used],
        }
        return state | self._pieces(used)

    def set_state(self, state: Mapping[str, np.ndarray]) -> None:
        """Restores the replay's contents.

        Args:
            state: The result of `get_state()`, from a replay that was made with the same arguments.
        """
        version, *counters = state["replay_counters"].tolist()
        if version != states.VERSION:
            raise ValueError(f"the state has format version {version}, not {states.VERSION}: upgrade framestep")
        num_slots, num_added, next_episode_step = counters
        if num_slots != self._num_slots:
            raise ValueError(
                f"the state has {num_slots:,} slots and this replay {self._num_slots:,}; "
                "make the replay with the capacity and frame stack of the saved one"
            )
        used = min(num_added, num_slots)
        for name, piece in self._pieces(used).items():
            piece[:] = state[name]
        self._slots[:used] = state["replay_slots"]
        self._num_added, self._next_episode_step = num_added, next_episode_step

    def _pieces(self, used: int) -> dict[str, np.ndarray]:
        frames, length = self._frames[:used], 1 + _PIECE_BYTES // self._frames[0].nbytes
        return {f"replay_frames_{start}": frames[start : start + length] for start in range(0, used, length)}

    def _draw_starts(self, count: int, rng: np.random.Generator) -> np.ndarray:
        low, high = self._num_added - len(self), self._num_added - self._n_steps
        starts = np.empty(0, np.int64)
        for _ in range(_MAX_DRAWS if low < high else 0):
            drawn = rng.integers(low, high, size=count) % self._num_slots
            # An episode's final timestep leads nowhere.
            has_successor = self._slots["episode_step"][(drawn + 1) % self._num_slots] > 0
            starts = np.concatenate([starts, drawn[has_successor]])
            if len(starts) >= count:
                return starts[:count]
        raise ValueError(f"the {len(self)} stored timesteps hold no complete {self._n_steps}-step transition; add more")

    def _stacks(self, slots: np.ndarray) -> np.ndarray:
        """The observations whose newest pictures lie in `slots`."""
        stack = self._frame_stack
        earlier = np.minimum(self._slots["episode_step"][slots], stack.num_frames - 1)[:, None]
        # How many steps back each place of a stack looks. Outside 0..earlier there is padding.
        newest_place = earlier if stack.padding == "zeros_after" else stack.num_frames - 1
        lag = newest_place - np.arange(stack.num_frames)
        real_lag = np.clip(lag, 0, earlier)
        frames = self._frames[(slots[:, None] - real_lag) % self._num_slots]
        if stack.padding != "repeat_first":
            frames[lag != real_lag] = 0
        return frames if stack.axis == 0 else np.moveaxis(frames, 1, -1)
