"""ale-py's Gymnasium environment, under a user's wrappers, in the place of `GymAtari`."""

from __future__ import annotations

import zlib
from typing import Any

import dm_env
import gymnasium

from ..emulator import screen, snapshots
from .from_gymnasium import FromGymnasium


class AtariFrames(FromGymnasium):
    """Sends ALE's gray along with each frame whose colours do not tell it, as `GymAtari` does.

    A picture that a Gymnasium wrapper has changed is no longer the emulator's, and goes without.

    A copy of ale-py's environment has a new emulator, so a copy of this one plays the game again up to the present.
    """

    def __init__(self, env: gymnasium.Env, **settings: Any) -> None:
        super().__init__(env, **settings)
        self._start: tuple[bytes, int | None] | None = None  # The emulator before the game's reset, and the seed.
        self.actions: list[Any] = []

    def reset(self) -> dm_env.TimeStep:
        self._start, self.actions = (self._snapshot(), self._seed), []
        return super().reset()

    def take_action(self, action: Any) -> Any:
        action = super().take_action(action)
        self.actions.append(action if type(action) is int else action.copy())
        return action

    def _observed(self, frame: Any) -> Any:
        frame = super()._observed(frame)
        return screen.with_gray(self.ale, frame) if self._is_picture and screen.has_odd_index(self.ale) else frame

    def _snapshot(self) -> bytes:
        return snapshots.as_bytes(self.ale.cloneState(include_rng=True))

    def _checksum(self) -> int:
        return zlib.crc32(self._snapshot(), zlib.crc32(self.ale.getScreen()))

    def __getstate__(self) -> Any:
        return vars(self), self.np_random, self._checksum()

    def __setstate__(self, pickled: Any) -> None:
        attributes, random, checksum = pickled
        self.__dict__.update(attributes)
        game = self.env.unwrapped
        if self._start is None or self._checksum() == checksum:  # No game has started, or the emulator is shared.
            return
        snapshots.restore(self.ale, self._start[0])
        game.reset(seed=self._start[1])
        for action in self.actions:
            game.step(action)
        game.np_random = random
        if self.running and self._checksum() != checksum:
            raise RuntimeError(
                "this game cannot be copied while it runs, since a wrapper inside has changed its actions or its "
                "emulator: copy it before a reset, or use framestep.make_gymnasium, whose copies always go on alike"
            )
