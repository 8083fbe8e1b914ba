"""Saving an emulator as a snapshot and a few moves, and loading it by playing those moves again."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterator
from typing import Any

from ..._internal import states
from .history import REDRAW_FRAMES, History, Mark, frames_of, moves_of
from .snapshots import AT_REST
from .state_format import SNAPSHOT_ENCODING, Move, SavedGame, is_move

FRAMES_BETWEEN_MARKS_ONCE_SAVED = 128  # More saves are likely to follow, and closer marks shorten their replay.
MAX_SHORT_REPLAY = 8


class Saver:
    """Saves and loads the game whose moves `history` keeps. A call that fails leaves the game as it was."""

    def __init__(self, history: History) -> None:
        self._history = history
        # A search goes back to one point many times. It is read and converted once, and its snapshot is taken once.
        self._last_read: tuple[dict[str, Any], SavedGame] | None = None
        self._last_loaded: tuple[Any, SavedGame, bytes] | None = None

    def get_state(self) -> dict[str, Any]:
        history = self._history
        history.mark_every(FRAMES_BETWEEN_MARKS_ONCE_SAVED)
        history.mark()
        if history.complete and frames_of(history.marks) > MAX_SHORT_REPLAY and not history.marks[-1].moves:
            self._shorten()
        if (saved := history.outline()) is None:
            raise RuntimeError(
                "the game cannot be saved here, since a step was interrupted, as by Ctrl-C: "
                "take a few more steps or reset, and save then"
            )
        return saved.as_state()

    def _shorten(self) -> None:
        """Plays the latest moves again, to set marks just before the present."""
        history = self._history
        first, present, moves, check = history.marks[0], history.marks[-1], moves_of(history.marks), history.checksum()
        frame_indices = [index for index, move in enumerate(moves) if isinstance(move, int) or move[0] == "act"]
        with self._replaying():
            history.replay(first.snapshot, first.held, moves, mark_at=frame_indices[-REDRAW_FRAMES:])
            history.mark()
        if history.checksum() != check:
            history.replay(present.snapshot, present.held, [])
            history.forget()
            raise RuntimeError(
                "the game cannot be saved here, since playing its last frames again gave another screen or RAM. "
                "Was the emulator changed other than through the methods of `env.ale`?"
            )

    def set_state(self, state: dict[str, Any], seed: int | None = None) -> None:
        if self._last_read is None or self._last_read[0] != state:
            saved = SavedGame.from_state(state)
            self._last_read = copy.deepcopy(state), saved
        self.load(self._last_read[1], seed)

    def load(self, saved: SavedGame, seed: int | None = None) -> None:
        """Goes on from the end of `saved`, with ALE's `seed` if there is one."""
        history = self._history
        seed = seed if history.snapshots.draws_matter else None
        if seed is not None:
            history.snapshots.require_seedable()
        history.hand_over()
        with self._replaying():
            try:
                self._play(saved)
            except (SystemError, RuntimeError, ValueError, TypeError, MemoryError) as error:
                raise saved.mismatch("the emulator cannot read this state") from error
            if saved.check is not None and not history.matches(saved.check):
                raise saved.mismatch("replaying the state did not lead to the saved screen and RAM")
        history.tell(None)
        if seed is not None:
            history.call("reseed", seed % 2**32)

    def _play(self, saved: SavedGame) -> None:
        history = self._history
        key = saved, history.snapshots
        end: bytes | None
        if self._last_loaded and self._last_loaded[0] == key:
            _, own, end = self._last_loaded
        else:
            snapshot, moves = history.snapshots.adopt(saved.snapshot), list(map(self.check_move, saved.moves))
            own, end = saved._replace(snapshot=snapshot, moves=moves), None
        self._adopt_mode(own.mode)
        history.replay(own.snapshot, own.held, own.moves)
        end = end or history.snapshot()
        history.mark(end)
        self._last_loaded = key, own, end

    def check_move(self, move: Any) -> Move:
        """A stored move as this ale-py takes it. Raises ValueError unless it is safe to play."""
        if not is_move(move):
            raise ValueError(f"{move!r:.100} is no move")
        if isinstance(move, int) or move[0] != "restoreState":
            return move
        snapshot = self._history.snapshots.adopt(move[1].encode(SNAPSHOT_ENCODING))
        return [move[0], snapshot.decode(SNAPSHOT_ENCODING)]

    @contextlib.contextmanager
    def _replaying(self) -> Iterator[None]:
        """The history's listener does not hear this block's moves, and they are taken back if it fails."""
        listener = self._history.listener
        try:
            self._history.listener = None
            with states.undone_on_error(self._position, self._return_to):
                yield
        finally:
            self._history.listener = listener

    def _position(self) -> tuple[list[Mark], bool, int]:
        history = self._history
        return history.marks or [Mark(history.snapshot(), AT_REST)], history.complete, history.mode

    def _return_to(self, position: tuple[list[Mark], bool, int]) -> None:
        marks, complete, mode = position
        self._adopt_mode(mode)
        self._history.replay(marks[0].snapshot, marks[0].held, moves_of(marks))
        self._history.hand_over()
        self._history.set_marks(marks, complete)

    def _adopt_mode(self, mode: int | None) -> None:
        """ALE notes the mode at a reset, outside its snapshot. In Video Checkers that decides who has won."""
        if mode is not None and mode != self._history.mode:
            self._history.replay(self._history.snapshots.at_load, AT_REST, [["setMode", mode], ["reset_game"]])
