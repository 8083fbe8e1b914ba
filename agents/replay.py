"""A replay memory that stores each picture once and rebuilds the stacks."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple, SupportsIndex

import dm_env
import numpy as np
from dm_env import specs

from .. import processors
from .._internal import checks
from .._internal.picture_store import PictureStore
from ..environments.base import action_index

MAX_CAPACITY = 100_000_000
MAX_N_STEPS = 1000
_MAX_ACTIONS = 2**31
# The version of a saved state tells how it holds the pictures.
_PLAIN, _PACKED = 1, 2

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
        compress: Keeps the pictures packed with zstd, which needs the extra `compress`. The samples are the same.
    """

    def __init__(
        self,
        capacity: int,
        observation_spec: specs.Array,
        frame_stack: processors.FrameStack,
        *,
        n_steps: int = 1,
        compress: bool = False,
    ) -> None:
        self._n_steps = checks.integer("n_steps", n_steps, 1, MAX_N_STEPS)
        self._capacity = checks.integer("capacity", capacity, self._n_steps + 1, MAX_CAPACITY)
        self._spec = observation_spec
        self._frame_stack = frame_stack
        self._places = np.arange(frame_stack.num_frames)[:: -1 if frame_stack.newest_first else 1]
        if observation_spec.shape[frame_stack.axis] != frame_stack.num_frames:
            raise ValueError(
                f"observations of shape {observation_spec.shape} cannot come from {frame_stack!r}; "
                "pass the FrameStack of the pipeline that makes them"
            )
        self._frame_shape = observation_spec.shape[1:] if frame_stack.axis == 0 else observation_spec.shape[:-1]

        # The spare slots hold the earlier pictures that the oldest timestep's stack still shows.
        self._num_slots = self._capacity + frame_stack.num_frames
        self._frames: np.ndarray | PictureStore
        try:
            if checks.boolean("compress", compress):
                self._frames = self._new_store()
            else:
                self._frames = np.zeros((self._num_slots, *self._frame_shape), observation_spec.dtype)
        except MemoryError as error:
            raise ValueError(
                f"a replay capacity of {capacity:,} is too large ({error}): lower it, or compress the replay"
            ) from None
        # A slot's reward and discount arrived with its picture, and its action was chosen on seeing it.
        # Its `episode_step` counts the pictures since the stack was empty. It is negated where an episode starts.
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
        """The memory in use once the replay is full. With `compress`, the pictures count as they are now."""
        return self._frames.nbytes + self._slots.nbytes

    def add(self, timestep: dm_env.TimeStep, action: SupportsIndex) -> None:
        """Stores a timestep, with the action chosen on seeing it: any, for a LAST. Add every timestep, in order."""
        observation = self._spec.validate(timestep.observation)
        action = action_index(action, _MAX_ACTIONS)
        if not timestep.first() and self._next_episode_step == 0:
            raise ValueError(f"an episode must start with a FIRST timestep, got {timestep.step_type!r}")
        stack, slot = self._frame_stack, self._num_added % self._num_slots
        candidates = [0 if timestep.first() else self._next_episode_step]
        if timestep.first() and self._num_added and isinstance(stack, processors.FrameStackAcrossLives):
            candidates.append(-1 - abs(int(self._slots["episode_step"][slot - 1])))  # The game may have gone on.

        for episode_step in candidates:
            newest = stack.num_frames - 1
            newest = min(abs(episode_step), newest) if stack.padding == "zeros_after" else newest
            self._frames[slot] = np.moveaxis(observation, stack.axis, 0)[self._places[newest]]
            self._slots[slot] = (episode_step, action, timestep.reward or 0, timestep.discount or 0)
            # A wrong padding or a stage after the stack shows in an episode's first steps.
            if episode_step > stack.num_frames or np.array_equal(self._stacks(np.array([slot]))[0], observation):
                self._num_added += 1
                self._next_episode_step = 0 if timestep.last() else abs(episode_step) + 1
                return
        raise ValueError(
            f"the observation at step {candidates[0]} of this episode is not what {stack!r} gives. "
            "Add every timestep in order, and let no later stage change the observation"
        )

    def sample(self, batch_size: int, rng: np.random.Generator) -> Transitions:
        """Draws transitions with replacement. None starts at the newest `n_steps` timesteps: their future is open."""
        start = self._draw_starts(checks.integer("batch_size", batch_size, 1), rng)
        ahead = self._slots[(start[:, None] + np.arange(1, self._n_steps + 1)) % self._num_slots]
        same_episode = np.logical_and.accumulate(ahead["episode_step"] > 0, axis=1)
        discounts = np.where(same_episode, ahead["discount"], np.float32(1)).cumprod(axis=1)
        rewards = ahead["reward"] * same_episode
        # In one go, since a transition's two stacks lie in the same packed blocks.
        stacks = self._stacks(np.concatenate([start, (start + same_episode.sum(axis=1)) % self._num_slots]))
        return Transitions(
            observation=stacks[: len(start)],
            action=self._slots["action"][start].astype(np.int64),
            reward=rewards[:, 0] + (rewards[:, 1:] * discounts[:, :-1]).sum(axis=1),
            discount=discounts[:, -1],
            next_observation=stacks[len(start) :],
        )

    def get_state(self) -> dict[str, np.ndarray]:
        """Named arrays for `np.savez`. Some are views of the replay's memory, so write them before the next `add`."""
        used = min(self._num_added, self._num_slots)
        if isinstance(self._frames, PictureStore):
            version, blocks = _PACKED, self._frames.get_blocks()
            pictures = {"replay_block_sizes": np.array([len(block) for block in blocks], np.int64)}
            for piece in self._pieces(len(blocks)):
                pictures[f"replay_blocks_{piece.start}"] = np.frombuffer(b"".join(blocks[piece]), np.uint8)
        else:
            version = _PLAIN
            pictures = {f"replay_frames_{piece.start}": self._frames[piece] for piece in self._pieces(used)}
        counters = np.array([version, self._num_slots, self._num_added, self._next_episode_step])
        return {"replay_counters": counters, "replay_slots": self._slots[:used], **pictures}

    def set_state(self, state: Mapping[str, np.ndarray]) -> None:
        """Restores `get_state()` of a replay that was made with the same arguments. Only `compress` may differ."""
        version, *counters = state["replay_counters"].tolist()
        if version not in (_PLAIN, _PACKED):
            raise ValueError(f"the state has format version {version}, not {_PLAIN} or {_PACKED}: upgrade framestep")
        num_slots, num_added, next_episode_step = counters
        if num_slots != self._num_slots:
            raise ValueError(
                f"the state has {num_slots:,} slots and this replay {self._num_slots:,}; "
                "make the replay with the capacity and frame stack of the saved one"
            )
        used = min(num_added, num_slots)
        if version == _PLAIN:
            self._fill(state[f"replay_frames_{piece.start}"] for piece in self._pieces(used))
        elif isinstance(self._frames, PictureStore):
            self._frames = self._saved_store(state, used)
        else:
            store = self._saved_store(state, used)
            self._fill(store[range(piece.start, piece.stop)] for piece in self._pieces(used))
        self._slots[:used] = state["replay_slots"]
        self._num_added, self._next_episode_step = num_added, next_episode_step

    def _new_store(self) -> PictureStore:
        return PictureStore(self._frame_shape, self._spec.dtype)

    def _saved_store(self, state: Mapping[str, np.ndarray], length: int) -> PictureStore:
        sizes, blocks = state["replay_block_sizes"], []
        for piece in self._pieces(len(sizes)):
            parts = np.split(state[f"replay_blocks_{piece.start}"], sizes[piece].cumsum()[:-1])
            blocks += [part.tobytes() for part in parts]
        store = self._new_store()
        store.set_blocks(blocks, length)
        return store

    def _fill(self, pieces: Iterable[np.ndarray]) -> None:
        if isinstance(self._frames, PictureStore):
            self._frames = self._new_store()
        for slot, picture in enumerate(itertools.chain.from_iterable(pieces)):
            self._frames[slot] = picture

    def _pieces(self, count: int) -> list[slice]:
        length = 1 + _PIECE_BYTES // (math.prod(self._frame_shape) * self._spec.dtype.itemsize)
        return [slice(start, min(start + length, count)) for start in range(0, count, length)]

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
        earlier = np.minimum(abs(self._slots["episode_step"][slots]), stack.num_frames - 1)[:, None]
        # How many steps back each place of a stack looks. Outside 0..earlier there is padding.
        newest_place = earlier if stack.padding == "zeros_after" else stack.num_frames - 1
        lag = newest_place - self._places
        real_lag = np.clip(lag, 0, earlier)
        frames = self._frames[(slots[:, None] - real_lag) % self._num_slots]
        if stack.padding != "repeat_first":
            frames[lag != real_lag] = 0
        return frames if stack.axis == 0 else np.moveaxis(frames, 1, -1)
