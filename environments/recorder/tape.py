"""One recorded game, and its file.

A tape holds the emulator's start, the button of every frame, and events between the frames:

    frame    0 . . . 22 . . . . . 512 . . . 730 . . 742 . . . . . 1024 . . 1101
             start   first        check     last    first         check    last

The frames outside an episode are the no-ops and presses that a recipe's wrappers played. So a replay needs no wrapper.
"""

from __future__ import annotations

import dataclasses
import gzip
import json
import zlib
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta

from ..._internal import checks
from ..._internal.migrations.recordings import migrated
from ...processors import picture_metadata
from ...processors.repeat import MAX_REPEATS
from ..emulator.emulator import MAX_EPISODE_FRAMES
from ..emulator.state_format import SavedGame, is_move
from ..games import games

SUFFIX = ".game.gz"
FORMAT, VERSION = "framestep game", 2
MAX_FRAMES = 5_000_000  # 23 hours of play.
MAX_BYTES = 32 << 20  # Of the file, and of its text.
_FRAMES_OF_A_RESET = 100  # Roughly.
_NUM_BUTTONS, _FIRST_LETTER = 18, ord("a")

_Frame = Annotated[int, Meta(ge=0, le=MAX_FRAMES)]
_Checksum = Annotated[int, Meta(ge=0, lt=2**32)]
_Score = Annotated[float, Meta(ge=-(2**53), le=2**53)]
_Button = Annotated[int, Meta(ge=0, lt=_NUM_BUTTONS)]
Row = dict[str, str | int | float | None]  # The cells of a score file's row, by column.


class Setup(msgspec.Struct):
    """What all the games of one environment share."""

    game: str
    recipe: dict[str, Any]  # Without the user's own stages.
    own_stages: bool
    repeat: Annotated[int, Meta(ge=1, le=MAX_REPEATS)]
    actions: Annotated[list[_Button], Meta(min_length=1, max_length=_NUM_BUTTONS)]  # The button of each action.
    ale_cap: Annotated[int, Meta(ge=0, le=MAX_EPISODE_FRAMES)]  # The frame limit that ALE itself kept, or 0.


class _Event(msgspec.Struct, array_like=True, tag=str.lower, forbid_unknown_fields=True):
    frame: _Frame


class First(_Event):
    # A wrapper may pool earlier frames into one picture. These are their fingerprints.
    pictures: Annotated[list[_Checksum], Meta(min_length=1, max_length=MAX_REPEATS)]
    lives: Annotated[int, Meta(ge=-(2**31), lt=2**31)]


class Last(_Event):
    pictures: Annotated[list[_Checksum], Meta(max_length=MAX_REPEATS)]  # Empty if it shows the frame itself.
    ending: Annotated[int, Meta(ge=1, le=7)]  # The value of an `Ending`.


class Call(_Event):
    move: list[Any]  # A call of one of `env.ale`'s methods.


class Check(_Event):
    checksum: _Checksum  # Of the screen and RAM.


Event = First | Last | Call | Check


class _Play(msgspec.Struct):
    """The fields of a file beside those of its `Setup`."""

    finished: bool
    score: _Score | None
    raw_return: _Score | None
    seed: Annotated[int, Meta(ge=0)] | None
    row: Row | None
    start: dict[str, Any]
    events: list[Event]
    buttons: Annotated[str, Meta(pattern=r"\A[a-r]*\Z")]
    holds: list[Annotated[int, Meta(ge=1, le=MAX_FRAMES)]]


def fingerprint(frame: np.ndarray) -> int:
    gray = picture_metadata.origin_of(frame).gray
    return zlib.crc32(frame.data, 0 if gray is None else zlib.crc32(gray.data))


@dataclasses.dataclass
class Tape:
    """A game, up to its end or to the present.

    Attributes:
        seed: The seed of which this is the first game, if any.
        score: The true score. None if only a replay can tell it.
        raw_return: The sum of ALE's rewards, or None likewise.
        row: What `evaluate` has written about the game.
    """

    setup: Setup
    start: SavedGame
    seed: int | None
    buttons: bytearray = dataclasses.field(default_factory=bytearray)
    events: list[Event] = dataclasses.field(default_factory=list)
    finished: bool = False
    score: float | None = None
    raw_return: float | None = None
    row: Row | None = None

    def has_steps(self) -> bool:
        return any(isinstance(event, First) and event.frame < len(self.buttons) for event in self.events)

    def boundaries(self) -> list[First | Last]:
        """Each episode's First and Last in turn. In an unfinished game the final Last may be missing."""
        return [event for event in self.events if isinstance(event, First | Last)]

    def calls(self) -> list[list[Any]]:
        return [event.move for event in self.events if isinstance(event, Call)]

    def _require_length(self) -> None:
        moves = [*self.start.moves, *self.calls()]
        _require_frames(len(self.buttons) + len(moves) + _FRAMES_OF_A_RESET * moves.count(["reset_game"]))

    def pack(self) -> bytes:
        """The content of the game's file."""
        self._require_length()
        padded = np.frombuffer(b"\xff" + self.buttons + b"\xff", np.uint8)
        [changes] = (padded[1:] != padded[:-1]).nonzero()
        play = _Play(
            self.finished,
            self.score,
            self.raw_return,
            self.seed,
            self.row,
            self.start.as_state(),
            self.events,
            buttons=(padded[1:][changes[:-1]] + _FIRST_LETTER).tobytes().decode(),
            holds=(changes[1:] - changes[:-1]).tolist(),
        )
        fields = {"format": FORMAT, "version": VERSION, **msgspec.to_builtins(self.setup), **msgspec.to_builtins(play)}
        text = json.dumps(fields, separators=(",", ":")).encode()  # msgspec would write an infinite setting as null.
        require_size(len(text))
        return gzip.compress(text, compresslevel=1, mtime=0)

    @classmethod
    def unpack(cls, packed: bytes) -> Tape:
        """Reverses `pack`, and checks every value. The ValueError's text goes on from the name of the file."""
        fields = migrated(_read_fields(packed))
        try:
            setup, play = msgspec.convert(fields, Setup), msgspec.convert(fields, _Play)
            checks.choice("game", setup.game, games())
            start, num_frames = SavedGame.from_state(play.start), sum(play.holds)
            _check_fit(play, start, num_frames)
        except (msgspec.ValidationError, ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
            raise ValueError(f"is damaged ({error!s:.300})") from error
        _require_frames(num_frames)
        buttons = bytearray(np.repeat(np.frombuffer(play.buttons.encode(), np.uint8) - _FIRST_LETTER, play.holds).data)
        tape = cls(setup, start, play.seed, buttons, play.events, play.finished, play.score, play.raw_return, play.row)
        tape._require_length()
        return tape


def with_row(packed: bytes, row: Row) -> bytes:
    """The content of a game's file, which now names the row of a score file that the game has earned."""
    return dataclasses.replace(Tape.unpack(packed), row=row).pack()


def require_size(num_bytes: int) -> None:
    if num_bytes > MAX_BYTES:
        raise ValueError(f"is past the limit of {MAX_BYTES >> 20} MiB for a recorded game")


def _require_frames(num_frames: int) -> None:
    if num_frames > MAX_FRAMES:
        raise ValueError(f"is past the limit of {MAX_FRAMES:,} frames for a recorded game")


def _read_fields(packed: bytes) -> dict[str, Any]:
    inflater = zlib.decompressobj(wbits=16 + zlib.MAX_WBITS)
    try:
        text = inflater.decompress(packed, MAX_BYTES + 1)
    except zlib.error as error:
        raise ValueError(f"is damaged, or is not a recorded game ({error})") from error
    require_size(len(text))
    if not inflater.eof or inflater.unused_data:
        raise ValueError("has other bytes after its end" if inflater.eof else "is cut off")
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"is not a recorded game ({error})") from error
    if not isinstance(fields, dict) or fields.get("format") != FORMAT:
        raise ValueError("is not a recorded game")
    if type(version := fields.get("version")) is not int or not 1 <= version <= VERSION:
        raise ValueError(f"has format version {version!r:.40}, not {VERSION}: upgrade framestep")
    return fields


def _check_fit(play: _Play, start: SavedGame, num_frames: int) -> None:
    """What the types of the fields do not say."""
    if start.moves[-1:] != [["reset_game"]]:
        raise ValueError("its start is not that of a game")
    if len(play.buttons) != len(play.holds):
        raise ValueError(f"it has {len(play.buttons):,} buttons for {len(play.holds):,} holds")
    frame, episode_start = 0, None
    for event in play.events:
        frame = checks.integer("an event's frame", event.frame, frame, num_frames)
        match event:
            case First() if episode_start is not None:
                raise ValueError(f"an episode begins at frame {frame} inside another")
            case Last() if episode_start in (None, frame):
                raise ValueError(f"an episode ends at frame {frame} before it has begun")
            case First() | Last():
                episode_start = frame if isinstance(event, First) else None
            case Call() if not is_move(event.move):
                raise ValueError(f"{event.move!r:.100} is not a call that ALE takes")
