"""The bytes of ALE's snapshot: where its parts lie, and how another build's snapshot is checked and converted.

    header, ROM's MD5 | console's generator | CPU, RAM, video chip | sound, cartridge, counters | sticky generator | end

Each chip's part starts with its name, and goes on in words of four bytes. After ale-py 0.12.1 the video chip has one
more word, though the version's number may be the same. The generators depend on the C++ library: see `twister.py`.
"""

from __future__ import annotations

import struct
from typing import NamedTuple

from . import twister

SYSTEM, CPU, MEMORY, VIDEO = b"\6\0\0\0System", b"\x08\0\0\0M6502Low", b"\5\0\0\0M6532", b"\3\0\0\0TIA"
_SOUND, _CARTRIDGE = b"\x08\0\0\0TIASound", b"Cartridge"
_TRUE, _FALSE = b"\xb2\xfa\xb1\xfa", b"\xd2\xba\xd1\xba"
_HEADER_SIZE, _SYSTEM_START, _GENERATOR_START, _END_SIZE = 24, 64, 78, 8
_CHIP_STARTS, _CHIPS_SIZE = {CPU: 0, MEMORY: 68, VIDEO: 621}, 844
_MINIATURE_GOLF = b"df62a658496ac98a3aa4a6ee5719c251"

# ALE uses some words as sizes and indices without checking them. These are their ranges, by their place after a name.
_CHIP_RANGES = {
    MEMORY: {0: (128, 128)},  # The size of the RAM.
    VIDEO: dict.fromkeys(range(30, 35), (0, 15)) | dict.fromkeys(range(41, 46), (0, 159)),  # Speeds and positions.
}
_CARTRIDGE_RANGES = {  # The banks in use, and the sizes of arrays.
    b"CartridgeF8": {0: (0, 1)},
    b"CartridgeF6": {0: (0, 3)},
    b"CartridgeF8SC": {0: (0, 1), 1: (128, 128)},
    b"CartridgeF6SC": {0: (0, 3), 1: (128, 128)},
    b"CartridgeE0": {0: (4, 4)} | dict.fromkeys(range(1, 5), (0, 7)),
    b"CartridgeDPC": {0: (0, 1), 37: (3, 3)}
    | dict.fromkeys((1, 10, 19, 28), (8, 8))
    | dict.fromkeys(range(20, 28), (0, 2047)),
}


class Parts(NamedTuple):
    """A snapshot, taken apart wherever builds or settings differ."""

    header: bytes
    system: bytes  # The ROM's MD5, and the console's clock.
    console_generator: bytes
    chips: bytes
    later_word: bytes  # Empty up to ale-py 0.12.1.
    game: bytes  # The sound chip, the cartridge and ALE's counters for this game.
    sticky_generator: bytes  # Empty if it was left out.
    end: bytes

    @classmethod
    def of(cls, snapshot: bytes) -> Parts:
        """Raises ValueError if the layout is unknown."""
        body_end = len(snapshot) - _END_SIZE
        chips = _GENERATOR_START + 4 + _word(snapshot, _GENERATOR_START)
        game = snapshot.index(_SOUND, chips)
        sticky = body_end if snapshot.endswith(_FALSE, 0, body_end) else snapshot.rindex(b"\0", 0, body_end) + 1
        parts = cls(
            snapshot[:_HEADER_SIZE],
            snapshot[_HEADER_SIZE + 4 : _GENERATOR_START],
            snapshot[_GENERATOR_START + 4 : chips],
            snapshot[chips : chips + _CHIPS_SIZE],
            snapshot[chips + _CHIPS_SIZE : game],
            snapshot[game : sticky - (4 if sticky == body_end else 8)],
            snapshot[sticky:body_end],
            snapshot[body_end:],
        )
        if not (
            parts.joined() == snapshot
            and snapshot.startswith(SYSTEM, _SYSTEM_START)
            and all(parts.chips.startswith(name, start) for name, start in _CHIP_STARTS.items())
            and parts.later_word in (b"", _TRUE, _FALSE)
            and twister.is_text(parts.console_generator)
            and (not parts.sticky_generator or twister.is_text(parts.sticky_generator))
        ):
            raise ValueError("the snapshot's layout is unknown")
        return parts

    def joined(self) -> bytes:
        sticky = _TRUE + _sized(self.sticky_generator) if self.sticky_generator else _FALSE
        body = b"".join([self.system, _sized(self.console_generator), self.chips, self.later_word, self.game, sticky])
        return self.header + _sized(body) + self.end


class Layout:
    """How the installed ale-py writes the game that `snapshot` is from. Raises ValueError if that is unknown."""

    def __init__(self, snapshot: bytes) -> None:
        self._own = own = Parts.of(snapshot)
        self._with_position = twister.has_position(own.console_generator)
        start = own.game.index(_CARTRIDGE)
        cartridge = own.game[start : start + _word(own.game, start - 4)]
        self._cartridge = start - 4, _sized(cartridge)
        self._ranges = {**_CHIP_RANGES, cartridge: _CARTRIDGE_RANGES.get(cartridge, {})}
        # Up to 0.12.1 this game's counts of strokes are written as true or false, which spoils its rewards.
        self.loses_counters = _MINIATURE_GOLF in own.system and not own.later_word

    def adopt(self, snapshot: bytes) -> bytes:
        """`snapshot`, from any known build, as this one reads it. Raises ValueError unless it is safe to restore."""
        return self._converted(self._checked(Parts.of(snapshot)))

    def _checked(self, parts: Parts) -> Parts:
        own = self._own
        start, cartridge = self._cartridge
        same_rom = parts.system[:-4] == own.system[:-4] and parts.game.startswith(cartridge, start)
        if not same_rom or len(parts.game) != len(own.game):
            raise ValueError("the snapshot is of another ROM")
        words = parts.chips + parts.game[start:]
        for name, ranges in self._ranges.items():
            first = _CHIP_STARTS.get(name, _CHIPS_SIZE + 4) + len(name)
            if not all(least <= _word(words, first + 4 * place) <= most for place, (least, most) in ranges.items()):
                raise ValueError("the snapshot holds a number that is out of range")
        return parts

    def _converted(self, parts: Parts) -> bytes:
        return parts._replace(
            console_generator=twister.convert(parts.console_generator, with_position=self._with_position),
            later_word=self._own.later_word and (parts.later_word or _FALSE),
            sticky_generator=parts.sticky_generator
            and twister.convert(parts.sticky_generator, with_position=self._with_position),
        ).joined()

    def reseeded(self, snapshot: bytes, seed: int) -> bytes:
        """`snapshot` with the sticky actions' generator of a game that was loaded with `seed`."""
        generator = twister.seeded(seed, with_position=self._with_position)
        return Parts.of(snapshot)._replace(sticky_generator=generator).joined()


def offset(snapshot: bytes | bytearray, chip: bytes, word: int = 0) -> int:
    """Where a word lies, by its place after the chip's name."""
    start = _SYSTEM_START if chip == SYSTEM else _GENERATOR_START + _word(snapshot, _GENERATOR_START)
    return snapshot.index(chip, start) + len(chip) + 4 * word


def sticky_generator(snapshot: bytes) -> bytes:
    """The text of that generator, without the cost of `Parts.of`."""
    end = len(snapshot) - _END_SIZE
    return snapshot[snapshot.rindex(b"\0", 0, end) + 1 : end]


def _word(data: bytes | bytearray, start: int) -> int:
    return int.from_bytes(data[start : start + 4], "little")


def _sized(data: bytes) -> bytes:
    return struct.pack("<i", len(data)) + data
