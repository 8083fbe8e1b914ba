"""An emulator's recent past, from which its present is rebuilt exactly.

ALE's snapshot has no pictures. So a state is a snapshot from a few frames ago, and the moves made since:

    frame    0 . . . . . . . 128 . . . . . . . 256 . . . . 296 . . 300
             mark            mark              mark        mark    saved here
                                                           '------ the state

A snapshot on every step would slow the game, so marks are far apart. Saving replays from the last one to set the
mark that it needs, unless an earlier save or restore has left one nearby, as in a search.
"""

from __future__ import annotations

import dataclasses
import zlib
from typing import Any

import ale_py
from ale_py import ALEInterface

from . import snapshots

FRAMES_BETWEEN_MARKS = 128
REDRAW_FRAMES = 4  # Enough to draw both of ALE's frame buffers twice.
MAX_SHORT_REPLAY = 8

Move = int | list[Any]  # A frame's button, or a method's name and its arguments.
_METHODS = ("act", "reset_game", "restoreState", "setRAM", "setMode", "setDifficulty")
_TEXT = "latin-1"  # A snapshot is nearly all digits, so it is kept as it is, a character for each byte.


class EmulatorMismatchError(ValueError):
    """A state is intact, but this ale-py cannot read it or plays it differently."""


@dataclasses.dataclass
class _Mark:
    snapshot: bytes
    held: snapshots.Held
    moves: list[Move] = dataclasses.field(default_factory=list)  # Up to the next mark.
    frames: int = 0


class RecordedALE(ALEInterface):
    """ALE's own interface. Each call that changes the game becomes part of its state."""

    def __init__(self) -> None:
        super().__init__()
        self.history = History(self)

    def loadROM(self, rom: Any) -> None:  # noqa: N802
        super().loadROM(rom)
        self.history.start()

    def act(self, action: Any, paddle_strength: float = 1.0) -> int:
        return self.history.call("act", int(getattr(action, "value", action)), float(paddle_strength))

    def reset_game(self) -> None:
        self.history.call("reset_game")

    def restoreState(self, state: ale_py.ALEState) -> None:  # noqa: N802
        self.history.call("restoreState", snapshots.as_bytes(state).decode(_TEXT))

    restoreSystemState = restoreState  # noqa: N815

    def setRAM(self, index: int, value: int) -> None:  # noqa: N802
        self.history.call("setRAM", int(index), int(value))

    def setMode(self, mode: int) -> None:  # noqa: N802
        self.history.call("setMode", int(mode))

    def setDifficulty(self, difficulty: int) -> None:  # noqa: N802
        self.history.call("setDifficulty", int(difficulty))


class History:
    """The moves made in `ale` since a snapshot that is old enough to rebuild the present from.

    Whoever plays frames past `call` adds their buttons to `buttons`, and calls `mark` before that grows much longer
    than FRAMES_BETWEEN_MARKS.
    """

    def __init__(self, ale: ALEInterface) -> None:
        self._ale = ale
        self.buttons = bytearray()

    def start(self) -> None:
        """Begins with a game that has just been loaded."""
        self._stickiness = self._ale.getFloat("repeat_action_probability")
        self._loaded = self._snapshot()
        self._mode = ale_py.ALEState(self._loaded).getCurrentMode()  # That of the last reset.
        self._primer = snapshots.Primer(snapshots.as_bytes(self._ale.cloneState()))
        self._begin(self._loaded, snapshots.AT_REST)

    def _snapshot(self) -> bytes:
        return snapshots.as_bytes(self._ale.cloneState(include_rng=self._stickiness > 0))

    def _begin(self, snapshot: bytes, held: snapshots.Held | None) -> None:
        """Forgets all before the present, which is `snapshot`. `held` is None if the way here is unknown."""
        self._marks = [] if held is None else [_Mark(snapshot, held)]
        self._complete = held is not None  # Whether a replay from the first mark rebuilds the present.
        self._joystick = snapshots.Joystick(self._stickiness, snapshot, held)
        self._screen_is_stale = False
        self.buttons.clear()
        self._frame_number: int | None = self._ale.getFrameNumber()  # None while the record is being changed.

    def play(self, button: int) -> int:
        """Plays one frame, and returns its reward."""
        if len(self.buttons) >= FRAMES_BETWEEN_MARKS:
            self.mark()
        self.buttons.append(button)
        return ALEInterface.act(self._ale, button)

    def call(self, method: str, *arguments: Any) -> Any:
        """Calls one of ALE's methods that change the game."""
        ale = self._ale
        self._take_in_buttons()
        if method == "reset_game":
            # A reset rebuilds everything except an unfinished frame, so nothing before it is needed.
            if snapshots.frame_is_finished(snapshot := self._snapshot()):
                self._begin(snapshot, snapshots.AT_REST)
        elif not self._marks or self._marks[-1].frames >= FRAMES_BETWEEN_MARKS:
            self.mark()
        before, self._frame_number = ale.getFrameNumber(), None
        try:
            if method == "restoreState":
                result = snapshots.restore(ale, arguments[0].encode(_TEXT))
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
            self._joystick = snapshots.Joystick(self._stickiness, self._snapshot(), self._joystick.held)
            self._screen_is_stale = True
        elif method == "reset_game":
            frames, snapshot = REDRAW_FRAMES, self._snapshot()
            self._joystick = snapshots.Joystick(self._stickiness, snapshot, snapshots.AT_REST)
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
        if self._screen_is_stale or held is None or (marks and not marks[-1].frames):
            return
        snapshot = self._snapshot()
        if snapshots.frame_is_finished(snapshot) and snapshots.frame_is_drawn(snapshot):
            while _frames(marks[1:]) >= REDRAW_FRAMES:
                del marks[0]
            self._complete |= _frames(marks) >= REDRAW_FRAMES
            marks.append(_Mark(snapshot, held))

    def get_state(self) -> dict[str, Any]:
        self.mark()
        if not self._complete:
            raise RuntimeError(
                "the game cannot be saved here, since a step was interrupted, as by Ctrl-C: "
                "take a few more steps or reset, and save then"
            )
        check = _checksum(self._ale) if _frames(self._marks) else None
        if _frames(self._marks) > MAX_SHORT_REPLAY and not self._marks[-1].moves:
            self._shorten(check)
        first = self._marks[0]
        state = {
            "snapshot": first.snapshot.decode(_TEXT),
            "held": list(first.held),
            "moves": [move if isinstance(move, int) else [*move] for move in _moves(self._marks)],
            "mode": self._mode,
            "check": check,
        }
        return state | {"seal": _seal(state), "ale_py": ale_py.__version__}

    def _shorten(self, check: int | None) -> None:
        """Plays the latest moves again, to set a mark just before the present."""
        first, present, moves = self._marks[0], self._marks[-1], _moves(self._marks)
        frame_indices = [index for index, move in enumerate(moves) if isinstance(move, int) or move[0] == "act"]
        try:
            self._replay(first.snapshot, first.held, moves, mark_at=min(frame_indices[-REDRAW_FRAMES:], default=None))
        except BaseException:  # Ctrl-C must not leave the game in its past.
            self._replay(first.snapshot, first.held, moves)
            raise
        if _checksum(self._ale) != check:
            self._restore(present.snapshot, present.held)
            self._begin(present.snapshot, None)
            raise RuntimeError(
                "the game cannot be saved here, since playing its last frames again gave another screen or RAM. "
                "Was the emulator changed other than through the methods of `env.ale`?"
            )

    def set_state(self, state: dict[str, Any]) -> None:
        """Goes on from `state`. If that fails, the game is as it was."""
        if "before_reset" in state:
            snapshot, held, moves, mode = _read_version_1(state)
        elif state["seal"] != _seal(state) or any(move[0] not in _METHODS for move in _calls(state["moves"])):
            raise LookupError("the emulator's part does not match its checksum")
        else:
            snapshot, held, moves = state["snapshot"].encode(_TEXT), tuple(state["held"]), state["moves"]
            mode = state["mode"]
        check = state["check"]

        self._take_in_buttons()
        before = self._marks or [_Mark(self._snapshot(), snapshots.AT_REST)], self._complete, self._mode
        try:
            try:
                self._adopt_mode(mode)
                self._replay(snapshot, held, moves)
            except (SystemError, RuntimeError, ValueError, MemoryError) as error:
                raise _mismatch("the emulator cannot read this state", state) from error
            if check is not None and check != _checksum(self._ale):
                raise _mismatch("replaying the state did not lead to the saved screen and RAM", state)
        except BaseException:
            marks, complete, mode = before
            self._adopt_mode(mode)
            self._replay(marks[0].snapshot, marks[0].held, _moves(marks))
            self._marks, self._complete = marks, complete
            raise

    def _adopt_mode(self, mode: int | None) -> None:
        """ALE notes the mode at a reset, outside its snapshot. In Video Checkers that decides who has won."""
        if mode is not None and mode != self._mode:
            self._replay(self._loaded, snapshots.AT_REST, [["setMode", mode], ["reset_game"]])

    def _restore(self, snapshot: bytes, held: snapshots.Held) -> None:
        self._take_in_buttons()
        self._frame_number = None
        self._primer.restore(self._ale, self._joystick, snapshot, held)
        self._begin(snapshot, held)

    def _replay(self, snapshot: bytes, held: Any, moves: list[Move], mark_at: int | None = None) -> None:
        self._restore(snapshot, held)
        for index, move in enumerate(moves):
            if index == mark_at:
                self.mark()
            if isinstance(move, int):
                self.play(move)
            else:
                self.call(*move)
        self.mark()


def _frames(marks: list[_Mark]) -> int:
    return sum(mark.frames for mark in marks)


def _moves(marks: list[_Mark]) -> list[Move]:
    return [move for mark in marks for move in mark.moves]


def _calls(moves: list[Move]) -> list[list[Any]]:
    return [move for move in moves if not isinstance(move, int)]


def _checksum(ale: ALEInterface) -> int:
    return zlib.crc32(ale.getRAM(), zlib.crc32(ale.getScreen()))


def _seal(state: dict[str, Any]) -> int:
    """Guards against damage, since ALE trusts a snapshot's bytes and ends the process at an unknown button."""
    rest = [state[name] for name in ("held", "moves", "mode", "check")]
    return zlib.crc32(f"{state['snapshot']}{rest}".encode())


def _read_version_1(state: dict[str, Any]) -> tuple[bytes, Any, list[Move], None]:
    """It has the snapshot from before the game's reset, and every frame's button since."""
    if max(state["buttons"], default=0) > ale_py.Action.DOWNLEFTFIRE.value:
        raise LookupError("it holds buttons that do not exist")
    moves = [] if state["check"] is None else [["reset_game"], *state["buttons"]]
    return state["before_reset"], snapshots.AT_REST, moves, None


def _mismatch(what: str, state: dict[str, Any]) -> EmulatorMismatchError:
    saved_with = state.get("ale_py", "0.12.1")  # The only release that could save version 1.
    advice = "use it as it was saved" if saved_with == ale_py.__version__ else f"install ale-py=={saved_with}"
    return EmulatorMismatchError(
        f"{what}. It was saved with ale-py {saved_with}, and this is {ale_py.__version__}: {advice}"
    )
