"""How states and recordings store a point of a game: a snapshot, and the moves made since."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import ale_py

from ..._internal import states
from .snapshots import Held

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
        with states.reading("the emulator", state) as state:
            snapshot, moves = str.encode(state["snapshot"], SNAPSHOT_ENCODING, "replace"), _copied(state["moves"])
            saved = cls(snapshot, tuple(state["held"]), moves, state["mode"], state["check"], state["ale_py"])
        all_moves = [["act", *saved.held], ["setMode", saved.mode or 0], *moves]
        states.require(all(map(is_move, all_moves)), "it holds an unknown move")
        return saved

    def mismatch(self, what: str) -> EmulatorMismatchError:
        advice = f"this is {ale_py.__version__}: install ale-py=={self.ale_py}"
        if self.ale_py == ale_py.__version__:
            advice = "this may be another build of that version: use the one that saved it"
        return EmulatorMismatchError(f"{what}. It was saved with ale-py {self.ale_py}, and {advice}")
