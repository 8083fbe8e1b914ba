"""The arrays through which a vector environment and its workers exchange actions and steps."""

from __future__ import annotations

import dataclasses
import math
import mmap
import os
import struct
import tempfile
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

Form = tuple[tuple[int, ...], np.dtype]

# This page of observations always exists. It is never lent, so whoever reads it takes a copy.
COPIED_PAGE = 0
# The columns of an environment's latest outcome, as codes of `struct`. `game_steps` counts over all lives of a game.
_FLAGS = {"needs_reset": "?", "terminated": "?", "truncated": "?", "game_over": "?", "has_columns": "?"}
_NUMBERS = {"reward": "d", "game_steps": "q"}
# The info of nearly every step has columns too, which count if `has_columns` is set. Other info is pickled.
_INFO = {"lives": "q", "discount": "d", "raw_reward": "d"}
_OUTCOME = _FLAGS | _NUMBERS | _INFO
_RAM_SHAPE = (128,)
# A game's step evicts all other code from the caches, and `struct` has far less to reload than NumPy.
_PACKER = struct.Struct("".join(_OUTCOME.values()))


@dataclasses.dataclass(frozen=True)
class Layout:
    """What the shared arrays hold for each of `num_envs` environments."""

    num_envs: int
    actions: list[Form]
    observations: list[Form]
    ram: bool
    num_pages: int

    @property
    def outcome(self) -> Form:
        fields: list[Any] = [*_OUTCOME.items(), ("ram", np.uint8, _RAM_SHAPE)]
        return (), np.dtype(fields if self.ram else fields[:-1], align=True)

    @property
    def size(self) -> int:
        return self.bytes_of([self.outcome, *self.actions]) + self.num_pages * self.bytes_of(self.observations)

    def bytes_of(self, forms: Sequence[Form]) -> int:
        return sum((self.num_envs * math.prod(shape) * dtype.itemsize + 63) // 64 * 64 for shape, dtype in forms)


def info_columns(outcomes: np.ndarray) -> tuple[str, ...]:
    """The keys of info that have a column in `outcomes`. They are its last ones."""
    return (outcomes.dtype.names or ())[len(_FLAGS) + len(_NUMBERS) :]


class SharedArrays:
    """One row for each environment, in memory that `descriptor` shares, or in private memory.

    Observations have several pages. The caller of `step` is lent the very page that the workers wrote, so that
    nothing is copied, and the page is written again only when no array refers to it any more.

    Attributes:
        actions: One array for each leaf of the action space.
        outcomes: A structured array of all that a step gives besides its observation.
        pages: For each page, one array for each leaf of the observation space.
    """

    def __init__(self, layout: Layout, descriptor: int | None = None) -> None:
        self.layout = layout
        # Unpickled types are copies, and only NumPy's own can be compared by identity.
        self._forms = [(shape, np.dtype(dtype.str)) for shape, dtype in layout.observations]
        memory = memoryview(bytearray(layout.size) if descriptor is None else mmap.mmap(descriptor, layout.size))
        start, page = layout.bytes_of([layout.outcome, *layout.actions]), layout.bytes_of(layout.observations)
        self.outcomes, *self.actions = self._arrays(memory, [layout.outcome, *layout.actions])
        self._columns = frozenset(info_columns(self.outcomes))
        self._memory, self._stride, self._numbers = memory, self.outcomes.itemsize, self.actions[0].data
        views = [memory[start + number * page :][:page] for number in range(layout.num_pages)]
        self.pages = [self._arrays(view, layout.observations) for view in views]
        self._spare = {number: view for number, view in enumerate(views) if number != COPIED_PAGE}
        self._loans: weakref.WeakValueDictionary[int, np.ndarray] = weakref.WeakValueDictionary()
        _INSTANCES.add(self)

    def _arrays(self, memory: Any, forms: Sequence[Form]) -> list[np.ndarray]:
        arrays, offset = [], 0
        for shape, dtype in forms:
            arrays.append(np.ndarray((self.layout.num_envs, *shape), dtype, memory, offset))
            offset += self.layout.bytes_of([(shape, dtype)])
        return arrays

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedArrays, (self.layout,), bytes(self._memory)

    def __setstate__(self, contents: bytes) -> None:
        self._memory[:] = contents

    def put_numbers(self, indices: Sequence[int], actions: Sequence[int]) -> None:
        """Puts actions that are plain numbers."""
        numbers = self._numbers
        for index, action in zip(indices, actions, strict=True):
            numbers[index] = action

    def number(self, index: int) -> int:
        return self._numbers[index]

    def needs_reset(self, index: int) -> int:
        return self._memory[index * self._stride]

    def put_outcome(self, index: int, values: tuple[Any, ...], info: dict[str, Any]) -> dict[str, Any]:
        """`values` are the columns up to `game_steps`, less `has_columns`. Returns the info that has no place here."""
        *flags, reward, game_steps = values
        place = self._memory, index * self._stride
        if not self._fits_columns(info):
            self.outcomes[index] = 0
            _PACKER.pack_into(*place, *flags, False, reward, game_steps, 0, 0, 0)
            return info
        _PACKER.pack_into(*place, *flags, True, reward, game_steps, info["lives"], info["discount"], info["raw_reward"])
        if self.layout.ram:
            self.outcomes["ram"][index] = info["ram"]
        return {key: info[key] for key in info if key not in self._columns} if len(info) > len(self._columns) else {}

    def _fits_columns(self, info: dict[str, Any]) -> bool:
        """A wrapper may drop a key or change its type, and a column would cast the value back."""
        if type(info.get("lives")) is int and type(info.get("discount")) is type(info.get("raw_reward")) is float:
            ram = info.get("ram")
            return not self.layout.ram or (type(ram) is np.ndarray and (ram.shape, ram.dtype) == (_RAM_SHAPE, np.uint8))
        return False

    def put_observation(self, page: int, index: int, arrays: Sequence[Any]) -> None:
        for leaf, array in enumerate(arrays):
            shape, dtype = self._forms[leaf]
            if type(array) is not np.ndarray or array.shape != shape or array.dtype is not dtype:
                array = np.asarray(array)
                casting: Any = "safe" if dtype.kind == "U" else "same_kind"
                if array.shape != shape or not np.can_cast(array.dtype, dtype, casting):
                    raise ValueError(  # NumPy would truncate or broadcast it.
                        f"the observation is {array.dtype} {array.shape}, but {dtype} {shape} in the observation "
                        "space: keep one type and shape"
                    )
            self.pages[page][leaf][index] = array

    def free_page(self) -> int:
        """A page that can be lent, or else the copied one."""
        for page in self._spare:
            if page not in self._loans:
                return page
        return COPIED_PAGE

    def take_page(self, page: int) -> list[np.ndarray]:
        """The page's observations, as arrays that never change again."""
        if page not in self._spare:
            return [rows.copy() for rows in self.pages[page]]
        # Every view of the arrays, at any depth, keeps `loan` alive.
        loan = self._loans[page] = np.frombuffer(self._spare[page], np.uint8)
        return self._arrays(loan, self.layout.observations)

    def take_rows(self, rows: Any) -> list[np.ndarray]:
        """Copies of some environments' observations, from the copied page."""
        return [leaf.take(rows, 0) for leaf in self.pages[COPIED_PAGE]]

    @staticmethod
    def _retire_lent_pages() -> None:
        """A forked child shares the lent arrays, and this process cannot tell when the child is done with them."""
        for shared in _INSTANCES:
            shared._spare = {page: view for page, view in shared._spare.items() if page not in shared._loans}


_INSTANCES: weakref.WeakSet[SharedArrays] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=SharedArrays._retire_lent_pages)


def shared_memory(layout: Layout) -> int:
    """A descriptor of memory for `layout`. It has no name, so it is freed when its last holder closes it."""
    if hasattr(os, "memfd_create"):  # Unlike /dev/shm, which containers keep small.
        descriptor = os.memfd_create("framestep")
    else:
        with tempfile.TemporaryFile() as file:
            descriptor = os.dup(file.fileno())
    try:
        os.ftruncate(descriptor, layout.size)
        if hasattr(os, "posix_fallocate"):  # Otherwise a shortage would show later, as a bus error.
            os.posix_fallocate(descriptor, 0, layout.size)
    except OSError as error:
        os.close(descriptor)
        raise MemoryError(
            f"{layout.num_envs} environments need {layout.size / 1e6:,.1f} MB of shared memory, which is not "
            f"available ({error.strerror}): use fewer environments, or num_workers=0"
        ) from error
    return descriptor
