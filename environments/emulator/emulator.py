"""One game in ALE, with its settings and its seed, played frame by frame."""

from __future__ import annotations

import collections
import dataclasses
import enum
import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from ale_py import roms

from ..._internal import checks, states
from .._engine.screens import ScreenReader
from ..base import Ending
from . import console, screen
from .console import RecordedALE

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

    sticky_actions: float = 0.0
    full_action_space: bool = False
    max_episode_frames: int | None = None
    mode: int | None = None
    difficulty: int | None = None
    seeding: str = "gymnasium"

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
        """Saved states are keyed on this."""
        return ", ".join(f"{name}={value!r}" for name, value in vars(self).items() if value != "gymnasium")


def _require_a_start(game: str, settings: Settings) -> None:
    """In two games ALE's reset moves the joystick until a menu shows the mode, for ever if its moves have no effect."""
    mode, sticky, cap = settings.mode or 0, settings.sticky_actions, settings.max_episode_frames
    if game == "double_dunk":
        frames = 13 + 2 * mode.bit_count()
    elif game == "video_cube" and mode >= 200:
        frames = 27 + 16 * (mode // 100)
    else:
        return
    if sticky == 1:
        raise ValueError(f"{game} cannot start with sticky_actions=1, since its menu needs the joystick: use less")
    if sticky:  # Generous, since a reset that meets the cap never returns.
        frames += math.ceil(50 / (1 - sticky) ** 2)
    if cap is not None and cap <= frames:
        raise ValueError(
            f"max_episode_frames={cap} counts ALE's reset, which can take {frames} frames in {game} and never ends "
            f"if it is cut short: use more than {frames}, or cap_counts_reset=False"
        )


class Emulator:
    """One game in ale-py.

    Attributes:
        played_ahead: Frames that ALE has played already, which `play` hands out first.
    """

    def __init__(self, game: str, seed: int | None, settings: Settings) -> None:
        _require_a_start(game, settings)
        self.game, self.settings = game, settings
        self.np_random, ale_seed = self.derived_from(seed)
        rom = str(roms.get_rom_path(game))
        cartridge = console.Cartridge(rom, settings.sticky_actions, settings.max_episode_frames)
        self.ale: RecordedALE = console.take(cartridge, ale_seed)
        self.history = self.ale.history
        self.played_ahead: collections.deque[Frame] = collections.deque()
        self._set_switches()
        self.actions = self.ale.getLegalActionSet() if settings.full_action_space else self.ale.getMinimalActionSet()
        self.screen_reader = ScreenReader(self.ale)

    def __del__(self, is_exiting: Callable[[], bool] = sys.is_finalizing) -> None:
        if not is_exiting() and hasattr(self, "ale"):
            console.give_back(self.ale)

    def seed(self, seed: int | None) -> None:
        """Makes this a new emulator with `seed`."""
        self.np_random, ale_seed = self.derived_from(seed)
        self.ale.start_anew(ale_seed)
        self._set_switches()

    def _set_switches(self) -> None:
        for name, value, available, choose in (
            ("mode", self.settings.mode, self.ale.getAvailableModes(), self.ale.setMode),
            ("difficulty", self.settings.difficulty, self.ale.getAvailableDifficulties(), self.ale.setDifficulty),
        ):
            if value is not None:
                if value not in available:
                    raise ValueError(f"{self.game} has no {name} {value}. Choose from: {available}")
                choose(value)

    def derived_from(self, seed: int | None) -> tuple[np.random.Generator, int]:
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

    def set_state(self, state: dict[str, Any]) -> None:
        """Under a seeded restore, the sticky actions then draw as in a new game with that seed."""
        with states.seeding(None) as seed:
            self.ale.saver.set_state(state, None if seed is None else self.derived_from(seed)[1])
        self.played_ahead.clear()

    def __getstate__(self) -> tuple[Any, ...]:
        return self.game, self.settings, self.np_random, self.get_state()

    def __setstate__(self, pickled: tuple[Any, ...]) -> None:
        game, settings, random, state = pickled
        Emulator.__init__(self, game, None, settings)
        self.np_random = random
        self.ale.saver.set_state(state)
