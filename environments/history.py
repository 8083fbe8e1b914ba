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

import contextlib
import dataclasses
import functools
import warnings
import weakref
import zlib
from collections.abc import Callable, Container, Iterator
from typing import Any

import ale_py
from ale_py import ALEInterface

from .._internal import states
from . import snapshots
from .emulator_state import SNAPSHOT_ENCODING, Move, SavedGame, is_move
from .snapshot_layout import Layout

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

    Attributes:
        listener: Is given each batch of moves, while ALE stands at their end: a bytearray of buttons, which it must
            copy, or a list of one other move, `["loadROM"]` too. It gets None when the game has jumped, by a `load`
            or because moves were lost. The replays inside `save` and `load` do not reach it.
    """

    def __init__(self, ale: ALEInterface) -> None:
        self._owner: Any = weakref.ref(ale)  # With a reference cycle, ale-py would report a leak at exit.
        self.buttons, self._usual_interval = bytearray(), FRAMES_BETWEEN_MARKS
        self.listener: Callable[[Any], object] | None = None

    @property
    def _ale(self) -> ALEInterface:
        return self._owner()

    def start(self) -> None:
        """Begins with a game that has just been loaded."""
        self._stickiness = self._ale.getFloat("repeat_action_probability")
        self._loaded = self._snapshot()
        self._mode = ale_py.ALEState(self._loaded).getCurrentMode()  # The game's mode at the last reset.
        self._layout = _layout_of(self._ale)
        if self._layout:
            self._primer = snapshots.Primer(snapshots.as_bytes(self._ale.cloneState()))
        # In these cases only a snapshot from just before a reset is of use.
        self._replays_whole_games = self._layout is None or self._layout.loses_counters
        self._begin(self._loaded, snapshots.AT_REST)
        self._tell([["loadROM"]])

    def _tell(self, moves: Any) -> None:
        if self.listener is not None:
            self.listener(moves)

    @contextlib.contextmanager
    def _unheard(self) -> Iterator[None]:
        listener = self.listener
        try:
            self.listener = None
            yield
        finally:
            self.listener = listener

    def _snapshot(self) -> bytes:
        return snapshots.as_bytes(self._ale.cloneState(include_rng=self._stickiness > 0))

    def _joystick_at(self, snapshot: bytes, held: snapshots.Held | None) -> snapshots.Joystick:
        # A replay of a whole game needs no held action, since its reset lets go of it.
        return snapshots.Joystick(self._stickiness if self._layout else 0, snapshot, held)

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
        """Calls one of ALE's methods that change the game, or "reseed", which seeds the sticky actions anew."""
        ale = self._ale
        self.hand_over()
        if method == "reset_game":
            # A reset rebuilds everything except an unfinished frame, so nothing before it is needed.
            snapshot = self._snapshot()
            if not self._layout or snapshots.frame_is_finished(snapshot):
                self._begin(snapshot, snapshots.AT_REST)
        elif not self._marks or self._marks[-1].frames >= self.mark_interval:
            self.mark()
        before, self._frame_number = ale.getFrameNumber(), None
        result = None
        try:
            if method == "restoreState":
                snapshots.restore(ale, arguments[0].encode(SNAPSHOT_ENCODING))
            elif method == "reseed":
                snapshots.restore(ale, self._reseeded(arguments[0]))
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
            self._joystick = self._joystick_at(self._snapshot(), self._joystick.held)
            self._screen_is_stale |= method == "restoreState"
        elif method == "reset_game":
            frames, snapshot = REDRAW_FRAMES, self._snapshot()
            self._joystick = self._joystick_at(snapshot, snapshots.AT_REST)
            self._mode = ale_py.ALEState(snapshot).getCurrentMode()
        self._note([[method, *arguments]], frames)
        if method == "reset_game":
            self.mark()
        return result

    def _reseeded(self, seed: int) -> bytes:
        if self._layout is None or self._layout.loses_counters:
            raise ValueError(
                "the sticky actions of this game cannot be seeded in mid-game, since the snapshots of "
                f"ale-py {ale_py.__version__} do not allow it: leave out `seed`, or set sticky_actions=0"
            )
        return self._layout.reseeded(self._snapshot(), seed)

    def hand_over(self) -> None:
        """Takes in the buttons that were played since the last call, and gives them to the listener."""
        before, self._frame_number = self._frame_number, None
        frames = -1 if before is None else self._ale.getFrameNumber() - before
        if frames == len(self.buttons) or (0 <= frames < len(self.buttons) and self._ale.game_over()):
            self._joystick.follow(self.buttons)
            self._note(self.buttons, frames)
        else:  # An exception such as Ctrl-C came between a move and its record.
            self._begin(self._snapshot(), None)
            self._tell(None)

    def _note(self, moves: Any, frames: int) -> None:
        if self._marks:
            self._marks[-1].moves += moves
            self._marks[-1].frames += frames
        self._screen_is_stale &= not frames
        self._tell(moves)
        self.buttons.clear()
        self._frame_number = self._ale.getFrameNumber()

    def mark(self) -> None:
        """Takes a snapshot if the last frame was an ordinary one, and drops the marks that are no longer needed."""
        self.hand_over()
        marks, held = self._marks, self._joystick.held
        if self._replays_whole_games or self._screen_is_stale or held is None or (marks and not marks[-1].frames):
            return
        snapshot = self._snapshot()
        if snapshots.frame_is_ordinary(snapshot):
            while _redraws(marks[1:]):
                del marks[0]
            self._set_complete(self._complete or _redraws(marks))
            marks.append(_Mark(snapshot, held))

    def checksum(self) -> int:
        """Of the present screen and RAM."""
        return zlib.crc32(self._ale.getRAM().data, zlib.crc32(self._ale.getScreen().data))

    def outline(self) -> SavedGame | None:
        """The game up to the last `hand_over`, with no replay to shorten it. None if moves were lost."""
        if not self._complete:
            return None
        first, check = self._marks[0], self.checksum() if _frames(self._marks) else None
        return SavedGame(first.snapshot, first.held, _moves(self._marks), self._mode, check)

    def save(self) -> SavedGame:
        self._usual_interval = FRAMES_BETWEEN_MARKS_ONCE_SAVED
        self._set_complete(self._complete)  # Updates `mark_interval`, which is stored since every step reads it.
        self.mark()
        if self._complete and _frames(self._marks) > MAX_SHORT_REPLAY and not self._marks[-1].moves:
            self._shorten()
        if (saved := self.outline()) is None:
            raise RuntimeError(
                "the game cannot be saved here, since a step was interrupted, as by Ctrl-C: "
                "take a few more steps or reset, and save then"
            )
        return saved

    def _shorten(self) -> None:
        """Plays the latest moves again, to set marks just before the present."""
        first, present, moves, check = self._marks[0], self._marks[-1], _moves(self._marks), self.checksum()
        frame_indices = [index for index, move in enumerate(moves) if isinstance(move, int) or move[0] == "act"]
        with self._unheard(), states.undone_on_error(self._position, self._return_to):
            self._replay(first.snapshot, first.held, moves, mark_at=frame_indices[-REDRAW_FRAMES:])
        if self.checksum() != check:
            self._restore(present.snapshot, present.held)
            self._begin(present.snapshot, None)
            self._tell(None)
            raise RuntimeError(
                "the game cannot be saved here, since playing its last frames again gave another screen or RAM. "
                "Was the emulator changed other than through the methods of `env.ale`?"
            )

    def load(self, saved: SavedGame, seed: int | None = None) -> None:
        """Goes on from the end of `saved`, with ALE's `seed` if there is one. If that fails, the game is as it was."""
        seed = seed if 0 < self._stickiness < 1 else None
        if seed is not None and self._replays_whole_games:
            self._reseeded(seed)  # Refuses, before anything has changed.
        self.hand_over()
        with self._unheard(), states.undone_on_error(self._position, self._return_to):
            try:
                snapshot, moves = self._adopted(saved.snapshot), list(map(self.check_move, saved.moves))
                self._adopt_mode(saved.mode)
                self._replay(snapshot, saved.held, moves)
            except (SystemError, RuntimeError, ValueError, TypeError, MemoryError) as error:
                raise saved.mismatch("the emulator cannot read this state") from error
            if saved.check not in (None, self.checksum()):
                raise saved.mismatch("replaying the state did not lead to the saved screen and RAM")
        self._tell(None)
        if seed is not None:
            self.call("reseed", seed % 2**32)

    def check_move(self, move: Any) -> Move:
        """A stored move as this ale-py takes it. Raises ValueError unless it is safe to play."""
        if not is_move(move):
            raise ValueError(f"{move!r:.100} is no move")
        if isinstance(move, int) or move[0] != "restoreState":
            return move
        return [move[0], self._adopted(move[1].encode(SNAPSHOT_ENCODING)).decode(SNAPSHOT_ENCODING)]

    def _adopted(self, snapshot: bytes) -> bytes:
        return self._layout.adopt(snapshot) if self._layout else snapshot

    def _position(self) -> tuple[list[_Mark], bool, int]:
        return self._marks or [_Mark(self._snapshot(), snapshots.AT_REST)], self._complete, self._mode

    def _return_to(self, position: tuple[list[_Mark], bool, int]) -> None:
        marks, complete, mode = position
        self._adopt_mode(mode)
        self._replay(marks[0].snapshot, marks[0].held, _moves(marks))
        self._marks = marks
        self._set_complete(complete)

    def _adopt_mode(self, mode: int | None) -> None:
        """ALE notes the mode at a reset, outside its snapshot. In Video Checkers that decides who has won."""
        if mode is not None and mode != self._mode:
            self._replay(self._loaded, snapshots.AT_REST, [["setMode", mode], ["reset_game"]])

    def _restore(self, snapshot: bytes, held: snapshots.Held) -> None:
        self.hand_over()
        self._frame_number = None
        if self._layout:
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


def _layout_of(ale: ALEInterface) -> Layout | None:
    try:
        return Layout(snapshots.as_bytes(ale.cloneState(include_rng=True)))
    except ValueError:
        _warn_of_unknown_layout()
        return None


@functools.cache
def _warn_of_unknown_layout() -> None:
    warnings.warn(
        f"framestep does not know the snapshots of ale-py {ale_py.__version__}. Games play as ever, but each restore "
        "replays its whole game, and states from another ale-py may not open: upgrade framestep",
        stacklevel=1,
    )
