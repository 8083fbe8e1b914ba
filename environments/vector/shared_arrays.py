"""The arrays through which a vector environment and its workers exchange actions and steps."""

from __future__ import annotations

import dataclasses
import functools
import math
import mmap
import os
import struct
import tempfile
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

Form = tuple[tuple[int, ...], np.dtype]
# Some members' outcomes, as an array for each column.
Outcomes = dict[str, np.ndarray]
# The info that has no column, by environment or by row.
Extras = dict[int, dict[str, Any]]

# This page of observations always exists. It is never lent, so whoever reads it takes a copy.
COPIED_PAGE = 0
# The columns of an environment's latest outcome, as codes of `struct`. `game_steps` counts over all lives of a game.
_FLAGS = {"needs_reset": "?", "terminated": "?", "truncated": "?", "game_over": "?", "has_columns": "?"}
_NUMBERS = {"reward": "d", "game_steps": "q"}
# The info of nearly every step has columns too, which count if `has_columns` is set. Other info is pickled.
_INFO = {"lives": "q", "discount": "d", "raw_reward": "d"}
_OUTCOME = _FLAGS | _NUMBERS | _INFO
_RAM_SHAPE = (128,)
INFO_COLUMNS = (*_INFO, "ram")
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


class SharedArrays:
    """One row for each environment, in memory that `descriptor` shares, or in private memory.

    Observations have several pages. The caller of `step` is lent the very page that the workers wrote, so that
    nothing is copied, and the page is written again only when no array refers to it any more.

    Attributes:
        actions: One array for each leaf of the action space.
        numbers: The first of those as a `memoryview`, which is quicker for actions that are plain numbers.
        outcomes: A structured array of all that a step gives besides its observation.
        info_columns: The keys of info that have a column there.
        pages: For each page, one array for each leaf of the observation space.
    """

    def __init__(self, layout: Layout, descriptor: int | None = None) -> None:
        self.layout = layout
        # Unpickled types are copies, and only NumPy's own can be compared by identity.
        self._forms = [(shape, np.dtype(dtype.str)) for shape, dtype in layout.observations]
        memory = memoryview(bytearray(layout.size) if descriptor is None else mmap.mmap(descriptor, layout.size))
        start, page = layout.bytes_of([layout.outcome, *layout.actions]), layout.bytes_of(layout.observations)
        self.outcomes, *self.actions = [view() for view in _views(layout, [layout.outcome, *layout.actions], memory, 0)]
        self._columns = {name: self.outcomes[name] for name in self.outcomes.dtype.names or ()}
        self.info_columns = [name for name in INFO_COLUMNS if name in self._columns]
        self._memory, self._stride, self.numbers = memory, self.outcomes.itemsize, self.actions[0].data
        self._views = [_views(layout, layout.observations, memory, start + n * page) for n in range(layout.num_pages)]
        self.pages = [[view() for view in views] for views in self._views]
        # The pages that may be lent, and the arrays of each one's last loan.
        self._loans: dict[int, list[weakref.ref[np.ndarray]]] = {number: [] for number in range(1, layout.num_pages)}
        _INSTANCES.add(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedArrays, (self.layout,), bytes(self._memory)

    def __setstate__(self, contents: bytes) -> None:
        self._memory[:] = contents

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
        known = self.info_columns
        return {key: info[key] for key in info if key not in known} if len(info) > len(known) else {}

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
        for page, loans in self._loans.items():
            for loan in loans:
                if loan() is not None:
                    break
            else:
                return page
        return COPIED_PAGE

    def take_page(self, page: int) -> list[np.ndarray]:
        """The page's observations, as arrays that never change again."""
        if page == COPIED_PAGE:
            return [rows.copy() for rows in self.pages[page]]
        # These stand directly on the memory, so every view of them, at any depth, keeps them alive.
        arrays = [view() for view in self._views[page]]
        self._loans[page] = list(map(weakref.ref, arrays))
        return arrays

    def take_outcomes(self, rows: np.ndarray | None = None) -> Outcomes:
        """Copies of all environments' outcomes, or of some."""
        if rows is None:
            return {name: column.copy() for name, column in self._columns.items()}
        return {name: column[rows] for name, column in self._columns.items()}

    def take_rows(self, rows: Any) -> list[np.ndarray]:
        """Copies of some environments' observations, from the copied page."""
        return [leaf.take(rows, 0) for leaf in self.pages[COPIED_PAGE]]

    @staticmethod
    def _retire_lent_pages() -> None:
        """A forked child shares the lent arrays, and this process cannot tell when the child is done with them."""
        for shared in _INSTANCES:
            shared._loans = {page: [] for page, loans in shared._loans.items() if all(loan() is None for loan in loans)}


def _views(layout: Layout, forms: Sequence[Form], memory: memoryview, offset: int) -> list[Callable[[], np.ndarray]]:
    """For each form, a function that gives a new array on its place in `memory`."""
    views: list[Any] = []
    for shape, dtype in forms:
        views.append(functools.partial(np.ndarray, (layout.num_envs, *shape), dtype, memory, offset))
        offset += layout.bytes_of([(shape, dtype)])
    return views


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
