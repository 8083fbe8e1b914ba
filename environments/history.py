"""An emulator's recent past, from which its present is rebuilt exactly.

ALE's snapshot has no pictures. So a state is a snapshot from a few frames ago, and the moves made since:

    frame    0 . . . . . . . 512 . . . . . . . 1024 . . . 1098 . . 1100
             mark            mark              mark        mark    saved here
                                                           '------ the state

A snapshot on every step would slow the game, so marks are far apart. Saving replays from the last one to set the
mark that it needs, unless an earlier save or restore has left one nearby, as in a search.

If the snapshot's layout is unknown, nothing reads it: the only mark is from just before the game's reset.
"""

from __future__ import annotations

import dataclasses
import weakref
import zlib
from collections.abc import Container
from typing import Any

import ale_py
from ale_py import ALEInterface

from . import snapshots
from .emulator_state import SNAPSHOT_ENCODING, Move, Recording

FRAMES_BETWEEN_MARKS = 512
FRAMES_BETWEEN_MARKS_ONCE_SAVED = 128  # More saves are likely to follow, and closer marks shorten their replay.
REDRAW_FRAMES = 4  # Enough to draw both of ALE's frame buffers twice.
MAX_SHORT_REPLAY = 8


@dataclasses.dataclass
class _Mark:
    snapshot: bytes
    held: snapshots.Held
    moves: list[Move] = dataclasses.field(default_factory=list)  # Up to the next mark.
    frames: int = 0


class History:
    """The moves made in `ale` since a snapshot that is old enough to rebuild the present from.

    Whoever plays frames past `call` adds their buttons to `buttons`, and calls `mark` once they are `mark_interval`.
    """

    def __init__(self, ale: ALEInterface) -> None:
        self._owner: Any = weakref.ref(ale)  # With a reference cycle, ale-py would report a leak at exit.
        self.buttons, self._usual_interval = bytearray(), FRAMES_BETWEEN_MARKS
        self.replays_whole_games = False  # For a game whose snapshots are wrong, except just before a reset.

    @property
    def _ale(self) -> ALEInterface:
        return self._owner()

    def start(self) -> None:
        """Begins with a game that has just been loaded."""
        self._stickiness = self._ale.getFloat("repeat_action_probability")
        self._loaded = self._snapshot()
        self._mode = ale_py.ALEState(self._loaded).getCurrentMode()  # The game's mode at the last reset.
        self._knows_layout = snapshots.layout_is_known(snapshots.as_bytes(self._ale.cloneState(include_rng=True)))
        if self._knows_layout:
            self._primer = snapshots.Primer(snapshots.as_bytes(self._ale.cloneState()))
        else:
            self.replays_whole_games = True
        self._begin(self._loaded, snapshots.AT_REST)

    def _snapshot(self) -> bytes:
        return snapshots.as_bytes(self._ale.cloneState(include_rng=self._stickiness > 0))

    def _joystick_at(self, snapshot: bytes, held: snapshots.Held | None) -> snapshots.Joystick:
        # A replay of a whole game needs no held action, since its reset lets go of it.
        return snapshots.Joystick(self._stickiness if self._knows_layout else 0, snapshot, held)

    def _begin(self, snapshot: bytes, held: snapshots.Held | None) -> None:
        """Starts the history anew at `snapshot`, the present. `held` is None if the earlier moves are unknown."""
        self._marks = [] if held is None else [_Mark(snapshot, held)]
        self._set_complete(held is not None)
        self._joystick = self._joystick_at(snapshot, held)
        self._screen_is_stale = False
        self.buttons.clear()
        self._frame_number: int | None = self._ale.getFrameNumber()  # None while the record is being changed.

    def _set_complete(self, complete: bool) -> None:
        """Notes whether a replay from the first mark rebuilds the present. Until it does, marks are set often."""
        self._complete, self.mark_interval = complete, self._usual_interval if complete else 1

    def play(self, button: int) -> int:
        """Plays one frame, and returns its reward."""
        if len(self.buttons) >= self.mark_interval:
            self.mark()
        self.buttons.append(button)
        return ALEInterface.act(self._ale, button)

    def call(self, method: str, *arguments: Any) -> Any:
        """Calls one of ALE's methods that change the game."""
        ale = self._ale
        self._take_in_buttons()
        if method == "reset_game":
            # A reset rebuilds everything except an unfinished frame, so nothing before it is needed.
            snapshot = self._snapshot()
            if not self._knows_layout or snapshots.frame_is_finished(snapshot):
                self._begin(snapshot, snapshots.AT_REST)
        elif not self._marks or self._marks[-1].frames >= self.mark_interval:
            self.mark()
        before, self._frame_number = ale.getFrameNumber(), None
        result = None
        try:
            if method == "restoreState":
                snapshots.restore(ale, arguments[0].encode(SNAPSHOT_ENCODING))
            else:
                result = getattr(ALEInterface, method)(ale, *arguments)
        except (TypeError, RuntimeError):  # ALE has refused the arguments.
            self._frame_number = before
            raise
        frames = 0
        if method == "act":
            frames = ale.getFrameNumber() - before
            self._joystick.follow(arguments[:1], arguments[1])
        elif method == "restoreState":
            self._joystick = self._joystick_at(self._snapshot(), self._joystick.held)
            self._screen_is_stale = True
        elif method == "reset_game":
            frames, snapshot = REDRAW_FRAMES, self._snapshot()
            self._joystick = self._joystick_at(snapshot, snapshots.AT_REST)
            self._mode = ale_py.ALEState(snapshot).getCurrentMode()
        self._note([[method, *arguments]], frames)
        if method == "reset_game":
            self.mark()
        return result

    def _take_in_buttons(self) -> None:
        before, self._frame_number = self._frame_number, None
        frames = -1 if before is None else self._ale.getFrameNumber() - before
        if frames == len(self.buttons) or (0 <= frames < len(self.buttons) and self._ale.game_over()):
            self._joystick.follow(self.buttons)
            self._note(self.buttons, frames)
        else:  # An exception such as Ctrl-C came between a move and its record.
            self._begin(self._snapshot(), None)

    def _note(self, moves: Any, frames: int) -> None:
        if self._marks:
            self._marks[-1].moves += moves
            self._marks[-1].frames += frames
        self._screen_is_stale &= not frames
        self.buttons.clear()
        self._frame_number = self._ale.getFrameNumber()

    def mark(self) -> None:
        """Takes a snapshot if the last frame was an ordinary one, and drops the marks that are no longer needed."""
        self._take_in_buttons()
        marks, held = self._marks, self._joystick.held
        if self.replays_whole_games or self._screen_is_stale or held is None or (marks and not marks[-1].frames):
            return
        snapshot = self._snapshot()
        if snapshots.frame_is_ordinary(snapshot):
            while _redraws(marks[1:]):
                del marks[0]
            self._set_complete(self._complete or _redraws(marks))
            marks.append(_Mark(snapshot, held))

    def save(self) -> Recording:
        self._usual_interval = FRAMES_BETWEEN_MARKS_ONCE_SAVED
        self._set_complete(self._complete)  # Updates `mark_interval`, which is stored since every step reads it.
        self.mark()
        if not self._complete:
            raise RuntimeError(
                "the game cannot be saved here, since a step was interrupted, as by Ctrl-C: "
                "take a few more steps or reset, and save then"
            )
        check = _checksum(self._ale) if _frames(self._marks) else None
        if _frames(self._marks) > MAX_SHORT_REPLAY and not self._marks[-1].moves:
            self._shorten(check)
        return Recording(self._marks[0].snapshot, self._marks[0].held, _moves(self._marks), self._mode, check)

    def _shorten(self, check: int | None) -> None:
        """Plays the latest moves again, to set marks just before the present."""
        first, present, moves = self._marks[0], self._marks[-1], _moves(self._marks)
        frame_indices = [index for index, move in enumerate(moves) if isinstance(move, int) or move[0] == "act"]
        try:
            self._replay(first.snapshot, first.held, moves, mark_at=frame_indices[-REDRAW_FRAMES:])
        except BaseException:  # Ctrl-C must not leave the game at an earlier frame.
            self._replay(first.snapshot, first.held, moves)
            raise
        if _checksum(self._ale) != check:
            self._restore(present.snapshot, present.held)
            self._begin(present.snapshot, None)
            raise RuntimeError(
                "the game cannot be saved here, since playing its last frames again gave another screen or RAM. "
                "Was the emulator changed other than through the methods of `env.ale`?"
            )

    def load(self, recording: Recording) -> None:
        """Goes on from the end of `recording`. If that fails, the game is as it was."""
        self._take_in_buttons()
        before = self._marks or [_Mark(self._snapshot(), snapshots.AT_REST)], self._complete, self._mode
        try:
            try:
                self._adopt_mode(recording.mode)
                self._replay(recording.snapshot, recording.held, recording.moves)
            except (SystemError, RuntimeError, ValueError, MemoryError) as error:
                raise recording.mismatch("the emulator cannot read this state") from error
            if recording.check not in (None, _checksum(self._ale)):
                raise recording.mismatch("replaying the state did not lead to the saved screen and RAM")
        except BaseException:
            marks, complete, mode = before
            self._adopt_mode(mode)
            self._replay(marks[0].snapshot, marks[0].held, _moves(marks))
            self._marks = marks
            self._set_complete(complete)
            raise

    def _adopt_mode(self, mode: int | None) -> None:
        """ALE notes the mode at a reset, outside its snapshot. In Video Checkers that decides who has won."""
        if mode is not None and mode != self._mode:
            self._replay(self._loaded, snapshots.AT_REST, [["setMode", mode], ["reset_game"]])

    def _restore(self, snapshot: bytes, held: snapshots.Held) -> None:
        self._take_in_buttons()
        self._frame_number = None
        if self._knows_layout:
            self._primer.restore(self._ale, self._joystick, snapshot, held)
        else:
            snapshots.restore(self._ale, snapshot)
        self._begin(snapshot, held)

    def _replay(self, snapshot: bytes, held: Any, moves: list[Move], mark_at: Container[int] = ()) -> None:
        self._restore(snapshot, held)
        for index, move in enumerate(moves):
            if index in mark_at:
                self.mark()
            if isinstance(move, int):
                self.play(move)
            else:
                self.call(*move)
        self.mark()


def _frames(marks: list[_Mark]) -> int:
    return sum(mark.frames for mark in marks)


def _redraws(marks: list[_Mark]) -> bool:
    """Whether a replay from the first mark fills both frame buffers. Two frames do, if each is known to be whole."""
    return _frames(marks) >= REDRAW_FRAMES or [mark.frames for mark in marks[-2:]] == [1, 1]


def _moves(marks: list[_Mark]) -> list[Move]:
    return [move for mark in marks for move in mark.moves]


def _checksum(ale: ALEInterface) -> int:
    return zlib.crc32(ale.getRAM().data, zlib.crc32(ale.getScreen().data))
