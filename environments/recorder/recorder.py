"""The wrapper that records games.

It acts at resets and endings alone. The buttons come from the emulator's `History`, hundreds of frames at a time.
"""

from __future__ import annotations

import base64
import contextlib
import contextvars
from collections.abc import Iterator
from typing import Any

import dm_env

from ..._internal import files, states
from ...processors import picture_metadata
from ..base import Ending
from ..wrappers.base import EpisodeWrapper
from .folder import Folder
from .tape import First, Last, Setup, Tape, fingerprint
from .writer import Writer, warn_of_loss

_STATE_KEY, _STATE_KIND = "recorded_game", "the recorded game"
_SKIPPING = contextvars.ContextVar("skipping", default=False)


@contextlib.contextmanager
def skipping_unrecorded_games() -> Iterator[None]:
    """Lets a recorder take a state that was saved without recording. It then records from the next game on."""
    token = _SKIPPING.set(True)
    try:
        yield
    finally:
        _SKIPPING.reset(token)


class Recorder(EpisodeWrapper):
    """Writes each game of `environment`, which is a `GymAtari` in built-in wrappers, into `folder`."""

    def __init__(self, environment: dm_env.Environment, setup: Setup, folder: files.Path) -> None:
        super().__init__(environment)
        self._writer = Writer(setup, Folder(folder))
        self._ale_settings = _settings_of(self.ale)
        self._writer.listen_to(self.ale.history)

    def reset(self) -> dm_env.TimeStep:
        self.running = False
        if self.ending is not Ending.LIFE_LOST:
            self._writer.end_game(finished=False)
        with self._writer.resetting():
            first = self.inner.reset()
        pictures = list(map(fingerprint, picture_metadata.frames_of(_picture_of(first))))
        self._writer.note(First(self.tally.frames, pictures, int(first.observation[1])), self.tally)
        return self._begin(first)

    def step(self, action: Any) -> dm_env.TimeStep:
        timestep = super().step(action)
        if timestep.last() and self.ending:
            pictures = list(map(fingerprint, picture_metadata.origin_of(_picture_of(timestep)).frames))
            last = Last(self.tally.frames, pictures, self.ending.value, float(timestep.discount))
            self._writer.note(last, self.tally)
            if self.ending.ends_game:
                self._writer.end_game(finished=True)
        return timestep

    def reseed(self, seed: int) -> None:
        if _settings_of(self.ale) != self._ale_settings:
            raise RuntimeError("ALE's settings were changed through env.ale, which cannot be recorded: use the recipe")
        self._writer.end_game(finished=False)
        with self._writer.jumping_to(None):
            super().reseed(seed)

    def close(self) -> None:
        try:
            self._writer.end_game(finished=False)
            self._writer.folder.flush()
        finally:
            super().close()

    def get_state(self) -> dict[str, Any]:
        """The inner state and the game so far, so that a restored game is recorded whole."""
        state = self.inner.get_state()  # Saving has the history hand over its buttons.
        tape = self._writer.tape
        return state | {_STATE_KEY: states.stamp(_STATE_KIND, tape=tape and base64.b64encode(tape.pack()).decode())}

    def set_state(self, state: dict[str, Any], *, seed: int | None = None) -> dm_env.TimeStep | None:
        tape = _tape_in(state)
        with states.seeding(seed), self._writer.jumping_to(tape):
            timestep = self.inner.set_state({key: value for key, value in state.items() if key != _STATE_KEY})
        self.running = timestep is not None and not timestep.last()
        self.ending, self.latest = self.inner.ending, timestep
        self._writer.tally = self.tally
        if tape is None and (self.running or self.ending is Ending.LIFE_LOST):
            warn_of_loss("its start was played without recording")
        return timestep

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        self.__dict__.update(attributes)
        self._writer.listen_to(self.ale.history)

    def __getstate__(self) -> dict[str, Any]:
        self.ale.history.hand_over()
        return self.__dict__


def _picture_of(timestep: dm_env.TimeStep) -> Any:
    picture = timestep.observation[0]
    while isinstance(picture, dict):  # As `recipes.Observe` gives.
        picture = picture["observation"]
    return picture


def _settings_of(ale: Any) -> tuple[Any, ...]:
    """Those that change a game. ALE reads them when a ROM is loaded."""
    numbers = map(ale.getInt, ("frame_skip", "max_num_frames_per_episode", "reward_min", "reward_max"))
    switches = map(ale.getBool, ("color_averaging", "truncate_on_loss_of_life"))
    return ale.getFloat("repeat_action_probability"), *numbers, *switches


def _tape_in(state: Any) -> Tape | None:
    states.require(isinstance(state, dict), "it is no dictionary")
    if _STATE_KEY in state:
        with states.reading(_STATE_KIND, saved := state[_STATE_KEY]):
            return saved["tape"] and Tape.unpack(base64.b64decode(saved["tape"]))
    if not _SKIPPING.get():
        raise ValueError(
            "this environment records whole games, and the state was saved without recording, so it lacks the "
            "game's start: save it from an environment with record=, or restore it in one without"
        )
    return None
