"""States and snapshots from other builds of ale-py.

data/other_builds.jsonl.xz was written by three builds. "next" is 0.12.1's source with the changes to the snapshot that
ALE has made since, and "next_libc++" is that with the `std::mt19937` of LLVM's C++ library, which macOS uses.
"""

import functools
import gzip
import itertools
import json
import pathlib
import random
import struct
import warnings

import ale_py
import pytest
import stored_states
from restoring import play

from framestep import environments
from framestep.environments.emulator import console, history, layout, saving, snapshots, state_format

ROWS = stored_states.read("other_builds.jsonl.xz")
SNAPSHOTS = {(row["game"], row["build"]): row["snapshot"].encode("latin-1") for row in ROWS if "snapshot" in row}
STATES = [row for row in ROWS if "state" in row]


def draws(text):
    return layout.read(text).getrandbits(32 * 1500)


@pytest.mark.parametrize("game", ["pong", "video_chess"])
def test_a_converted_snapshot_is_what_the_other_build_writes(game):
    for source, target in itertools.permutations(["0.12.1", "next", "next_libc++"], 2):
        expected = SNAPSHOTS[game, target]
        converted = layout.Layout(expected).adopt(SNAPSHOTS[game, source])
        if source == "next_libc++":  # GCC's library has many ways to write one point, so its draws are compared.
            converted, expected = (
                parts._replace(
                    console_generator=draws(parts.console_generator), sticky_generator=draws(parts.sticky_generator)
                )
                for parts in map(layout.Parts.of, (converted, expected))
            )
        assert converted == expected


@pytest.mark.parametrize("used", [0, 1, 2, 227, 228, 397, 623, 624])
def test_a_generator_is_converted_at_any_point_of_its_block(used):
    generator = random.Random(7)
    generator.getrandbits(32 * 700)
    text = " ".join(map(str, [*generator.getstate()[1][:624], used])).encode()
    converted = layout.convert(text, with_position=False)
    assert len(converted.split()) == 624
    assert draws(converted) == draws(text)


@pytest.mark.sample(every=3)
@pytest.mark.parametrize("row", STATES, ids=lambda row: f"{row['build']}-{row['case']}")
def test_a_state_from_another_build_plays_on_alike(row):
    env = stored_states.CASES[row["case"]][0](2)
    env.set_state(row["state"])
    assert stored_states.play(env, stored_states.NUM_STEPS) == row["next"]


@pytest.mark.parametrize("build", ["next", "next_libc++"])
def test_another_build_saves_a_few_frames_and_not_the_whole_game(build):
    for row in STATES:
        if row["build"] == build and row["case"] != "own_moves":
            part = row["state"]
            while "inner" in part:
                part = part["inner"]
            moves = part["own"]["recording"]["$plain"]["moves"]
            assert 0 < len(moves) <= saving.MAX_SHORT_REPLAY, row["case"]


def test_a_change_of_layout_is_noticed():
    snapshot = SNAPSHOTS["pong", "next"]
    names = b"\6\0\0\0System", b"\x08\0\0\0M6502Low", b"\5\0\0\0M6532", b"\3\0\0\0TIA", b"\x08\0\0\0TIASound"
    for other in snapshot + bytes(4), snapshot.replace(b"M6532", b"M6533"), snapshot[:70], b"":
        with pytest.raises(ValueError, match=r"unknown|not found"):
            layout.Layout(other)
    for name in names:
        longer = bytearray(snapshot.replace(name, bytes(4) + name))
        struct.pack_into("<i", longer, 24, len(longer) - 36)
        with pytest.raises(ValueError, match=r"unknown|not found"):
            layout.Layout(bytes(longer))


@pytest.mark.sweep
def test_an_unknown_layout_gets_one_warning_and_whole_games_are_replayed(monkeypatch):
    make = functools.partial(environments.GymAtari, "breakout", sticky_actions=0.5, max_episode_frames=200)
    expected = play(make(1), 350)
    monkeypatch.setattr(console, "_idle", [])  # Idle consoles know their layout.
    monkeypatch.setattr(console, "give_back", lambda ale: None)
    monkeypatch.setattr(layout, "SYSTEM", b"a chip by another name")
    monkeypatch.setattr(history, "FRAMES_BETWEEN_MARKS", 32)
    for reader in "offset", "sticky_generator", "Primer":
        monkeypatch.delattr(snapshots, reader)
    snapshots._warn_of_unknown_layout.cache_clear()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        env, other = make(1), make(2)
        assert play(env, 350) == expected
        assert len(env.emulator.get_state()["moves"]) == 1 + env.tally.frames > history.FRAMES_BETWEEN_MARKS
        other.set_state(env.get_state())
        assert play(other, 80) == play(env, 80)
        env.reseed(1)
        assert play(env, 30) == expected[:30]
    del env, other
    assert [f"snapshots of ale-py {ale_py.__version__}" in str(warning.message) for warning in caught] == [True]


def with_word(name, place, value):
    def change(snapshot):
        start = layout.offset(snapshot, name, place)
        return snapshot[:start] + struct.pack("<i", value) + snapshot[start + 4 :]

    return change


@functools.cache
def running(game):
    env = environments.GymAtari(game, 1, sticky_actions=0.25)
    play(env, 12)
    return env


@pytest.mark.parametrize("in_a_move", [False, True])
@pytest.mark.parametrize(
    "change",
    [
        with_word(layout.MEMORY, 0, 10**6),
        with_word(layout.VIDEO, 41, -30000),
        with_word(b"CartridgeF6SC", 0, 9),
        with_word(b"CartridgeF6SC", 1, 10**6),
        with_word(layout.SYSTEM, 1, 2**31 - 1),
        lambda snapshot: snapshot[:-100],
        lambda _: SNAPSHOTS["pong", "0.12.1"],
    ],
)
def test_a_snapshot_that_would_crash_ale_is_refused_even_under_a_good_seal(change, in_a_move, monkeypatch):
    env = running("klax")
    before = env.emulator.get_state()
    saved = state_format.SavedGame.from_state(before)
    wrong = change(saved.snapshot)
    changes = {"moves": [["restoreState", wrong.decode("latin-1")]]} if in_a_move else {"snapshot": wrong}
    restored, restore = [], snapshots.restore
    monkeypatch.setattr(snapshots, "restore", lambda ale, snapshot: (restored.append(snapshot), restore(ale, snapshot)))
    with pytest.raises(ValueError, match="cannot read this state"):
        env.emulator.set_state(saved._replace(**changes).as_state())
    assert wrong not in restored
    assert env.emulator.get_state() == before


@pytest.mark.parametrize(
    "move", [18, -1, None, [], ["act", 40, 1.0], ["act", 1], ["setRAM", 128, 0], ["loadROM", "x"], ["reseed", -1]]
)
def test_an_unknown_move_is_refused_even_under_a_good_seal(move):
    emulator = running("klax").emulator
    saved = state_format.SavedGame.from_state(emulator.get_state())
    state = state_format.states.stamp("the emulator", **saved._asdict() | {"snapshot": "", "moves": [move]})
    with pytest.raises(ValueError, match="unknown move"):
        emulator.set_state(state)


@pytest.mark.parametrize("version", ["0.11.2", "0.12.1"])
def test_a_state_saved_right_after_ales_own_restore_opens_in_any_ale_py(version):
    """The older one then shows the earlier RAM, so the two states have different checksums."""
    path = pathlib.Path(__file__).parents[1] / f"data/f4cba89/restored_through_ale_{version}.json.gz"
    stored = json.loads(gzip.decompress(path.read_bytes()))
    env = environments.GymAtari("breakout", 2, sticky_actions=0.25)
    env.set_state(stored["state"])
    for _ in range(20):
        env.step(3)
    assert env.ale.getRAM().tolist() == stored["ram_later"]
