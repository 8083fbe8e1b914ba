"""The emulator's part of a saved state, in each version of its format."""

from __future__ import annotations

import zlib
from typing import Any, NamedTuple

import ale_py

from .._internal import states
from .snapshots import AT_REST, Held

Move = int | list[Any]  # A frame's button, or the name of one of METHODS and its arguments.
METHODS = ("act", "reset_game", "restoreState", "setRAM", "setMode", "setDifficulty")
SNAPSHOT_ENCODING = "latin-1"  # A snapshot is nearly all digits, so it is kept as text, a character for each byte.


class EmulatorMismatchError(ValueError):
    """The installed ale-py cannot read a state, or plays it differently."""


class Recording(NamedTuple):
    """A snapshot, and the moves that lead from it to the saved point."""

    snapshot: bytes
    held: Held
    moves: list[Move]
    mode: int | None  # The game's mode at its last reset. None if the moves hold that reset.
    check: int | None  # The checksum of the screen and RAM at the saved point. None before the first frame.
    ale_py: str = ale_py.__version__

    def as_state(self) -> dict[str, Any]:
        plain = {
            "snapshot": self.snapshot.decode(SNAPSHOT_ENCODING),
            "held": list(self.held),
            "moves": [move if isinstance(move, int) else list(move) for move in self.moves],
        }
        return self._asdict() | plain | {"seal": self._seal()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Recording:
        if "before_reset" in state:
            return cls._from_version_1(state)
        snapshot = str.encode(state["snapshot"], SNAPSHOT_ENCODING, "replace")
        recording = cls(snapshot, tuple(state["held"]), *(state[name] for name in cls._fields[2:]))
        known = all(isinstance(move, int) or move[0] in METHODS for move in recording.moves)
        states.require(known and recording._seal() == state["seal"], "the emulator's part fails its checksum")
        return recording

    @classmethod
    def _from_version_1(cls, state: dict[str, Any]) -> Recording:
        """Version 1 holds the snapshot from before the game's reset, and every frame's button since."""
        buttons, check = state["buttons"], state["check"]
        states.require(max(buttons, default=0) <= ale_py.Action.DOWNLEFTFIRE.value, "it holds unknown buttons")
        moves = [] if check is None else [["reset_game"], *buttons]
        return cls(state["before_reset"], AT_REST, moves, None, check, "0.12.1")  # Version 1 needed this ale-py.

    def _seal(self) -> int:
        """Guards against damage, since ALE trusts a snapshot's bytes and ends the process at an unknown button."""
        rest = repr([self.held, self.moves, self.mode, self.check]).replace(".0", "")  # Some tools write 1.0 as 1.
        return zlib.crc32(rest.encode(), zlib.crc32(self.snapshot))

    def mismatch(self, what: str) -> EmulatorMismatchError:
        advice = "use it as it was saved" if self.ale_py == ale_py.__version__ else f"install ale-py=={self.ale_py}"
        return EmulatorMismatchError(
            f"{what}. It was saved with ale-py {self.ale_py}, and this is {ale_py.__version__}: {advice}"
        )
