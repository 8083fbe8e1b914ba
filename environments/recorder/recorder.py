"""Recording games into a folder.

`Recorder` is the wrapper, and acts at resets and endings alone. `Writer` gets the buttons from the emulator's
`History`, hundreds of frames at a time, and hands each game to the `Folder`.
"""

from __future__ import annotations

import base64
import contextlib
import contextvars
import datetime
import os
import pathlib
import secrets
import tempfile
import weakref
from collections.abc import Iterator
from typing import Any

import dm_env

from ..._internal import files, states
from ...processors import picture_metadata
from ..base import Ending
from ..emulator.history import FRAMES_BETWEEN_MARKS, History
from ..tally import Tally
from ..wrappers.base import EpisodeWrapper
from .tape import SUFFIX, Call, Check, First, Last, Setup, Tape, fingerprint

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
    """Writes each game of `environment`, which is a new `GymAtari` in built-in wrappers, into `folder`.

    A call that ends a game raises if the game cannot be written. The same call then tries again, and goes on.
    """

    def __init__(self, environment: dm_env.Environment, setup: Setup, folder: files.Path) -> None:
        super().__init__(environment)
        self._writer = Writer(setup, Folder(folder), self.given_seed)
        self._ale_settings = _settings_of(self.ale)
        self._waiting: dm_env.TimeStep | None = None  # Has been played, and is given once its game is written.
        self._writer.listen_to(self.ale.history)

    def reset(self) -> dm_env.TimeStep:
        if self._waiting and self._waiting.first():
            return self._after_writing(self._waiting)
        self.running, self._waiting = False, None
        if self.ending is not Ending.LIFE_LOST:
            self._writer.end_game(finished=False)
        with self._writer.resetting():
            first = self.inner.reset()
        pictures = list(map(fingerprint, picture_metadata.frames_of(_picture_of(first))))
        self._writer.note(First(self.tally.frames, pictures, int(first.observation[1])), self.tally)
        return self._after_writing(self._begin(first))

    def step(self, action: Any) -> dm_env.TimeStep:
        if self._waiting:
            return self._after_writing(self._waiting)
        timestep = super().step(action)
        if not (timestep.last() and self.ending):
            return timestep
        pictures = list(map(fingerprint, picture_metadata.origin_of(_picture_of(timestep)).frames))
        self._writer.note(Last(self.tally.frames, pictures, self.ending.value), self.tally)
        if self.ending.ends_game:
            self._writer.end_game(finished=True)
        return self._after_writing(timestep)

    def _after_writing(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        self._waiting = timestep
        self._writer.flush()
        self._waiting = None
        return timestep

    def reseed(self, seed: int) -> None:
        if _settings_of(self.ale) != self._ale_settings:
            raise RuntimeError("ALE's settings were changed through env.ale, which cannot be recorded: use the recipe")
        self._writer.end_game(finished=False)
        with self._writer.jumping_to(None):
            super().reseed(seed)
        self._writer.seed, self._waiting = self.given_seed, None

    def close(self) -> None:
        try:
            self._writer.end_game(finished=False)
            self._writer.flush()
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
        self.ending, self.latest, self._waiting = self.inner.ending, timestep, None
        self._writer.tally = self.tally
        if tape is None and (self.running or self.ending is Ending.LIFE_LOST) and not _SKIPPING.get():
            self._writer.loss = "its start was not recorded when the state was saved"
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
        with states.reading(_STATE_KIND, state[_STATE_KEY]) as saved:
            return saved["tape"] and Tape.unpack(base64.b64decode(saved["tape"]))
    if not _SKIPPING.get():
        raise ValueError(
            "this environment records whole games, and the state was saved without recording, so it lacks the "
            "game's start: save it from an environment with record=, or restore it in one without"
        )
    return None


class Writer:
    """Keeps the tape of the game in play. ALE holds it, so it holds nothing that leads back to ALE.

    Attributes:
        seed: The environment's, until anything has happened to its console.
        tape: None between games, and in a game that cannot be recorded.
        tally: That game's. None until its first timestep.
        loss: Why the game in play cannot be recorded to its end.
    """

    def __init__(self, setup: Setup, folder: Folder, seed: int | None) -> None:
        self._setup, self._folder, self.seed = setup, folder, seed
        self.tape: Tape | None = None
        self.tally: Tally | None = None
        self.loss: str | None = None
        self._untold_loss: str | None = None  # That of a game which has ended.
        self._checked_frame = 0
        self._is_resetting = self._is_jumping = False
        self._destination: Tape | None = None

    def listen_to(self, history: History) -> None:
        self._history, history.listener = weakref.proxy(history), self._hear

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_history"}

    @contextlib.contextmanager
    def resetting(self) -> Iterator[None]:
        """In this block, a reset of the console begins a new game. Elsewhere it is the user's call of `env.ale`."""
        try:
            self._is_resetting = True
            yield
        finally:
            self._is_resetting, self.seed = False, None

    @contextlib.contextmanager
    def jumping_to(self, tape: Tape | None) -> Iterator[None]:
        """In this block, the console may be loaded or restored. It then stands at the end of `tape`."""
        self._history.hand_over()
        try:
            self._is_jumping, self._destination = True, tape
            yield
        finally:
            self._is_jumping, self._destination = False, None

    def _hear(self, moves: Any) -> None:
        if isinstance(moves, bytearray):
            if self.tape and moves:
                self.tape.buttons += moves
                if len(self.tape.buttons) - self._checked_frame >= FRAMES_BETWEEN_MARKS:
                    self._check(self.tape)
            return
        if moves == [["reset_game"]] and self._is_resetting:
            return self._begin_game()
        self.seed = None
        if self._is_jumping and moves in (None, [["loadROM"]]):
            self._go_on_with(self._destination)
        elif moves is None:
            self._break_off("a step was interrupted, or an environment inside the recording one was restored")
        elif moves == [["loadROM"]]:
            self._break_off("a ROM was loaded")
            raise RuntimeError("loading a ROM through env.ale cannot be recorded: make another environment for it")
        elif self.tape:
            self.tape.events += [Call(len(self.tape.buttons), move) for move in moves]

    def _begin_game(self) -> None:
        self._store(finished=True)  # A game that is still open has ended in the frames after a lost life.
        start = self._history.outline()
        self._go_on_with(start and Tape(self._setup, start, self.seed))
        if start is None:
            self.loss = "a step was interrupted just before it"

    def _go_on_with(self, tape: Tape | None) -> None:
        self.tape, self.tally, self.loss = tape, None, None
        if tape:
            tape.setup, self._checked_frame = self._setup, len(tape.buttons)

    def note(self, event: First | Last, tally: Tally) -> None:
        self._history.hand_over()
        self.tally = self.tally or tally
        if self.tally is not tally:
            self._break_off("an environment inside the recording one was reset")
        elif self.tape and event.frame != len(self.tape.buttons):
            self._break_off("a step was interrupted")
        elif self.tape:
            self.tape.events.append(event)

    def end_game(self, finished: bool) -> None:
        if self.tape:
            self._history.hand_over()
        if self.tape:  # Unless moves turned out to be lost.
            self._check(self.tape)
        self._store(finished)

    def _check(self, tape: Tape) -> None:
        self._checked_frame = len(tape.buttons)
        tape.events.append(Check(self._checked_frame, self._history.checksum()))

    def _store(self, finished: bool) -> None:
        tape, tally = self.tape, self.tally
        if tape and tally and tally.frames == len(tape.buttons):
            tape.finished, tape.score, tape.raw_return = finished, tally.score, tally.raw_return
            self._put_away(tape)
        else:
            self._break_off("a step was interrupted")
        if finished and self.loss:
            self._untold_loss = self.loss
        self.loss = None

    def _break_off(self, reason: str) -> None:
        """Keeps the game up to here, as an unfinished one."""
        if self.tape:
            self.loss = reason if self.tally else None  # A game that ends among its no-ops has no timestep.
            self._put_away(self.tape)

    def _put_away(self, tape: Tape) -> None:
        self.tape = None
        try:
            if tape.has_steps():
                self._folder.add(tape)
        except ValueError as error:
            self._untold_loss = f"it {error}"

    def flush(self) -> None:
        """Writes the games that have ended. It raises once for a game that is lost, and each time for a bad disk."""
        self._folder.flush()
        loss, self._untold_loss = self._untold_loss, None
        if loss:
            raise RuntimeError(
                f"the game that has just ended is not recorded to its end, since {loss}. "
                "Repeat this call to go on: the next game will be recorded"
            )


class Folder:
    """Gives each game a file of its own, under a name that no other environment uses. So nothing needs a lock.

    The names sort by environment, oldest first, and then in the order of play.
    """

    def __init__(self, path: files.Path) -> None:
        if not isinstance(path, str | os.PathLike) or not os.fspath(path):
            raise ValueError(f"record must be the path of a folder, such as 'games', got {path!r:.100}")
        self._path = files.user_path(path).absolute()
        _prepare(self._path)
        self._unwritten: dict[str, bytes] = {}
        self._take_a_name()
        weakref.finalize(self, _try_once_more, self._path, self._unwritten)

    def _take_a_name(self) -> None:
        now = datetime.datetime.now(datetime.timezone.utc)
        self._name, self._process = f"{now:%Y%m%d-%H%M%S-%f}-{secrets.token_hex(4)}", os.getpid()
        self._count = 0
        self._unwritten.clear()

    def add(self, tape: Tape) -> None:
        """The game stays in memory until a `flush` succeeds."""
        if self._process != os.getpid():  # This is the copy in a forked child.
            self._take_a_name()
        self._unwritten[f"{self._name}-{self._count:07}-{tape.setup.game}{SUFFIX}"] = tape.pack()
        self._count += 1

    def flush(self) -> None:
        _write(self._path, self._unwritten)

    def __reduce__(self) -> tuple[Any, ...]:
        return Folder, (self._path,)


def _prepare(folder: pathlib.Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise OSError(error.errno, f"cannot record into the folder {folder}: {error.strerror}") from error


def _write(folder: pathlib.Path, unwritten: dict[str, bytes]) -> None:
    for name in list(unwritten):
        try:
            if not folder.is_dir():  # Somebody has moved or deleted it during the run.
                _prepare(folder)
            # Waiting for the disk would take longer than a short game. A kill loses nothing without it.
            with files.atomic_write(folder / name, wait_for_disk=False) as file:
                file.write(unwritten[name])
        except OSError as error:
            advice = f"Recorded games that are only in memory: {len(unwritten)}. Repeat this call to try again"
            raise OSError(error.errno, f"{error.strerror or error}. {advice}") from error
        del unwritten[name]


def _try_once_more(folder: pathlib.Path, unwritten: dict[str, bytes]) -> None:
    """For a program that ends without `close()`. It has had the error already, and cannot catch one here."""
    with contextlib.suppress(OSError):
        _write(folder, unwritten)
