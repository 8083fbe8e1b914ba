"""The bytes of ALE's snapshots, which differ from one build of ale-py to another."""

from __future__ import annotations

import functools
import random
import struct
from typing import Any, NamedTuple

import numpy as np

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
            and is_text(parts.console_generator)
            and (not parts.sticky_generator or is_text(parts.sticky_generator))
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
        self._with_position = has_position(own.console_generator)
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
            console_generator=convert(parts.console_generator, with_position=self._with_position),
            later_word=self._own.later_word and (parts.later_word or _FALSE),
            sticky_generator=parts.sticky_generator
            and convert(parts.sticky_generator, with_position=self._with_position),
        ).joined()

    def reseeded(self, snapshot: bytes, seed: int, draws: int = 0) -> bytes:
        """`snapshot` with a sticky actions' generator that has made so many draws since it got `seed`."""
        generator = seeded(seed, draws, with_position=self._with_position)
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


# A snapshot holds two `std::mt19937` generators as text. GCC's C++ library writes a block of 624 words and how many of
# them are used. LLVM's, which macOS has, and Microsoft's write the 624 words used last. Each misreads the other's text.

_WORDS, _SHIFT, _MATRIX, _TOP_BIT = 624, 397, 0x9908B0DF, 1 << 31
_MAX_DRAWS_OF_A_LOAD = 1000


def is_text(text: bytes) -> bool:
    return text.translate(None, b"0123456789") in (b" " * (_WORDS - 1), b" " * _WORDS)


def has_position(text: bytes) -> bool:
    return text.count(b" ") == _WORDS


def read(text: bytes) -> random.Random:
    """Python's generator, which is the same kind, at the same point."""
    generator = random.Random.__new__(random.Random)  # Seeding it first would double the cost.
    generator.setstate((3, _words_and_position(text), None))
    return generator


def seeded(seed: int, draws: int, *, with_position: bool) -> bytes:
    """The text of `std::mt19937(seed)` after so many draws."""
    generator = np.random.RandomState(seed % 2**32)
    generator.randint(2**32, size=draws, dtype=np.uint32)
    state: Any = generator.get_state()
    return convert(_write(state[1].tolist(), state[2]), with_position=with_position)


def draws_since(seed: int, text: bytes) -> int | None:
    """How many numbers this generator has given since it got `seed`. None if that is more than a load can take."""
    stream = read(seeded(seed, 0, with_position=True)).randbytes(4 * _MAX_DRAWS_OF_A_LOAD)
    place = stream.find(read(text).randbytes(16))
    return None if place < 0 else place // 4


def convert(text: bytes, *, with_position: bool) -> bytes:
    """The text from which the library of that kind draws the same numbers."""
    if has_position(text) == with_position:
        return text
    *block, position = _words_and_position(text)
    words = [0] * _WORDS + block
    # The unused words make way for those of the block before. Each word was made from the top bit of the word 624
    # before it, the other bits of that one's successor, and the word 397 after it, so the step can be taken back.
    for index in reversed(range(max(position - 1, 0), _WORDS)):
        mixed = words[index + _WORDS] ^ words[index + _SHIFT]
        joined = (mixed ^ _MATRIX) << 1 | 1 if mixed & _TOP_BIT else mixed << 1
        words[index] = joined & _TOP_BIT
        if index + 1 < _WORDS:
            words[index + 1] |= joined & ~_TOP_BIT
    return _write(words[position : position + _WORDS], _WORDS if with_position else None)


@functools.lru_cache(maxsize=8)  # A search goes back to the same point many times.
def _words_and_position(text: bytes) -> tuple[int, ...]:
    numbers = np.fromstring(text, np.uint32, sep=" ").tolist()
    return (*numbers, _WORDS)[: _WORDS + 1]


def _write(words: list[int], position: int | None) -> bytes:
    return " ".join(map(str, words if position is None else [*words, position])).encode()
