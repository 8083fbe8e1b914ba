"""ALE's emulator: loading a game, playing a frame, and an exact snapshot."""

from __future__ import annotations

import zlib
from typing import Any

import ale_py
import numpy as np

from ..processors import origins

SEEDINGS = ("gymnasium", "default_rng")


class _SeededGame(ale_py.AtariEnv):
    """Takes its seed before the game is first loaded, since each load takes as long as hundreds of steps."""

    def __init__(self, game: str, seed: int | None, seeding: str, **settings: Any) -> None:
        self.next_seed, self._seeding = seed, seeding
        super().__init__(game, **settings)

    def seed_game(self, seed: int | None = None) -> Any:
        if self._seeding == "gymnasium":
            return super().seed_game(self.next_seed)
        self.np_random = np.random.default_rng(self.next_seed)
        return self.ale.setInt("random_seed", int(self.np_random.integers(0, 2**31)))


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
        self.gym = _SeededGame(
            game,
            seed,
            seeding,
            frameskip=1,
            repeat_action_probability=sticky_actions,
            full_action_space=full_action_space,
            max_num_frames_per_episode=max_episode_frames,
        )
        self.ale = self.gym.ale
        self._game, self._mode, self._difficulty = game, mode, difficulty
        self._choose_variant()

    def seed(self, seed: int | None) -> None:
        self.gym.next_seed = seed
        self.gym.seed_game()
        self.gym.load_game()
        self._choose_variant()

    def _choose_variant(self) -> None:
        for name, value, available, choose in (
            ("mode", self._mode, self.ale.getAvailableModes(), self.ale.setMode),
            ("difficulty", self._difficulty, self.ale.getAvailableDifficulties(), self.ale.setDifficulty),
        ):
            if value is not None:
                if value not in available:
                    raise ValueError(f"{self._game} has no {name} {value}. Choose from: {available}")
                choose(value)
        self._start_recording(started=False)

    def reset(self) -> None:
        self._start_recording(started=True)
        self.ale.reset_game()

    def play(self, button: int) -> float:
        """Plays one frame, and returns its reward."""
        self.buttons.append(button)
        return float(self.ale.act(button))

    def picture(self) -> np.ndarray:
        """The screen in RGB. The gray of an odd palette index does not follow from its colour, so it goes along."""
        rgb = self.ale.getScreenRGB()
        if (self.ale.getScreen() & 1).any():
            return origins.with_origin(rgb, origins.Origin(gray=self.ale.getScreenGrayscale()))
        return rgb

    def _start_recording(self, started: bool) -> None:
        # ALE's own snapshot of a running game leaves out the screen, the held action and parts of the video chip,
        # so that a restored game can drift. A reset rebuilds all of those, so a replay from before it is exact.
        self._before_reset, self._started = self.ale.cloneState(include_rng=True), started
        self.buttons = bytearray()

    def get_state(self) -> dict[str, Any]:
        return {"before_reset": self._before_reset.serialize(), "buttons": self.buttons, "check": self._checksum()}

    def set_state(self, saved: dict[str, Any]) -> None:
        if max(saved["buttons"], default=0) > ale_py.Action.DOWNLEFTFIRE.value:
            raise ValueError("the state holds buttons that do not exist: use it as it was saved")
        try:
            self.ale.restoreState(ale_py.ALEState(saved["before_reset"]))
        except (SystemError, RuntimeError) as error:
            raise ValueError("the emulator cannot read this state: it is damaged, or from another ale-py") from error
        self._start_recording(started=False)
        if saved["check"] is not None:
            self.reset()
            for button in saved["buttons"]:
                self.play(button)

    def verify(self, saved: dict[str, Any]) -> None:
        if saved["check"] != self._checksum():
            raise ValueError(
                "replaying the state did not lead to the saved screen and RAM. It was saved with another "
                "version of ale-py, or the emulator was changed directly through `ale`"
            )

    def _checksum(self) -> int | None:
        return zlib.crc32(self.ale.getScreen().tobytes() + self.ale.getRAM().tobytes()) if self._started else None
