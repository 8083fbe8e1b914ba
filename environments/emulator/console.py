"""ALE's interface, as `env.ale` gives it, and how loading a game is spared.

A load takes as long as 400 steps, and what it leaves behind depends on the seed only through one generator. So a
console is seeded by restoring the snapshot of its first load, and one that nobody uses any more serves the next
environment of its game.
"""

from __future__ import annotations

import atexit
import collections
import contextlib
import dataclasses
import operator
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import ale_py

from . import snapshots
from .history import History
from .saving import Saver
from .state_format import SNAPSHOT_ENCODING

MAX_IDLE = 16  # Each holds about 2 MB.


class Cartridge(NamedTuple):
    """All that ALE reads when it loads a game, but the seed."""

    rom: str
    sticky_actions: float
    max_episode_frames: int | None


def _after_the_load(method: Callable[..., Any], alters_loads: bool = False) -> Any:
    """One of ALE's methods that could tell, before the first frame, that a load was skipped."""

    def call(ale: RecordedALE, *arguments: Any, **named: Any) -> Any:
        ale.history.make_up_load()
        if alters_loads:
            ale.is_altered = True
        return method(ale, *arguments, **named)

    return call


class RecordedALE(ale_py.ALEInterface):
    """ALE's own interface. Each call that changes the game becomes part of its state.

    Attributes:
        is_altered: Whether the user has changed ALE's settings or its ROM, so that each seed needs a real load.
    """

    def __init__(self, cartridge: Cartridge, seed: int) -> None:
        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)  # Before the emulator prints its banner.
        super().__init__()
        super().setFloat("repeat_action_probability", cartridge.sticky_actions)
        super().setInt("max_num_frames_per_episode", cartridge.max_episode_frames or 0)
        super().setInt("random_seed", seed)
        super().loadROM(cartridge.rom)
        self._set_up(cartridge)
        self.history.start()

    def _set_up(self, cartridge: Cartridge) -> None:
        self.cartridge, self.is_altered = cartridge, False
        self.history = History(self)
        self.saver = Saver(self.history)

    def start_anew(self, seed: int) -> None:
        """Brings the console to where a load with `seed` leaves it."""
        super().setInt("random_seed", seed)
        if not self.is_altered and (loaded := self.history.snapshots.load_with(seed)):
            self.history.start_from(loaded)
        else:
            super().loadROM(self.cartridge.rom)
            self.history.start()

    def forget_user(self) -> None:
        """Drops all that the last user has left on this object, patches too."""
        cartridge, history = self.cartridge, self.history
        vars(self).clear()
        self._set_up(cartridge)
        self.history.snapshots, self.history.mode = history.snapshots, history.mode

    def loadROM(self, rom: Any) -> None:
        self.is_altered = True
        super().loadROM(rom)
        self.history.start()

    def act(self, action: Any, paddle_strength: float = 1.0) -> int:
        self.history.make_up_load()
        return self.history.call("act", operator.index(getattr(action, "value", action)), float(paddle_strength))

    def reset_game(self) -> None:
        self.history.call("reset_game")

    def restoreState(self, state: ale_py.ALEState) -> None:
        self.history.make_up_load()
        self.history.call("restoreState", snapshots.as_bytes(state).decode(SNAPSHOT_ENCODING))

    restoreSystemState = restoreState

    def setRAM(self, index: int, value: int) -> None:
        self.history.make_up_load()
        self.history.call("setRAM", operator.index(index), operator.index(value))

    def setMode(self, mode: int) -> None:
        self.history.call("setMode", operator.index(mode))

    def setDifficulty(self, difficulty: int) -> None:
        self.history.call("setDifficulty", operator.index(difficulty))

    getRAM = _after_the_load(ale_py.ALEInterface.getRAM)
    getScreen = _after_the_load(ale_py.ALEInterface.getScreen)
    getScreenRGB = _after_the_load(ale_py.ALEInterface.getScreenRGB)
    getScreenGrayscale = _after_the_load(ale_py.ALEInterface.getScreenGrayscale)
    saveScreenPNG = _after_the_load(ale_py.ALEInterface.saveScreenPNG)
    setBool = _after_the_load(ale_py.ALEInterface.setBool, alters_loads=True)
    setFloat = _after_the_load(ale_py.ALEInterface.setFloat, alters_loads=True)
    setInt = _after_the_load(ale_py.ALEInterface.setInt, alters_loads=True)
    setString = _after_the_load(ale_py.ALEInterface.setString, alters_loads=True)


@dataclasses.dataclass(eq=False)
class _Idle:
    """A console whose environment is gone. The user may still hold it, from `env.ale`."""

    ale: RecordedALE
    held_only_here: object = dataclasses.field(default_factory=object)

    def is_free(self) -> bool:
        return sys.getrefcount(self.ale) == sys.getrefcount(self.held_only_here)


_idle: collections.deque[_Idle] = collections.deque(maxlen=MAX_IDLE)
atexit.register(_idle.clear)  # ale-py would report them as leaks.


def take(cartridge: Cartridge, seed: int) -> RecordedALE:
    """A console as a load leaves it, which nothing else refers to."""
    for idle in list(_idle):
        if idle.ale.cartridge == cartridge and idle.is_free() and not idle.ale.is_altered and _claim(idle):
            idle.ale.forget_user()
            idle.ale.start_anew(seed)
            return idle.ale
    return RecordedALE(cartridge, seed)


def _claim(idle: _Idle) -> bool:
    with contextlib.suppress(ValueError):  # Another thread was quicker.
        _idle.remove(idle)
        return True
    return False


def give_back(ale: RecordedALE) -> None:
    ale.history.listener = None  # A recorder must not outlive its environment.
    _idle.append(_Idle(ale))
