"""One recorded game, and its file. docs/recordings.md describes the format.

A tape holds the emulator's start, the button of every frame, and events between the frames:

    frame    0 . . . 22 . . . . . 512 . . . 730 . . 742 . . . . . 1024 . . 1101
             start   first        check     last    first         check    last

The frames outside an episode are the no-ops and presses that a recipe's wrappers played. So a replay needs no wrapper.
"""

from __future__ import annotations

import dataclasses
import gzip
import json
import string
import zlib
from typing import Any, NamedTuple

import numpy as np

from ..._internal import checks
from ...processors import picture_metadata
from ...processors.repeat import MAX_REPEATS
from ..base import Ending
from ..emulator.emulator import MAX_EPISODE_FRAMES
from ..emulator.state_format import SavedGame, is_move
from ..games import games

SUFFIX = ".game.gz"
FORMAT, VERSION = "framestep game", 1
MAX_FRAMES = 5_000_000  # 23 hours of play.
MAX_BYTES = 32 << 20  # Of the file, and of its text.
_LETTERS = string.ascii_lowercase[:18].encode()  # One for each of ALE's buttons.
_BUTTONS = bytes(range(len(_LETTERS)))
_FRAMES_OF_A_RESET = 100  # Roughly.
_MAX_CRC = 2**32 - 1
_MAX_SCORE = 2.0**53


class Setup(NamedTuple):
    """What all the games of one environment share."""

    game: str
    recipe: dict[str, Any]  # Without the user's own stages.
    own_stages: bool
    repeat: int
    actions: list[int]  # The button of each action.
    ale_cap: int  # The cap that ALE itself kept, or 0.


class First(NamedTuple):
    frame: int
    pictures: list[int]  # A wrapper may pool earlier frames into one picture. These are their fingerprints.
    lives: int


class Last(NamedTuple):
    frame: int
    pictures: list[int]  # Empty if the picture is that of the frame itself.
    ending: int
    discount: float


class Call(NamedTuple):
    frame: int
    move: list[Any]  # A call of one of `env.ale`'s methods.


class Check(NamedTuple):
    frame: int
    checksum: int  # Of the screen and RAM.


Event = First | Last | Call | Check
_EVENTS: dict[str, Any] = {kind.__name__.lower(): kind for kind in (First, Last, Call, Check)}


def fingerprint(frame: np.ndarray) -> int:
    gray = picture_metadata.origin_of(frame).gray
    return zlib.crc32(frame.data, 0 if gray is None else zlib.crc32(gray.data))


@dataclasses.dataclass
class Tape:
    setup: Setup
    start: SavedGame
    buttons: bytearray = dataclasses.field(default_factory=bytearray)
    events: list[Event] = dataclasses.field(default_factory=list)
    score: float = 0.0
    finished: bool = False

    def has_steps(self) -> bool:
        return any(isinstance(event, First) and event.frame < len(self.buttons) for event in self.events)

    def _frames_to_replay(self) -> int:
        moves = [*self.start.moves, *(event.move for event in self.events if isinstance(event, Call))]
        return len(self.buttons) + len(moves) + _FRAMES_OF_A_RESET * moves.count(["reset_game"])

    def pack(self) -> bytes:
        """The content of the game's file."""
        padded = np.frombuffer(b"\xff" + self.buttons + b"\xff", np.uint8)
        [changes] = (padded[1:] != padded[:-1]).nonzero()
        fields = {
            "format": FORMAT,
            "version": VERSION,
            **self.setup._asdict(),
            "finished": self.finished,
            "score": self.score,
            "start": self.start.as_state(),
            "events": [[type(event).__name__.lower(), *event] for event in self.events],
            "buttons": (padded[1:][changes[:-1]] + _LETTERS[0]).tobytes().decode(),
            "holds": (changes[1:] - changes[:-1]).tolist(),
        }
        text = json.dumps(fields, separators=(",", ":")).encode()
        if self._frames_to_replay() > MAX_FRAMES or len(text) > MAX_BYTES:
            raise ValueError(f"it is past the limit of {MAX_FRAMES:,} frames or {MAX_BYTES >> 20} MiB")
        return gzip.compress(text, compresslevel=1, mtime=0)

    @classmethod
    def unpack(cls, packed: bytes) -> Tape:
        """Reverses `pack`, and checks every value. The ValueError's text goes on from the name of the file."""
        fields = _read_json(packed)
        if not isinstance(fields, dict) or fields.get("format") != FORMAT:
            raise ValueError("is not a recorded game")
        if type(version := fields.get("version")) is not int or version != VERSION:
            raise ValueError(f"has format version {version!r:.40}, not {VERSION}: upgrade framestep")
        try:
            buttons = _read_buttons(fields["buttons"], fields["holds"])
            tape = cls(
                _read_setup(fields),
                _read_start(fields["start"]),
                buttons,
                _read_events(fields["events"], len(buttons)),
                _number("score", fields["score"], -_MAX_SCORE, _MAX_SCORE),
                _typed("finished", fields["finished"], bool),
            )
        except KeyError as error:
            raise ValueError(f"is damaged (it lacks {error})") from error
        except (ValueError, TypeError, IndexError, OverflowError, RecursionError) as error:
            raise ValueError(f"is damaged ({error!s:.300})") from error
        if tape._frames_to_replay() > MAX_FRAMES:
            raise ValueError(f"is past the limit of {MAX_FRAMES:,} frames, with those of its calls")
        return tape


def require_size(num_bytes: int) -> None:
    if num_bytes > MAX_BYTES:
        raise ValueError(f"is past the limit of {MAX_BYTES >> 20} MiB for a recorded game")


def _read_json(packed: bytes) -> Any:
    inflater = zlib.decompressobj(wbits=16 + zlib.MAX_WBITS)
    try:
        text = inflater.decompress(packed, MAX_BYTES + 1)
    except zlib.error as error:
        raise ValueError(f"is damaged, or is not a recorded game ({error})") from error
    require_size(len(text))
    if not inflater.eof or inflater.unused_data:
        raise ValueError("has other bytes after its end" if inflater.eof else "is cut off")
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"is not a recorded game ({error})") from error


def _typed(name: str, value: Any, kind: type) -> Any:
    if type(value) is not kind:
        raise ValueError(f"{name} must be a {kind.__name__}, got {value!r:.100}")
    return value


def _number(name: str, value: Any, least: float, most: float) -> float:
    if type(value) not in (int, float) or not least <= value <= most:
        raise ValueError(f"{name} must be a number from {least:g} to {most:g}, got {value!r:.100}")
    return float(value)


def _integers(name: str, values: Any, longest: int, least: int, most: int) -> list[int]:
    if not 1 <= len(_typed(name, values, list)) <= longest:
        raise ValueError(f"{name} must have from 1 to {longest:,} entries, got {len(values):,}")
    if set(map(type, values)) != {int} or min(values) < least or max(values) > most:
        raise ValueError(f"{name} must be whole numbers from {least} to {most:,}")
    return values


def _read_setup(fields: dict[str, Any]) -> Setup:
    return Setup(
        checks.choice("game", fields["game"], games()),
        _typed("recipe", fields["recipe"], dict),
        _typed("own_stages", fields["own_stages"], bool),
        checks.integer("repeat", fields["repeat"], 1, MAX_REPEATS),
        _integers("actions", fields["actions"], len(_BUTTONS), 0, _BUTTONS[-1]),
        checks.integer("ale_cap", fields["ale_cap"], 0, MAX_EPISODE_FRAMES),
    )


def _read_start(state: Any) -> SavedGame:
    start = SavedGame.from_state(_typed("start", state, dict))
    if start.moves[-1:] != [["reset_game"]]:
        raise ValueError("its start is not that of a game")
    return start


def _read_buttons(text: Any, holds: Any) -> bytearray:
    letters = _typed("buttons", text, str).encode()
    if letters.translate(None, _LETTERS) or len(letters) != len(_typed("holds", holds, list)):
        raise ValueError("buttons must have one letter from a to r for each of the holds")
    if holds and sum(_integers("holds", holds, MAX_FRAMES, 1, MAX_FRAMES)) > MAX_FRAMES:
        raise ValueError(f"it has {sum(holds):,} frames, past the limit of {MAX_FRAMES:,}")
    return bytearray(np.repeat(np.frombuffer(letters, np.uint8) - _LETTERS[0], holds).data)


def _read_events(rows: Any, num_frames: int) -> list[Event]:
    events: list[Event] = []
    episode_start = None
    for kind, *values in _typed("events", rows, list):
        event = _EVENTS[checks.choice("event", kind, _EVENTS)](*values)
        checks.integer("an event's frame", event.frame, events[-1].frame if events else 0, num_frames)
        match event:
            case First():
                _integers("pictures", event.pictures, MAX_REPEATS, 0, _MAX_CRC)
                checks.integer("lives", event.lives, -(2**31), 2**31 - 1)
                if episode_start is not None:
                    raise ValueError(f"an episode begins at frame {event.frame} inside another")
                episode_start = event.frame
            case Last():
                if event.pictures != []:
                    _integers("pictures", event.pictures, MAX_REPEATS, 0, _MAX_CRC)
                checks.integer("ending", event.ending, 1, sum(ending.value for ending in Ending))
                _number("discount", event.discount, 0, 1)
                if episode_start in (None, event.frame):
                    raise ValueError(f"an episode ends at frame {event.frame} before it has begun")
                episode_start = None
            case Call() if isinstance(event.move, int) or not is_move(event.move):
                raise ValueError(f"{event.move!r:.100} is not a call that ALE takes")
            case Check():
                checks.integer("a checksum", event.checksum, 0, _MAX_CRC)
        events.append(event)
    return events
