"""Files that are old, damaged, oversized or forged. The fuzzing is seeded."""

import copy
import gzip
import json
import pathlib
import random
import struct
import zlib

import pytest
from recording import assert_same_steps, fields_of, play, record, rewrite

import framestep
from framestep import recordings
from framestep.environments.emulator import layout, state_format
from framestep.environments.recorder import tape
from framestep.recordings.verifying import verify

SAMPLES = pathlib.Path(__file__).parents[1] / "data" / "recordings_1"
RELEASED = SAMPLES.parent / "f4cba89" / "recordings"
RELEASED_STEPS = json.loads((RELEASED / "steps.json").read_text())
ODD_VALUES = [None, True, -1, 0, 1, 18, 255, 2**31, 2**64, 10**400, 0.5, float("nan"), "", "os:system", [], [[]], {}]


@pytest.fixture
def path(tmp_path):
    """A game of Breakout with five lives as episodes, sticky actions and a call of setRAM."""
    path = tmp_path / "breakout.game.gz"
    path.write_bytes(tape.with_row((SAMPLES / path.name).read_bytes(), {"algorithm": "A", "step": None, "seed": 1}))
    rewrite(path, seed=1, score=fields_of(path)["raw_return"])
    return path


def replay(path):
    return list(recordings.load(path, unfinished=True)[0].steps())


@pytest.mark.sweep
def test_the_samples_of_version_1_give_what_a_live_game_gives():
    breakout, freeway = recordings.load(SAMPLES)
    env = framestep.make("breakout", recipe="bbf", sticky_actions=0.25, seed=1)
    [steps], [tally] = play(env, before_step=lambda step: step == 9 and env.ale.setRAM(0, 0))
    assert (breakout.game, breakout.score, breakout.frames) == ("breakout", tally.score, tally.frames)
    assert_same_steps(breakout.steps(), steps)
    assert_same_steps(freeway.steps(), play(framestep.make("freeway", seed=1, max_episode_frames=600), 2)[0][1])


@pytest.mark.sample(every=3)
@pytest.mark.parametrize("name", sorted(RELEASED_STEPS))
def test_the_games_of_f4cba89_verify_and_give_the_steps_that_the_agent_saw(name):
    game, checksum, expected = recordings.Game(RELEASED / f"{name}.game.gz"), 0, RELEASED_STEPS[name]
    for (step_type, reward, discount, observation), action in game.steps():
        numbers = int(step_type), float(reward or 0), float(discount or 0), action
        checksum = zlib.crc32(repr(numbers).encode(), zlib.crc32(observation.tobytes(), checksum))
    assert (checksum, game.frames, game.finished) == (expected["checksum"], expected["frames"], expected["finished"])
    assert (game.seed, game.row) == (None, None)
    score = 1001 if name == "wrapped_score" else expected["score"]  # Its file says 1, which is the sum of the rewards.
    assert (verify(game)[:2], game.score) == ((None, score), score)


def test_a_game_of_version_1_fails_with_another_score(tmp_path):
    path = tmp_path / "a.game.gz"
    path.write_bytes((RELEASED / "edited.game.gz").read_bytes())
    rewrite(path, score=20)
    assert "scores 0 in place of 20" in verify(recordings.Game(path)).failure


def test_a_cut_off_file_is_refused_or_skipped_and_other_files_are_ignored(path, tmp_path):
    (tmp_path / "a.game.gz").write_bytes(path.read_bytes()[:-1])
    for name in "notes.txt", "._breakout.game.gz", ".b.game.gz.1234.partial":
        (tmp_path / name).write_text("no game")
    with pytest.raises(ValueError, match=r"a\.game\.gz is cut off\. To load the other 1, pass skip_damaged=True"):
        recordings.load(tmp_path)
    assert [game.path for game in recordings.load(tmp_path, skip_damaged=True)] == [path]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"version": 3}, "upgrade framestep"),
        ({"format": "other"}, "not a recorded game"),
        ({"game": "combat"}, "unknown game"),
        ({"game": "../pong"}, "unknown game"),
        ({"buttons": "s", "holds": [1]}, "buttons"),
        ({"buttons": "ab", "holds": [1]}, "2 buttons for 1 holds"),
        ({"score": float("nan")}, "score"),
        ({"seed": -1}, "seed"),
        ({"row": {"run": []}}, "row"),
        ({"events": [["call", 0, [3]]]}, "not a call"),
        ({"buttons": "ab", "holds": [tape.MAX_FRAMES] * 2}, "past the limit"),
        ({"events": [["call", 0, ["reset_game"]]] * 50_000}, "past the limit"),
        ({"events": []}, "has no step"),
        ({"events": [["call", 0, ["loadROM", "x"]]]}, "not a call"),
        ({"events": [["call", 0, ["act", 40, 1.0]]]}, "not a call"),
        ({"events": [["call", 0, ["setRAM", 128, 0]]]}, "not a call"),
        ({"recipe": {"pipeline": "os:abort"}}, "has a recipe that"),
        ({"recipe": {"stages": [{"type": "MapObservation", "function": "os:abort"}]}}, "has a recipe that"),
        ({"recipe": {"wrappers": ["os:abort"]}}, "has a recipe that"),
    ],
)
def test_a_bad_field_is_refused_on_loading(changes, words, path):
    rewrite(path, **changes)
    with pytest.raises(ValueError, match=f"breakout.game.gz .*{words}"):
        recordings.load(path)


def test_oversized_files_are_refused(path):
    for text, words in (bytes(tape.MAX_BYTES + 1), "past the limit"), (b"[" * 10**6, "not a recorded game"):
        path.write_bytes(gzip.compress(text, 1))
        with pytest.raises(ValueError, match=words):
            recordings.load(path)
    with open(path, "wb") as file:
        file.truncate(1 << 36)
    with pytest.raises(ValueError, match="past the limit"):
        recordings.load(path)


@pytest.mark.sweep
def test_a_drift_names_the_game_and_the_step_and_comes_soon(tmp_path):
    record(tmp_path, "pong", recipe="gymnasium", max_noops=0, max_episode_frames=1_200)
    [path] = tmp_path.iterdir()
    events = fields_of(path)["events"]
    rewrite(path, events=sorted([*events, ["call", 600, ["setRAM", 13, 9]]], key=lambda event: event[1]))
    with pytest.raises(ValueError, match=rf"{path.name} .* by step 256 \(frame 1024\).* last right at step 128"):
        replay(path)


def test_recorded_stages_that_do_not_fit_the_frames_are_refused_by_the_files_name(path):
    rewrite(path, recipe=fields_of(path)["recipe"] | {"stages": [{"type": "MaxPool"}, {"type": "SelectPicture"}]})
    with pytest.raises(ValueError, match=f"does not fit the frames of .*{path.name}"):
        replay(path)


def test_the_start_of_another_game_never_reaches_ale(path):
    rewrite(path, game="pong")
    with pytest.raises(ValueError, match="cannot be replayed at step 0"):
        replay(path)


def test_any_damage_to_the_bytes_is_refused_or_changes_nothing(path):
    whole, draw = path.read_bytes(), random.Random(0)
    for _ in range(200):
        start = draw.choice([draw.randrange(16), draw.randrange(len(whole)), len(whole) - draw.randrange(9)])
        path.write_bytes(whole[:start] + draw.randbytes(draw.randrange(3)) + whole[start + draw.choice([0, 1, 9999]) :])
        try:
            recordings.load(path)
        except ValueError as error:
            assert path.name in str(error)
        else:
            assert gzip.decompress(path.read_bytes()) == gzip.decompress(whole)


def places(value):
    """Each (container, key) in nested lists and dictionaries, but few from a long list."""
    keys = value if isinstance(value, dict) else range(min(len(value), 20)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


def refusals(path, candidates):
    """Loads and verifies each, which may raise a ValueError that names the file, and nothing else."""
    count = 0
    for fields in candidates:
        path.write_bytes(gzip.compress(json.dumps(fields).encode(), 1))
        try:
            [game] = recordings.load(path, unfinished=True)
            if failure := verify(game, from_seed=True).failure:
                raise ValueError(failure)
            next(game.steps())
        except ValueError as error:
            assert path.name in str(error)
            count += 1
    return count


@pytest.mark.sample(every=8)
@pytest.mark.parametrize("seed", range(8))
def test_forged_fields_are_refused_or_replayed(seed, path):
    draw, whole = random.Random(seed), fields_of(path)

    def forged():
        fields = copy.deepcopy(whole)
        container, key = draw.choice(list(places(fields)))
        if draw.random() < 0.15:
            del container[key]
        else:
            container[key] = draw.choice(ODD_VALUES)
        return fields

    assert refusals(path, (forged() for _ in range(40))) > 20


@pytest.mark.sample(every=7)
@pytest.mark.parametrize("seed", range(7))
def test_forged_snapshots_under_a_right_seal_do_not_crash_ale(seed, tmp_path):
    # One game for each kind of cartridge.
    game = ["breakout", "asteroids", "montezuma_revenge", "pitfall2", "robotank", "elevator_action", "solaris"][seed]
    record(tmp_path, game, max_episode_frames=20)
    [path], draw = tmp_path.iterdir(), random.Random(seed)
    whole = fields_of(path)
    start = state_format.SavedGame.from_state(whole["start"])
    parts = layout.Parts.of(start.snapshot)

    def forged():
        name = draw.choice(["header", "system", "chips", "chips", "chips", "game", "game", "end"])
        part = bytearray(getattr(parts, name))
        word = draw.choice([-1, 128, 70_000, 2**31 - 1, -(2**31)])
        struct.pack_into("<i", part, draw.randrange(len(part) - 3), word)
        snapshot = parts._replace(**{name: bytes(part)}).joined()
        if draw.random() < 0.5:
            return whole | {"start": start._replace(snapshot=snapshot, check=None).as_state()}
        first, *rest = whole["events"]
        return whole | {"events": [first, ["call", first[1], ["restoreState", snapshot.decode("latin-1")]], *rest]}

    assert refusals(path, (forged() for _ in range(20))) > 0
