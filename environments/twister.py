"""The Mersenne Twister as text, which is how ALE's snapshot holds its two `std::mt19937` generators.

GCC's C++ library writes a block of 624 words and how many of them are used. LLVM's, which macOS has, and Microsoft's
write the 624 words used last. Each misreads the other's text.
"""

from __future__ import annotations

import functools
import random

import numpy as np

_WORDS, _SHIFT, _MATRIX, _TOP_BIT = 624, 397, 0x9908B0DF, 1 << 31


def is_text(text: bytes) -> bool:
    return text.translate(None, b"0123456789") in (b" " * (_WORDS - 1), b" " * _WORDS)


def has_position(text: bytes) -> bool:
    return text.count(b" ") == _WORDS


def read(text: bytes) -> random.Random:
    """Python's generator, which is the same kind, at the same point."""
    generator = random.Random.__new__(random.Random)  # Seeding it first would double the cost.
    generator.setstate((3, _words_and_position(text), None))
    return generator


def seeded(seed: int, *, with_position: bool) -> bytes:
    """The text of `std::mt19937(seed)`."""
    words = [seed % 2**32]
    for index in range(1, _WORDS):
        words.append((1812433253 * (words[-1] ^ words[-1] >> 30) + index) % 2**32)
    return _write(words, with_position)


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
    return _write(words[position : position + _WORDS], with_position)


@functools.lru_cache(maxsize=8)  # A search goes back to the same point many times.
def _words_and_position(text: bytes) -> tuple[int, ...]:
    numbers = np.fromstring(text, np.uint32, sep=" ").tolist()
    return (*numbers, _WORDS)[: _WORDS + 1]


def _write(words: list[int], with_position: bool) -> bytes:
    """Words that are all used."""
    return " ".join(map(str, [*words, _WORDS] if with_position else words)).encode()
