"""Golden files as other tools save them, and damaged ones."""

import json
import re

import dm_env
import pytest
from gymnasium.wrappers import AtariPreprocessing, FrameStackObservation
from peers import raw_game

from framestep import golden
from framestep.golden import file_format, verifying
from framestep.processors import synthetic

SHIPPED = verifying.SHIPPED / "dopamine.json"
TEXT = SHIPPED.read_text(encoding="utf-8")


def edited(*keys, to):
    data = block = json.loads(TEXT)
    for key in keys[:-1]:
        block = block[key]
    if to is KeyError:
        del block[keys[-1]]
    else:
        block[keys[-1]] = to
    return json.dumps(data).encode()


@pytest.mark.parametrize(
    "content",
    [
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\n\n\t").encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        json.dumps(json.loads(TEXT), sort_keys=True, separators=(",", ":")).encode(),
        re.sub(r"\b[0-9a-f]{8}\b|reward=", lambda match: match[0].upper(), TEXT).encode(),
        edited("comment", to="a key that this version does not know"),
    ],
    ids=["crlf", "blank lines and a mark", "utf-16", "sorted and dense", "capitals", "extra key"],
)
def test_another_spelling_reads_the_same(tmp_path, content):
    (path := tmp_path / "a.json").write_bytes(content)
    assert file_format.read(path) == file_format.read(SHIPPED)


def test_a_file_is_written_as_it_was_read():
    assert file_format.to_text(file_format.read(SHIPPED)) == TEXT.replace('"version": 1', '"version": 2')


def test_the_shipped_gymnasium_file_holds_what_gymnasiums_wrappers_give():
    trace = file_format.read(verifying.SHIPPED / "gymnasium.json").traces["game"]
    with FrameStackObservation(AtariPreprocessing(raw_game("asterix", sticky_actions=0.25)), 4) as peer:
        timesteps = [dm_env.restart(peer.reset(seed=1)[0])]
        for number in range(1, len(trace)):
            observation, reward, *_ = peer.step(synthetic.action(1, number, peer.action_space.n))
            timesteps.append(dm_env.transition(reward, observation))
    assert [row.checksums[-1] for row in trace] == list(map(synthetic.checksum, timesteps))


DAMAGED = {
    "empty": (b"", "cut off"),
    "cut off": (TEXT[:5000].encode(), "cut off"),
    "binary": (b"\x80\x04\x95\xff\xfe", "not valid JSON"),
    "deep": (b"[" * 200_000, "not valid JSON"),
    "a list": (b"[]", "not a golden file"),
    "other JSON": (b'{"version": 7}', "not a golden file"),
    "another format": (edited("format", to="framestep state"), "is 'framestep state', not"),
    "merged twice": (TEXT.replace('"seed": 1,', '"seed": 2, "seed": 1,').encode(), '"seed" appears 2 times'),
    "newer": (edited("version", to=3), "version 3.*upgrade"),
    "version as text": (edited("version", to="1"), "Expected `int`, got `str`.*version"),
    "no game block": (edited("game", to=KeyError), "missing required field `game`"),
    "no stage block": (edited("game", "stage 4 MaxPool", to=KeyError), '"stage 4 MaxPool" is missing'),
    "a lost line": (edited("game", "emulator", 3, to=KeyError), "91 hashes for 101 timesteps"),
    "a bad hash": (edited("game", "output", 0, to="xyz"), "'xyz' in place of 8 hexadecimal"),
    "a bad timestep": (edited("game", "timesteps", 1, to="1: MID"), "'1: MID' in place of"),
    "no frames": (edited("game", "timesteps", 1, to="1: MID reward=0 discount=1 frames=0"), "from 1 to 1000"),
    "fewer frames": (edited("synthetic", "timesteps", 1, to="1: MID reward=0 discount=1 frames=3"), "66 frames of 67"),
    "other steps": (edited("configuration", "steps", to=50), '"steps" is 50, but "game" has 100'),
    "endless": (edited("configuration", "steps", to=10**12), "from 1 to 10000"),
    "unknown game": (edited("configuration", "game", to="pnog"), "'pong'"),
    "unknown setting": (edited("configuration", "overrides", to={"max_noop": 3}), "'max_noops'"),
    "names code": (edited("configuration", "overrides", to={"pipeline": "os:getcwd"}), "pipeline must be a function"),
}


@pytest.mark.parametrize(("content", "words"), DAMAGED.values(), ids=DAMAGED)
def test_a_damaged_file_is_refused_by_name(tmp_path, content, words):
    (path := tmp_path / "damaged.json").write_bytes(content)
    with pytest.raises(ValueError, match=rf"damaged\.json.*{words}"):
        golden.verify(path)


def test_an_oversized_file_is_refused(tmp_path):
    with open(tmp_path / "big.json", "wb") as file:
        file.truncate(file_format.MAX_BYTES + 1)
    with pytest.raises(ValueError, match="16 MiB"):
        golden.verify(tmp_path / "big.json")


def test_every_part_of_a_file_is_checked_for_its_type(tmp_path):
    data, path = json.loads(TEXT), tmp_path / "a.json"
    places = [(key,) for key in data] + [(key, inner) for key in ("configuration", "game") for inner in data[key]]
    for keys in places:
        for value in 1.5, [[]]:
            path.write_bytes(edited(*keys, to=value))
            with pytest.raises(ValueError, match=r"a\.json"):
                file_format.read(path)


def test_an_edited_reward_is_a_difference(tmp_path):
    (path := tmp_path / "a.json").write_bytes(
        edited("synthetic", "timesteps", 1, to="1: MID reward=0.5 discount=1.0 frames=4")
    )
    assert "was MID reward=0.5 discount=1.0, and is MID reward=0.25" in str(golden.verify(path))
