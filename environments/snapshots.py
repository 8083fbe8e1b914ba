"""ALE's snapshots as bytes, and ways to supply what they leave out.

A snapshot lacks the held action, the video chip's pointers into its drawing tables, and whether a frame was left
unfinished: `Joystick` and `Primer` see to those. It lacks the pictures too, which only playing frames brings back.
All but `as_bytes` and `restore` rely on the snapshot's layout, so ask `layout_is_known` first.
"""

from __future__ import annotations

import itertools
import random
import struct
from collections.abc import Sequence

import numpy as np
from ale_py import ALEInterface, ALEState

Held = tuple[int, float]  # A button, and the strength with which it turns a paddle.
AT_REST: Held = (0, 1.0)

# Each chip's part of a snapshot starts with its name, and goes on in words of four bytes.
_SYSTEM, _CPU, _MEMORY, _VIDEO = b"\6\0\0\0System", b"\x08\0\0\0M6502Low", b"\5\0\0\0M6532", b"\3\0\0\0TIA"
_SOUND = b"\x08\0\0\0TIASound"
_PART_SIZES = [64, 18, 68, 553, 223]  # In bytes: the header, then each chip, less the System's generator.
_FRAMES_PLAYED, _LENGTH = 3, 6  # Before the first chip.
_PROGRAM_COUNTER, _CPU_STATUS = 5, 13
_DISPLAY_END, _FIRST_REGISTER, _NUM_REGISTERS = 2, 8, 38
_NUSIZ0, _NUSIZ1, _CTRLPF = 3, 4, 9  # Among the registers.
_CLOCKS_PER_ROW = 228
_ROWS_BEFORE_GIVING_UP = 650  # ALE gives a frame 25,000 instructions, which take at least this long.


def as_bytes(state: ALEState) -> bytes:
    saved = state.__getstate__()
    return saved[0] if isinstance(saved, tuple) else saved  # A tuple before ale-py 0.12.


def restore(ale: ALEInterface, snapshot: bytes) -> None:
    ALEInterface.restoreState(ale, ALEState(snapshot))


def _offset(snapshot: bytes | bytearray, chip: bytes, word: int = 0) -> int:
    return snapshot.index(chip) + len(chip) + 4 * word


def layout_is_known(snapshot: bytes) -> bool:
    """Whether a snapshot, taken with the sticky actions' generator, has the parts and sizes of ale-py 0.10 to 0.12."""
    try:
        starts = [0, *map(snapshot.index, (_SYSTEM, _CPU, _MEMORY, _VIDEO, _SOUND))]
        sizes = [end - start for start, end in itertools.pairwise(starts)]
        sizes[1] -= struct.unpack_from("<i", snapshot, _offset(snapshot, _SYSTEM, 1))[0]
        (length,) = struct.unpack_from("<i", snapshot, 4 * _LENGTH)
        words = _sticky_text(snapshot).split()
    except (ValueError, struct.error):
        return False
    has_generator = len(words) in (624, 625) and all(word.isdigit() for word in words)
    return sizes == _PART_SIZES and length == len(snapshot) - 4 * (_LENGTH + 3) and has_generator


def frame_is_finished(snapshot: bytes) -> bool:
    """False if ALE gave up waiting for the end of the frame, as when a board game thinks."""
    return bool(snapshot[_offset(snapshot, _CPU, _CPU_STATUS)] & 1)


def frame_is_ordinary(snapshot: bytes) -> bool:
    """Whether the last frame was started, drawn down to the screen's last row and finished, all in one go.

    Around any other frame, an older picture can show through.
    """
    end, reached, _, num_rows = struct.unpack_from("<4i", snapshot, _offset(snapshot, _VIDEO, _DISPLAY_END))
    return frame_is_finished(snapshot) and end - reached < _CLOCKS_PER_ROW and num_rows < _ROWS_BEFORE_GIVING_UP


class Joystick:
    """Follows which action ALE holds under sticky actions, by repeating its random draws.

    Args:
        stickiness: ALE's probability of keeping the held action.
        snapshot: The point to follow from. It includes the generator, unless `stickiness` is 0.
        held: The action held at that point, or None if it is unknown.
    """

    def __init__(self, stickiness: float, snapshot: bytes, held: Held | None) -> None:
        self.held = held if 0 < stickiness < 1 else AT_REST  # At 0 it never matters, and at 1 it never changes.
        self._threshold = stickiness * 2**32
        self._generator = _sticky_generator(snapshot) if 0 < stickiness < 1 else None

    def holds(self, held: Held) -> bool:
        return self._generator is None or self.held == held

    def follow(self, buttons: Sequence[int], strength: float = 1.0) -> None:
        if self._generator is None or not buttons:
            return
        # Each frame draws 32 bits for this player, then 32 for the other.
        draws = self._generator.getrandbits(64 * len(buttons))
        for frame in reversed(range(len(buttons))):
            if (draws >> 64 * frame) & 0xFFFFFFFF >= self._threshold:
                self.held = buttons[frame], strength
                return


def _sticky_text(snapshot: bytes) -> bytes:
    """ALE's generator is a Mersenne Twister like Python's, written as text just before two last words."""
    text_end = len(snapshot) - 8
    return snapshot[snapshot.rindex(b"\0", 0, text_end) + 1 : text_end]


def _sticky_generator(snapshot: bytes) -> random.Random:
    words = np.fromstring(_sticky_text(snapshot), np.uint32, sep=" ").tolist()
    generator = random.Random(0)
    generator.setstate((3, (*words, 624)[:625], None))  # Only GCC's library writes the position too.
    return generator


class Primer:
    """Puts the parts of an emulator that a snapshot leaves out into the state that goes with that snapshot.

    It has the console run a program of a few instructions, which writes to three of the video chip's registers the
    values that they hold already, and ends the frame. That makes the chip work out its pointers anew and leaves no
    frame unfinished, and ALE takes up the action that is pressed meanwhile.

    Args:
        snapshot: One of this game while it is not over, without the sticky actions' generator. The program goes in it.
    """

    def __init__(self, snapshot: bytes) -> None:
        # The program needs no random numbers, and reading the console's generator is most of the cost of a restore.
        generator = _offset(snapshot, _SYSTEM, 1)
        (length,) = struct.unpack_from("<i", snapshot, generator)
        self._blank = blank = bytearray(snapshot[:generator] + bytes(4) + snapshot[generator + 4 + length :])
        struct.pack_into("<i", blank, 4 * _LENGTH, struct.unpack_from("<i", blank, 4 * _LENGTH)[0] - length)
        struct.pack_into("<i", blank, 4 * _FRAMES_PLAYED, 0)  # At its cap, ALE would not run the program.
        struct.pack_into("<i", blank, _offset(blank, _SYSTEM), 0)  # The clock, so that nothing is drawn.
        struct.pack_into("<i", blank, _offset(blank, _CPU, _PROGRAM_COUNTER), 0x80)
        self._ram, self._registers = _offset(blank, _MEMORY, 1), _offset(blank, _VIDEO, _FIRST_REGISTER)

    def restore(self, ale: ALEInterface, joystick: Joystick, snapshot: bytes, held: Held) -> None:
        """Restores `snapshot`, whose frame must be finished, with `held` as the held action.

        `joystick` must have followed `ale` so far, and is used up.
        """
        start = _offset(snapshot, _VIDEO, _FIRST_REGISTER)
        registers = snapshot[start : start + 4 * _NUM_REGISTERS]
        program = _program(*(registers[4 * index] for index in (_NUSIZ0, _NUSIZ1, _CTRLPF)))
        struct.pack_into(f"<{len(program)}i", self._blank, self._ram, *program)
        self._blank[self._registers : self._registers + len(registers)] = registers
        restore(ale, bytes(self._blank))
        while True:
            ALEInterface.act(ale, *held)
            joystick.follow(held[:1], held[1])
            if joystick.holds(held):
                break
        restore(ale, snapshot)


def _program(nusiz0: int, nusiz1: int, ctrlpf: int) -> list[int]:
    """Machine code for the start of RAM."""
    load, store, jump = 0xA9, 0x85, 0x4C
    vsync, wsync = 0x00, 0x02
    writes = (wsync, 0), (0x0A, ctrlpf), (0x04, nusiz0), (0x05, nusiz1), (vsync, 2), (wsync, 0), (wsync, 0), (vsync, 0)
    return [byte for address, value in writes for byte in (load, value, store, address)] + [jump, 0x80, 0x00]
