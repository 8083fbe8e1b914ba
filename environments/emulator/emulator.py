"""ALE's emulator: loading a game, playing a frame, saving and restoring."""

from __future__ import annotations

import collections
import dataclasses
import enum
import operator
from typing import Any

import ale_py
import numpy as np
from ale_py import roms

from ..._internal import checks
from .._engine.screens import ScreenReader
from ..base import Ending
from . import screen, snapshots
from .history import History
from .saving import Saver
from .state_format import SNAPSHOT_ENCODING

SEEDINGS = ("gymnasium", "default_rng")
MAX_EPISODE_FRAMES = 2**31 - 1

# A played frame: its picture, the lives, its reward, and why it ends the game, if it does.
Frame = tuple[np.ndarray, int, float, Ending | None]


class _Joystick(enum.Enum):
    AT_REST = enum.auto()  # The no-op of an action set that has none.


AT_REST = _Joystick.AT_REST


@dataclasses.dataclass(frozen=True)
class Settings:
    """The arguments of `GymAtari` that set up the emulator."""

    sticky_actions: float
    full_action_space: bool
    max_episode_frames: int | None
    mode: int | None
    difficulty: int | None
    seeding: str

    def __post_init__(self) -> None:
        checks.store(
            self,
            sticky_actions=checks.fraction("sticky_actions", self.sticky_actions),
            full_action_space=checks.boolean("full_action_space", self.full_action_space),
        )
        for name, *limits in ("max_episode_frames", 1, MAX_EPISODE_FRAMES), ("mode", 0), ("difficulty", 0):
            if (value := getattr(self, name)) is not None:
                checks.store(self, **{name: checks.integer(name, value, *limits)})
        checks.choice("seeding", self.seeding, SEEDINGS)

    def __str__(self) -> str:
        """Saved states are keyed on this, and the oldest do not name the usual seeding."""
        return ", ".join(f"{name}={value!r}" for name, value in vars(self).items() if value != "gymnasium")


class RecordedALE(ale_py.ALEInterface):
    """ALE's own interface. Each call that changes the game becomes part of its state."""

    def __init__(self) -> None:
        super().__init__()
        self.history = History(self)
        self.saver = Saver(self.history)

    def loadROM(self, rom: Any) -> None:
        super().loadROM(rom)
        self.history.start()

    def act(self, action: Any, paddle_strength: float = 1.0) -> int:
        return self.history.call("act", operator.index(getattr(action, "value", action)), float(paddle_strength))

    def reset_game(self) -> None:
        self.history.call("reset_game")

    def restoreState(self, state: ale_py.ALEState) -> None:
        self.history.call("restoreState", snapshots.as_bytes(state).decode(SNAPSHOT_ENCODING))

    restoreSystemState = restoreState

    def setRAM(self, index: int, value: int) -> None:
        self.history.call("setRAM", operator.index(index), operator.index(value))

    def setMode(self, mode: int) -> None:
        self.history.call("setMode", operator.index(mode))

    def setDifficulty(self, difficulty: int) -> None:
        self.history.call("setDifficulty", operator.index(difficulty))


class Emulator:
    """One game in ale-py.

    Attributes:
        played_ahead: Frames that ALE has played already, which `play` hands out first.
    """

    def __init__(self, game: str, seed: int | None, settings: Settings) -> None:
        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)  # Before the emulator prints its banner.
        self.game, self.settings, self.ale = game, settings, RecordedALE()
        self.history = self.ale.history
        self.played_ahead: collections.deque[Frame] = collections.deque()
        self.ale.setFloat("repeat_action_probability", settings.sticky_actions)
        if settings.max_episode_frames is not None:
            self.ale.setInt("max_num_frames_per_episode", settings.max_episode_frames)
        self.seed(seed)
        self.actions = self.ale.getLegalActionSet() if settings.full_action_space else self.ale.getMinimalActionSet()
        self.screen_reader = ScreenReader(self.ale)

    def seed(self, seed: int | None) -> None:
        """Loads the game anew, since ALE takes its seed only then."""
        self.np_random, ale_seed = self._derived_from(seed)
        self.ale.setInt("random_seed", ale_seed)
        self.ale.loadROM(roms.get_rom_path(self.game))
        for name, value, available, choose in (
            ("mode", self.settings.mode, self.ale.getAvailableModes(), self.ale.setMode),
            ("difficulty", self.settings.difficulty, self.ale.getAvailableDifficulties(), self.ale.setDifficulty),
        ):
            if value is not None:
                if value not in available:
                    raise ValueError(f"{self.game} has no {name} {value}. Choose from: {available}")
                choose(value)

    def _derived_from(self, seed: int | None) -> tuple[np.random.Generator, int]:
        """The game's own generator, and ALE's seed."""
        if self.settings.seeding == "gymnasium":
            own_seed, ale_seed = np.random.SeedSequence(seed).generate_state(2)
            return np.random.default_rng(int(own_seed)), int(ale_seed.astype(np.int32))
        random = np.random.default_rng(seed)
        return random, int(random.integers(0, 2**31))

    def reset(self) -> None:
        self.played_ahead.clear()  # Left over if a step was interrupted.
        self.ale.reset_game()

    def play(self, button: int) -> Frame:
        if self.played_ahead:
            return self.played_ahead.popleft()
        return self.frame(float(self.history.play(button)))

    def frame(self, reward: float) -> Frame:
        """The frame that ALE has just played."""
        ale, ending = self.ale, None
        if ale.game_over():
            ending = Ending.of(game_over=ale.game_over(with_truncation=False), cap=ale.game_truncated())
        return self.picture(), ale.lives(), reward, ending

    def picture(self) -> np.ndarray:
        picture = self.screen_reader.picture()
        return screen.picture(self.ale) if picture is None else picture

    def get_state(self) -> dict[str, Any]:
        return self.ale.saver.get_state()

    def set_state(self, state: dict[str, Any], seed: int | None = None) -> None:
        """With `seed`, later draws are those that a new game would start with. A refused state changes nothing."""
        random, ale_seed = (self.np_random, None) if seed is None else self._derived_from(seed)
        self.ale.saver.set_state(state, ale_seed)
        self.np_random = random
        self.played_ahead.clear()

    def __getstate__(self) -> tuple[Any, ...]:
        return self.game, self.settings, self.np_random, self.get_state()

    def __setstate__(self, pickled: tuple[Any, ...]) -> None:
        game, settings, random, state = pickled
        Emulator.__init__(self, game, None, settings)
        self.np_random = random
        self.set_state(state)
