"""What the release d71c92f stored under each rule for lives, and under a cap that it left to ALE, still opens."""

import json
import pathlib
import zlib

import numpy as np
import pytest

from framestep import recipes

STORED = pathlib.Path(__file__).parents[1] / "data" / "d71c92f" / "protocols"


def rows(name):
    return [json.loads(line) for line in (STORED / name).read_text().splitlines()]


def checksum(timesteps):
    total = 0
    for *numbers, observation in timesteps:
        for part in (*numbers, *(observation if isinstance(observation, tuple) else [observation])):
            total = zlib.crc32(np.ascontiguousarray(-1 if part is None else part).tobytes(), total)
    return total


@pytest.mark.parametrize("row", rows("lives.jsonl"), ids=lambda row: f"{row['recipe']}, {row['moment']}")
def test_a_state_from_around_a_lost_life_goes_on_alike(row):
    game = recipes.get(row["recipe"], sticky_actions=0.25).environment("breakout")
    assert checksum([game.set_state(row["state"])]) == row["latest"]
    frames = range(row["frames"], row["frames"] + 300)
    assert checksum(game.step(frame // 4 % 4) for frame in frames) == row["next_300_frames"]


def test_every_named_rule_has_a_stored_state():
    assert {row["rule"] for row in rows("lives.jsonl")} == set(recipes.wrapper_declarations.LIFE_RULES)
