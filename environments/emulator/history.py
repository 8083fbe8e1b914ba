"""An emulator's recent past: a few snapshots, called marks, and the moves made since each of them.

ALE's snapshot has no pictures. So the present is a snapshot from a few frames ago, and the moves made since:

    frame    0 . . . . . . . 512 . . . . . . . 1024 . . . 1098 . . 1100
             mark            mark              mark        mark    saved here
                                                           '------ the state

A snapshot on every step would slow the game, so marks are far apart until `saving.py` needs a close one.
"""

from __future__ import annotations

import dataclasses
import weakref
import zlib
from collections.abc import Callable, Container
from typing import Any

from ale_py import ALEInterface, ALEState

from . import snapshots
from .state_format import SNAPSHOT_ENCODING, Move, SavedGame

FRAMES_BETWEEN_MARKS = 512
REDRAW_FRAMES = 4  # Enough to draw both of ALE's frame buffers twice.


@dataclasses.dataclass
class Mark:
    snapshot: bytes
    held: snapshots.Held
    moves: list[Move] = dataclasses.field(default_factory=list)  # Up to the next mark.
    frames: int = 0


class History:
    """The moves made in `ale` since a snapshot that is old enough to rebuild the present from.

    Whoever plays frames past `call` adds their buttons to `buttons`, and calls `mark` once they are `mark_interval`.

    Attributes:
        complete: Whether a replay from the first of the `marks` rebuilds the present.
        mode: The game's mode at the last reset.
        skipped_load: Whether a snapshot stands in for a load, and no frame has been played since. The screen is then
            that of an earlier game.
        listener: Is given each batch of moves, while ALE stands at their end: a bytearray of buttons, which it must
            copy, or a list of one other move, `["loadROM"]` too. It gets None when the game has jumped, by a restored
            state or because moves were lost. It hears no replay.
    """

    def __init__(self, ale: ALEInterface) -> None:
        self._owner: Any = weakref.ref(ale)  # With a reference cycle, ale-py would report a leak at exit.
        self.buttons, self._usual_interval = bytearray(), FRAMES_BETWEEN_MARKS
        self.listener: Callable[[Any], object] | None = None
        self.skipped_load = False
        self._frame_number: int | None = None  # None while the record is being changed.

    @property
    def _ale(self) -> ALEInterface:
        return self._owner()

    def start(self) -> None:
        """Begins with a game that has just been loaded."""
        self.snapshots = snapshots.GameSnapshots(self._ale)
        self.mode, self.skipped_load = ALEState(self.snapshots.at_load).getCurrentMode(), False
        self._begin(self.snapshots.at_load, snapshots.AT_REST)
        self.tell([["loadROM"]])

    def start_from(self, loaded: bytes) -> None:
        """Begins with the snapshot that a load would leave, whatever has been done to the console."""
        self._frame_number, self.skipped_load = None, True
        self.snapshots.restore(self._ale, self.snapshots.joystick(self.snapshot(), None), loaded, snapshots.AT_REST)
        self._begin(self.snapshot(), snapshots.AT_REST)
        self.tell([["loadROM"]])

    def make_up_load(self) -> None:
        """Makes the load that was skipped, for its screen."""
        if self.skipped_load:
            ale = self._ale
            present = ale.cloneState(include_rng=True)
            ALEInterface.loadROM(ale, ale.getString("rom_file"))
            ALEInterface.restoreState(ale, present)
            self.mode, self.skipped_load = ALEState(self.snapshots.at_load).getCurrentMode(), False

    def _begin(self, snapshot: bytes, held: snapshots.Held | None) -> None:
        """Starts the history anew at `snapshot`, the present. `held` is None if the earlier moves are unknown."""
        self.set_marks([] if held is None else [Mark(snapshot, held)], complete=held is not None)
        self._joystick = self.snapshots.joystick(snapshot, held)
        self._screen_is_stale = False
        self.buttons.clear()
        self._frame_number = self._ale.getFrameNumber()

    def forget(self) -> None:
        """Gives up the past, since a move is missing from it."""
        self._begin(self.snapshot(), None)
        self.tell(None)

    def set_marks(self, marks: list[Mark], complete: bool) -> None:
        """Until they are complete, marks are set after every frame."""
        self.marks, self.complete, self.mark_interval = marks, complete, self._usual_interval if complete else 1

    def mark_every(self, frames: int) -> None:
        self._usual_interval = frames
        self.set_marks(self.marks, self.complete)

    def tell(self, moves: Any) -> None:
        if self.listener is not None:
            self.listener(moves)

    def play(self, button: int) -> int:
        """Plays one frame, and returns its reward."""
        if len(self.buttons) >= self.mark_interval:
            self.mark()
        self.buttons.append(button)
        return ALEInterface.act(self._owner(), button)

    def call(self, method: str, *arguments: Any) -> Any:
        """Calls one of ALE's methods that change the game, or "reseed", which seeds the sticky actions anew."""
        ale = self._ale
        self.hand_over()
        if method == "reset_game":
            snapshot = self.snapshot()
            if self.snapshots.can_reset_from(snapshot):
                self._begin(snapshot, snapshots.AT_REST)
        elif not self.marks or self.marks[-1].frames >= self.mark_interval:
            self.mark()
        before, self._frame_number = ale.getFrameNumber(), None
        result = None
        try:
            if method == "restoreState":
                snapshots.restore(ale, arguments[0].encode(SNAPSHOT_ENCODING))
            elif method == "reseed":
                snapshots.restore(ale, self.snapshots.reseeded(self.snapshot(), arguments[0]))
            else:
                result = getattr(ALEInterface, method)(ale, *arguments)
        except (TypeError, ValueError, RuntimeError):  # The arguments were refused.
            self._frame_number = before
            raise
        frames = 0
        if method == "act":
            frames = ale.getFrameNumber() - before
            self._joystick.follow(arguments[:1], arguments[1])
        elif method in ("restoreState", "reseed"):
            self._joystick = self.snapshots.joystick(self.snapshot(), self._joystick.held)
            self._screen_is_stale |= method == "restoreState"
        elif method == "reset_game":
            frames, snapshot = REDRAW_FRAMES, self.snapshot()
            self._joystick = self.snapshots.joystick(snapshot, snapshots.AT_REST)
            self.mode = ALEState(snapshot).getCurrentMode()
        self._note([[method, *arguments]], frames)
        if method == "reset_game":
            self.mark()
        return result

    def replay(self, snapshot: bytes, held: snapshots.Held, moves: list[Move], mark_at: Container[int] = ()) -> None:
        """Starts anew at `snapshot` and makes `moves`, with a mark before those whose index is in `mark_at`."""
        self.hand_over()
        self._frame_number = None
        self.snapshots.restore(self._ale, self._joystick, snapshot, held)
        self._begin(snapshot, held)
        for index, move in enumerate(moves):
            if index in mark_at:
                self.mark()
            if isinstance(move, int):
                self.play(move)
            else:
                self.call(*move)

    def hand_over(self) -> None:
        """Takes in the buttons that were played since the last call, and gives them to the listener."""
        before, self._frame_number = self._frame_number, None
        frames = -1 if before is None else self._ale.getFrameNumber() - before
        if frames == len(self.buttons) or (0 <= frames < len(self.buttons) and self._ale.game_over()):
            self._joystick.follow(self.buttons)
            self._note(self.buttons, frames)
        else:  # An exception such as Ctrl-C came between a move and its record.
            self.forget()

    def _note(self, moves: Any, frames: int) -> None:
        if self.marks:
            self.marks[-1].moves += moves
            self.marks[-1].frames += frames
        if frames:
            self._screen_is_stale = self.skipped_load = False
        self.tell(moves)
        self.buttons.clear()
        self._frame_number = self._ale.getFrameNumber()

    def mark(self, present: bytes | None = None) -> None:
        """Sets a mark if the last frame was an ordinary one, and drops those that are no longer needed.

        `present` spares it the snapshot.
        """
        self.hand_over()
        marks, held = self.marks, self._joystick.held
        if not self.snapshots.work_in_mid_game or self._screen_is_stale or held is None:
            return
        if marks and not marks[-1].frames:
            return
        snapshot = present or self.snapshot()
        if snapshots.frame_is_ordinary(snapshot):
            while _redraws(marks[1:]):
                del marks[0]
            self.set_marks(marks, self.complete or _redraws(marks))
            marks.append(Mark(snapshot, held))

    def snapshot(self) -> bytes:
        return self.snapshots.take(self._ale)

    def checksum(self) -> int:
        """Of the present screen and RAM."""
        return zlib.crc32(ALEInterface.getRAM(self._ale).data, zlib.crc32(ALEInterface.getScreen(self._ale).data))

    def matches(self, checksum: int) -> bool:
        """Whether the present has this checksum, as far as every ale-py agrees on it.

        Between `restoreState` and the next frame, ale-py before 0.12 shows the earlier RAM. The console is then just
        what that snapshot says.
        """
        return checksum == self.checksum() or (self._screen_is_stale and not self.buttons)

    def outline(self) -> SavedGame | None:
        """The game up to the last `hand_over`, with no replay to shorten it. None if moves were lost."""
        if not self.complete:
            return None
        first, check = self.marks[0], self.checksum() if frames_of(self.marks) else None
        return SavedGame(first.snapshot, first.held, moves_of(self.marks), self.mode, check)


def frames_of(marks: list[Mark]) -> int:
    return sum(mark.frames for mark in marks)


def moves_of(marks: list[Mark]) -> list[Move]:
    return [move for mark in marks for move in mark.moves]


def _redraws(marks: list[Mark]) -> bool:
    """Whether a replay from the first mark fills both frame buffers. Two frames do, if each is known to be whole."""
    return frames_of(marks) >= REDRAW_FRAMES or [mark.frames for mark in marks[-2:]] == [1, 1]
