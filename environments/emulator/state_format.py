"""The emulator's part of a saved state, in each version of its format."""

from __future__ import annotations

import math
import zlib
from typing import Any, NamedTuple

import ale_py

from ..._internal import states
from .snapshots import AT_REST, Held

Move = int | list[Any]  # A frame's button, or the name of a method and its arguments.
SNAPSHOT_ENCODING = "latin-1"  # A snapshot is nearly all digits, so it is kept as text, a character for each byte.
_NUM_BUTTONS, _RAM_SIZE = 18, 128


class EmulatorMismatchError(ValueError):
    """The installed ale-py cannot read a state, or plays it differently."""


def is_move(move: Any) -> bool:
    """Whether `move` is well formed. ALE ends the process at an unknown button."""
    match move:
        case int(button):
            return 0 <= button < _NUM_BUTTONS
        case ["act", int(button), int(strength) | float(strength)]:
            return is_move(button) and -math.inf < strength < math.inf
        case ["setRAM", int(index), int(value)]:
            return 0 <= index < _RAM_SIZE and 0 <= value < 256
        case ["setMode" | "setDifficulty" | "reseed", int(number)]:
            return 0 <= number < 2**32
        case ["reset_game"] | ["restoreState", str()]:
            return True
    return False


def _copied(moves: list[Move]) -> list[Move]:
    return [move.copy() if isinstance(move, list) else move for move in moves]


class SavedGame(NamedTuple):
    """A snapshot, and the moves that lead from it to the saved point."""

    snapshot: bytes
    held: Held
    moves: list[Move]
    mode: int | None  # The game's mode at its last reset. None if the moves hold that reset.
    check: int | None  # The checksum of the screen and RAM at the saved point. None before the first frame.
    ale_py: str = ale_py.__version__

    def as_state(self) -> dict[str, Any]:
        return states.stamp(
            "the emulator",
            snapshot=self.snapshot.decode(SNAPSHOT_ENCODING),
            held=list(self.held),
            moves=_copied(self.moves),
            mode=self.mode,
            check=self.check,
            ale_py=self.ale_py,
        )

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> SavedGame:
        """The two older forms have no stamp, and are read inside that of their game."""
        if "before_reset" in state:
            saved = cls._from_version_1(state)
        elif isinstance(state.get("seal"), int):
            saved = cls._from_version_2(state)
        else:
            with states.reading("the emulator", state):
                saved = cls._from_fields(state)
        states.require(all(map(is_move, [["act", *saved.held], *saved.moves])), "it holds an unknown move")
        return saved

    @classmethod
    def _from_fields(cls, state: dict[str, Any]) -> SavedGame:
        snapshot = str.encode(state["snapshot"], SNAPSHOT_ENCODING, "replace")
        mode = None if state["mode"] is None else states.count(state["mode"], most=2**31)
        return cls(snapshot, tuple(state["held"]), _copied(state["moves"]), mode, state["check"], state["ale_py"])

    @classmethod
    def _from_version_2(cls, state: dict[str, Any]) -> SavedGame:
        saved = cls._from_fields(state)
        rest = repr([saved.held, saved.moves, saved.mode, saved.check]).replace(".0", "")  # Some tools write 1.0 as 1.
        seal = zlib.crc32(rest.encode(), zlib.crc32(saved.snapshot))
        states.require(seal == state["seal"], "the emulator's part fails its checksum")
        return saved

    @classmethod
    def _from_version_1(cls, state: dict[str, Any]) -> SavedGame:
        """Version 1 holds the snapshot from before the game's reset, and every frame's button since."""
        snapshot, buttons, check = state["before_reset"], state["buttons"], state["check"]
        states.require(isinstance(snapshot, bytes) and isinstance(buttons, bytes), "it lacks the game's bytes")
        states.require(check is not None or not buttons, "it lacks the game's checksum")
        moves: list[Move] = [] if check is None else [["reset_game"], *buttons]
        return cls(snapshot, AT_REST, moves, None, check, "0.12.1")  # Version 1 needed this ale-py.

    def mismatch(self, what: str) -> EmulatorMismatchError:
        advice = f"this is {ale_py.__version__}: install ale-py=={self.ale_py}"
        if self.ale_py == ale_py.__version__:
            advice = "this may be another build of that version: use the one that saved it"
        return EmulatorMismatchError(f"{what}. It was saved with ale-py {self.ale_py}, and {advice}")
