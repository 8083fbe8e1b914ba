"""Turns what a `History` hears into tapes."""

from __future__ import annotations

import contextlib
import warnings
import weakref
from collections.abc import Iterator
from typing import Any

from ..base import Tally
from ..emulator.history import FRAMES_BETWEEN_MARKS, History
from .folder import Folder
from .tape import Call, Check, First, Last, Setup, Tape


class Writer:
    """Keeps the tape of the game in play. ALE holds it, so it holds nothing that leads back to ALE.

    Attributes:
        tape: None between games, and in a game that cannot be recorded.
        tally: That game's. None until its first timestep.
    """

    def __init__(self, setup: Setup, folder: Folder) -> None:
        self._setup, self.folder = setup, folder
        self.tape: Tape | None = None
        self.tally: Tally | None = None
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
            self._is_resetting = False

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
        elif self._is_jumping and moves in (None, [["loadROM"]]):
            self._go_on_with(self._destination)
        elif moves is None:
            self._lose("a step was interrupted, or an environment inside the recording one was restored")
        elif moves == [["loadROM"]]:
            self.tape = None
            raise RuntimeError("loading a ROM through env.ale cannot be recorded: make another environment for it")
        elif moves == [["reset_game"]] and self._is_resetting:
            self._store(finished=True)  # A game that is still open has ended in the frames after a lost life.
            start = self._history.outline()
            self._go_on_with(start and Tape(self._setup, start))
            if start is None:
                warn_of_loss("a step was interrupted just before it")
        elif self.tape:
            self.tape.events += [Call(len(self.tape.buttons), move) for move in moves]

    def _go_on_with(self, tape: Tape | None) -> None:
        self.tape, self.tally = tape, None
        if tape:
            tape.setup, self._checked_frame = self._setup, len(tape.buttons)

    def note(self, event: First | Last, tally: Tally) -> None:
        self.tally = self.tally or tally
        if self.tally is not tally:
            self._lose("an environment inside the recording one was reset")
        if self.tape:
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
        tape, self.tape = self.tape, None
        if not (tape and self.tally and tape.has_steps()):
            return
        tape.score, tape.finished = self.tally.score, finished
        if self.tally.frames != len(tape.buttons):
            return warn_of_loss("a step was interrupted")
        try:
            self.folder.add(tape)
        except ValueError as error:
            warn_of_loss(str(error))

    def _lose(self, reason: str) -> None:
        tape, self.tape = self.tape, None
        if tape:
            warn_of_loss(reason)


def warn_of_loss(reason: str) -> None:
    warnings.warn(f"this game is not recorded, since {reason}. The next one will be", stacklevel=2)
