"""ALE's snapshots as bytes, and ways to supply what they leave out.

A snapshot lacks the held action, the video chip's pointers into its drawing tables, and whether a frame was left
unfinished: `Joystick` and `Primer` see to those. It lacks the pictures too, which only playing frames brings back.
`GameSnapshots` uses them where the snapshot's layout is known, and does without where it is not.
"""

from __future__ import annotations

import functools
import pathlib
import struct
import warnings
from collections.abc import Sequence

import ale_py
from ale_py import ALEInterface, ALEState

from . import layout
from .layout import CPU, MEMORY, SYSTEM, VIDEO, Layout, Parts, offset, sticky_generator

Held = tuple[int, float]  # A button, and the strength with which it turns a paddle.
AT_REST: Held = (0, 1.0)

# The places of words: in the header, and after the names of chips.
_FRAMES_PLAYED = 3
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


def game_in(ale: ALEInterface) -> str:
    """ale-py's name for the game that is loaded."""
    return pathlib.PurePath(ale.getString("rom_file")).stem


def frame_is_finished(snapshot: bytes) -> bool:
    """False if ALE gave up waiting for the end of the frame, as when a board game thinks."""
    return bool(snapshot[offset(snapshot, CPU, _CPU_STATUS)] & 1)


def frame_is_ordinary(snapshot: bytes) -> bool:
    """Whether the last frame was started, drawn down to the screen's last row and finished, all in one go.

    Around any other frame, an older picture can show through.
    """
    end, reached, _, num_rows = struct.unpack_from("<4i", snapshot, offset(snapshot, VIDEO, _DISPLAY_END))
    return frame_is_finished(snapshot) and end - reached < _CLOCKS_PER_ROW and num_rows < _ROWS_BEFORE_GIVING_UP


class GameSnapshots:
    """Takes and restores the snapshots of the game that `ale` has just loaded.

    Attributes:
        draws_matter: Whether play depends on the sticky actions' generator.
        work_in_mid_game: If not, only a snapshot from just before a reset is of use, and whole games are replayed.
    """

    def __init__(self, ale: ALEInterface) -> None:
        self._stickiness, self._game = ale.getFloat("repeat_action_probability"), game_in(ale)
        # Adventure's reset draws from that generator too, to place the objects of its later modes.
        draws_at_reset = self._game == "adventure"
        self.draws_matter = 0 < self._stickiness < 1 or draws_at_reset
        self._keeps_generator = self._stickiness > 0 or draws_at_reset
        self.at_load, self._seed = self.take(ale), ale.getInt("random_seed")
        self._whole_load = as_bytes(ale.cloneState(include_rng=True))
        self._layout = _layout_of(self._whole_load)
        self._primer = self._layout and Primer(as_bytes(ale.cloneState()))
        self.work_in_mid_game = self._layout is not None and not self._layout.loses_counters

    def take(self, ale: ALEInterface) -> bytes:
        return as_bytes(ale.cloneState(include_rng=self._keeps_generator))

    def restore(self, ale: ALEInterface, joystick: Joystick, snapshot: bytes, held: Held) -> None:
        if self._primer:
            self._primer.prepare(ale, joystick, snapshot, held)
        restore(ale, snapshot)

    def joystick(self, snapshot: bytes, held: Held | None) -> Joystick:
        # A replay of a whole game needs no held action, since its reset lets go of it.
        return Joystick(self._stickiness if self._layout else 0, snapshot, held)

    def load_with(self, seed: int) -> bytes | None:
        """The snapshot that a load with `seed` would leave, with its generator. None if only that load can tell.

        In Q*bert and Tetris its frame is unfinished, which makes no difference to the reset that follows.
        """
        if self._layout is None or self._draws_of_a_load is None:
            return None
        return self._layout.reseeded(self._whole_load, seed, self._draws_of_a_load)

    @functools.cached_property
    def _draws_of_a_load(self) -> int | None:
        """None if the seed decides more than the generator, because actions of the load's reset can stick."""
        draws = layout.draws_since(self._seed, sticky_generator(self._whole_load))
        presses_nothing = draws == 0 or self._game == "berzerk"  # That one only waits.
        return draws if presses_nothing or not self.draws_matter else None

    def can_reset_from(self, snapshot: bytes) -> bool:
        """Whether a reset needs nothing from before `snapshot`. It rebuilds everything but an unfinished frame."""
        return not self._layout or frame_is_finished(snapshot)

    def adopt(self, snapshot: bytes) -> bytes:
        """A stored snapshot as this ale-py reads it. Raises ValueError if it is known to be unsafe."""
        return self._layout.adopt(snapshot) if self._layout else snapshot

    def require_seedable(self) -> Layout:
        if self._layout is None or self._layout.loses_counters:
            raise ValueError(
                "the sticky actions of this game cannot be seeded in mid-game, since the snapshots of "
                f"ale-py {ale_py.__version__} do not allow it: leave out `seed`, or set sticky_actions=0"
            )
        return self._layout

    def reseeded(self, snapshot: bytes, seed: int) -> bytes:
        return self.require_seedable().reseeded(snapshot, seed)


def _layout_of(snapshot: bytes) -> Layout | None:
    try:
        return Layout(snapshot)
    except ValueError:
        _warn_of_unknown_layout()
        return None


@functools.cache
def _warn_of_unknown_layout() -> None:
    warnings.warn(
        f"framestep does not know the snapshots of ale-py {ale_py.__version__}. Games play as ever, but each restore "
        "replays its whole game, and states from another ale-py may not open: upgrade framestep",
        stacklevel=1,
    )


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
        self._generator = layout.read(sticky_generator(snapshot)) if 0 < stickiness < 1 else None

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
        self._blank = blank = bytearray(Parts.of(snapshot)._replace(console_generator=b"").joined())
        struct.pack_into("<i", blank, 4 * _FRAMES_PLAYED, 0)  # At its cap, ALE would not run the program.
        struct.pack_into("<i", blank, offset(blank, SYSTEM), 0)  # The clock, so that nothing is drawn.
        struct.pack_into("<i", blank, offset(blank, CPU, _PROGRAM_COUNTER), 0x80)
        self._ram, self._registers = offset(blank, MEMORY, 1), offset(blank, VIDEO, _FIRST_REGISTER)

    def prepare(self, ale: ALEInterface, joystick: Joystick, snapshot: bytes, held: Held) -> None:
        """Readies `ale` for `snapshot`, whose frame must be finished, with `held` as the held action.

        `joystick` must have followed `ale` so far, and is used up.
        """
        start = offset(snapshot, VIDEO, _FIRST_REGISTER)
        registers = snapshot[start : start + 4 * _NUM_REGISTERS]
        program = _program(registers[4 * _NUSIZ0], registers[4 * _NUSIZ1], registers[4 * _CTRLPF])
        self._blank[self._ram : self._ram + len(program)] = program
        self._blank[self._registers : self._registers + len(registers)] = registers
        restore(ale, bytes(self._blank))
        while True:
            ALEInterface.act(ale, *held)
            joystick.follow(held[:1], held[1])
            if joystick.holds(held):
                return


@functools.lru_cache
def _program(nusiz0: int, nusiz1: int, ctrlpf: int) -> bytes:
    """Machine code for the start of RAM, which a snapshot holds as a word for each byte."""
    load, store, jump = 0xA9, 0x85, 0x4C
    vsync, wsync = 0x00, 0x02
    writes = (wsync, 0), (0x0A, ctrlpf), (0x04, nusiz0), (0x05, nusiz1), (vsync, 2), (wsync, 0), (wsync, 0), (vsync, 0)
    code = [byte for address, value in writes for byte in (load, value, store, address)] + [jump, 0x80, 0x00]
    return struct.pack(f"<{len(code)}i", *code)
