"""ALE's emulator: loading a game, playing a frame, saving and restoring."""

from __future__ import annotations

import operator
from typing import Any

import ale_py
import numpy as np
from ale_py import roms

from ..processors import picture_metadata
from . import snapshots
from .emulator_state import SNAPSHOT_ENCODING, Recording
from .history import History

SEEDINGS = ("gymnasium", "default_rng")


class RecordedALE(ale_py.ALEInterface):
    """ALE's own interface. Each call that changes the game becomes part of its state."""

    def __init__(self) -> None:
        super().__init__()
        self.history = History(self)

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
    """One game in ale-py. The arguments are those of `GymAtari`, which has checked them."""

    def __init__(
        self,
        game: str,
        seed: int | None,
        *,
        sticky_actions: float,
        full_action_space: bool,
        max_episode_frames: int | None,
        mode: int | None,
        difficulty: int | None,
        seeding: str = "gymnasium",
    ) -> None:
        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)  # Before the emulator prints its banner.
        self.ale = RecordedALE()
        self.history = self.ale.history
        # ALE's snapshot of this game writes its counts of strokes as true or false, which spoils the rewards.
        self.history.replays_whole_games = game == "miniature_golf"
        self.ale.setFloat("repeat_action_probability", sticky_actions)
        if max_episode_frames is not None:
            self.ale.setInt("max_num_frames_per_episode", max_episode_frames)
        self._game, self._mode, self._difficulty, self._seeding = game, mode, difficulty, seeding
        self.seed(seed)
        self.actions = self.ale.getLegalActionSet() if full_action_space else self.ale.getMinimalActionSet()

    def seed(self, seed: int | None) -> None:
        """Loads the game anew, since ALE takes its seed only then."""
        if self._seeding == "gymnasium":
            own_seed, ale_seed = np.random.SeedSequence(seed).generate_state(2)
            self.np_random, ale_seed = np.random.default_rng(int(own_seed)), ale_seed.astype(np.int32)
        else:
            self.np_random = np.random.default_rng(seed)
            ale_seed = self.np_random.integers(0, 2**31)
        self.ale.setInt("random_seed", int(ale_seed))
        self.ale.loadROM(roms.get_rom_path(self._game))
        for name, value, available, choose in (
            ("mode", self._mode, self.ale.getAvailableModes(), self.ale.setMode),
            ("difficulty", self._difficulty, self.ale.getAvailableDifficulties(), self.ale.setDifficulty),
        ):
            if value is not None:
                if value not in available:
                    raise ValueError(f"{self._game} has no {name} {value}. Choose from: {available}")
                choose(value)

    def reset(self) -> None:
        self.ale.reset_game()

    def play(self, button: int) -> float:
        """Plays one frame, and returns its reward."""
        return float(self.history.play(button))

    def picture(self) -> np.ndarray:
        """The screen in RGB. Odd palette indices have a gray that their colour does not tell, so it is attached."""
        rgb = self.ale.getScreenRGB()
        if (self.ale.getScreen() & 1).any():
            return picture_metadata.with_origin(rgb, picture_metadata.Origin(gray=self.ale.getScreenGrayscale()))
        return rgb

    def get_state(self) -> dict[str, Any]:
        return self.history.save().as_state()

    def set_state(self, state: dict[str, Any]) -> None:
        """A refused state changes nothing."""
        self.history.load(Recording.from_state(state))
